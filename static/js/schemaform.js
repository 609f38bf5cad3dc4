// Rows of lists, and the switch between fields and raw JSON, for forms made from a schema.
// The server reads whichever side is showing; this only carries the value across.

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const own = (field, selector) =>
  [...field.querySelectorAll(selector)].filter(
    (element) => element.parentElement.closest(".sf-field") === field,
  );
const children = (field) => own(field, ".sf-field");
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

// Numbers keep their digits, where the browser can do that.
const exact = (digits) => JSON.rawJSON?.(digits) ?? Number(digits);
const parse = (text) =>
  JSON.parse(text, (_, value, context) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && context
      ? exact(context.source)
      : value,
  );

function readControl(kind, control) {
  if (control.type === "checkbox") return control.checked;
  const text = control.value;
  if (text === "") return undefined;
  if (control.tagName === "SELECT") return JSON.parse(control.selectedOptions[0].dataset.json);
  if (control.type === "datetime-local") return new Date(text).toISOString();
  if (kind === "text" || kind === "date" || kind === "moment") return text;
  if (kind === "number" && !NUMBER.test(text.trim())) return text;
  try {
    return parse(text);
  } catch {
    return text;
  }
}

function read(field) {
  const { kind } = field.dataset;
  let value;
  if (kind === "object" || kind === "list") {
    const entries = children(field)
      .map((child) => [child.dataset.key, read(child)])
      .filter(([, item]) => item !== undefined);
    if (entries.length) {
      value = kind === "list" ? entries.map(([, item]) => item) : Object.fromEntries(entries);
    }
  } else {
    value = readControl(kind, own(field, "[data-control]")[0]);
  }
  const [blank] = own(field, "[data-blank]");
  return value === undefined && blank.value ? JSON.parse(blank.value) : value;
}

function fillControl(kind, control, value) {
  const json = JSON.stringify(value, null, kind === "json" ? 2 : 0);
  if (control.type === "checkbox") control.checked = value === true;
  else if (value === undefined) control.value = "";
  else if (control.type === "datetime-local" && Date.parse(value)) {
    const moment = new Date(value);
    const local = new Date(moment - moment.getTimezoneOffset() * 60_000);
    control.value = local.toISOString().slice(0, -1);
  } else control.value = typeof value === "string" && kind !== "json" ? value : json;
}

function fill(field, given) {
  const { kind } = field.dataset;
  const [blank] = own(field, "[data-blank]");
  const json = JSON.stringify(given);
  blank.value = ["null", '""', "[]", "{}"].includes(json) ? json : "";
  const value = blank.value ? undefined : given;
  // Removing every row must give an empty list. A missing one would get its default.
  if (kind === "list" && Array.isArray(value)) blank.value = "[]";
  blank.disabled = !blank.value;
  if (kind === "object") {
    for (const child of children(field)) fill(child, value?.[child.dataset.key]);
  } else if (kind === "list") {
    own(field, ".sf-rows")[0].replaceChildren();
    for (const item of Array.isArray(value) ? value : []) fill(addRow(field), item);
  } else {
    fillControl(kind, own(field, "[data-control]")[0], value);
  }
}

// Whether the fields kept everything that was in the JSON.
function holds(shown, given) {
  if (isObject(given) && isObject(shown)) {
    return Object.keys(given).every((key) => holds(shown[key], given[key]));
  }
  if (Array.isArray(given) && Array.isArray(shown)) {
    return given.length === shown.length && given.every((item, at) => holds(shown[at], item));
  }
  const sameMoment = /^\d{4}-.*T/.test(given) && Date.parse(shown) === Date.parse(given);
  return shown === given || sameMoment;
}

let lastToken = Date.now();

function addRow(list) {
  const [template] = own(list, "template");
  const [rows] = own(list, ".sf-rows");
  rows.insertAdjacentHTML(
    "beforeend",
    template.innerHTML.replaceAll(template.dataset.token, ++lastToken),
  );
  return rows.lastElementChild.querySelector(".sf-field");
}

const partsOf = (form) => ({
  mode: form.querySelector("[data-mode]"),
  root: form.querySelector("[data-fields] > .sf-field"),
  raw: form.querySelector("[data-raw] textarea"),
});

// Gives the reason when the JSON can't be shown as fields.
function showAsFields(root, text) {
  try {
    const value = text.trim() ? parse(text) : undefined;
    fill(root, value);
    if (value === undefined || holds(read(root), value)) return "";
    return "The fields can't hold this value, so it stays as JSON.";
  } catch {
    return "This is not valid JSON yet.";
  }
}

// A date that doesn't exist, or is half typed. Its value is "", as if it were empty.
const unreadableIn = (form) =>
  [...form.querySelectorAll("[data-fields]:not([hidden]) input")].filter(({ validity }) => validity.badInput);

// A new page couldn't show what was typed in such a field, so only the server's errors are fetched.
async function showErrorsInPlace(form, unreadable) {
  const body = new FormData(form);
  for (const { name } of unreadable) body.append("~unreadable", name);
  const answer = await fetch(location.href, { method: "POST", body }).catch(() => null);
  const page = new DOMParser().parseFromString(await answer?.text() ?? "", "text/html");
  if (!page.querySelector("[data-schema-form]")) return unreadable[0].reportValidity();
  for (const notes of form.querySelectorAll(".sf-notes")) {
    for (const old of notes.querySelectorAll(".error")) old.remove();
    const errors = page.getElementById(notes.id)?.querySelectorAll(".error") ?? [];
    notes.prepend(...errors);
    const control = document.getElementById(notes.id.replace(/~notes$/, ""));
    control?.setAttribute("aria-invalid", errors.length > 0);
  }
  form.querySelector('[aria-invalid="true"]')?.focus();
}

function switchMode(form, button) {
  const { mode, root, raw } = partsOf(form);
  const toJson = mode.value !== "json";
  const problem = form.querySelector("[data-switch-error]");
  const unfinished = unreadableIn(form).length ? "Finish or clear the date first." : "";
  problem.textContent = toJson ? unfinished : showAsFields(root, raw.value);
  problem.hidden = !problem.textContent;
  if (problem.textContent) return;
  if (toJson) {
    raw.value = JSON.stringify(read(root), null, 2) ?? (root.dataset.kind === "object" ? "{}" : "");
  }
  mode.value = toJson ? "json" : "fields";
  button.textContent = toJson ? "Edit as fields" : "Edit as JSON";
  form.querySelector("[data-fields]").hidden = toJson;
  form.querySelector("[data-raw]").hidden = !toJson;
  (toJson ? raw : root.querySelector("[data-control]"))?.focus();
}

function announce(form) {
  const { mode, root, raw } = partsOf(form);
  const value = mode.value === "json" ? readControl("json", raw) : read(root);
  form.querySelector("[data-zone]").value = Intl.DateTimeFormat().resolvedOptions().timeZone;
  form.dispatchEvent(new CustomEvent("schemaform:change", { bubbles: true, detail: { value } }));
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-schema-form] button");
  if (!button) return;
  const form = button.closest("[data-schema-form]");
  const list = button.closest(".sf-field");
  if (button.matches("[data-switch]")) switchMode(form, button);
  if (button.matches("[data-add]")) addRow(list).querySelector("[data-control]")?.focus();
  if (button.matches("[data-remove]")) {
    button.closest(".sf-row").remove();
    own(list, "[data-add]")[0].focus();
  }
  announce(form);
});

document.addEventListener("input", ({ target }) => {
  const form = target.closest("[data-schema-form]");
  if (form) announce(form);
});

for (const { form } of document.querySelectorAll("[data-schema-form] [data-mode]")) {
  // Without this script, the browser itself refuses to send a date that it can't read.
  form.noValidate = true;
  form.addEventListener("submit", (event) => {
    const unreadable = unreadableIn(form);
    if (!unreadable.length) return;
    event.preventDefault();
    showErrorsInPlace(form, unreadable);
  });
}

document.querySelector('[data-schema-form] [aria-invalid="true"]')?.focus();
