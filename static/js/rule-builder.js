// The server builds the rule's form from its own values. This asks for it again as they change.
import { morph } from "./morph.js";

const TYPING_PAUSE_MS = 200;
const form = document.querySelector("[data-builder]");
let unsaved = form.dataset.guarded === "edited";
// Counts edits, so that an answer to older values never overwrites newer ones.
let edits = 0;
// A button's work that no answer has shown yet. It is sent again with any later edit.
let command = "";
let timer;

function show(fresh) {
  const focused = document.activeElement;
  morph(form, fresh);
  // Once a field has been used, its attributes no longer say what it holds.
  for (const source of fresh.querySelectorAll("#editor :is(input, select, textarea)")) {
    const field = document.getElementById(source.id);
    const isBeingTyped = field === focused && field.tagName !== "SELECT";
    if (field.type === "radio") field.checked = source.checked;
    else if (!isBeingTyped) field.value = source.value;
  }
  if (command) form.querySelector("[autofocus], #try-it [aria-invalid=true]")?.focus();
  if (command === "try" && !form.querySelector("[aria-invalid=true]")) {
    document.getElementById("verdicts").scrollIntoView({ block: "nearest" });
  }
  if (!command && focused.id && !focused.isConnected) document.getElementById(focused.id)?.focus();
}

async function refresh() {
  const asked = edits;
  const body = new URLSearchParams(new FormData(form));
  body.set("do", command);
  const response = await fetch(location.href, { method: "POST", body, redirect: "manual" }).catch(() => null);
  const html = response?.ok ? await response.text().catch(() => "") : "";
  if (asked !== edits) return;
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(form.id);
  if (fresh) show(fresh);
  else {
    for (const stale of form.querySelectorAll("#sentence, #verdicts")) {
      stale.textContent = "The server didn't answer, or you are signed out. What you typed is still here.";
    }
  }
  command = "";
  form.removeAttribute("data-waiting");
}

function schedule(delay) {
  edits += 1;
  form.setAttribute("data-waiting", "");
  clearTimeout(timer);
  timer = setTimeout(refresh, delay);
}

form.addEventListener("input", ({ target }) => {
  // A verdict is about the values that were tried.
  document.getElementById("verdicts")?.replaceChildren();
  if (command === "try") command = "";
  // A value that was typed for one argument means nothing for another.
  const value = document.getElementById(target.id.replace(/-argument$/, "-value"));
  if (value && value !== target) value.value = "";
  const isOfRule = Boolean(target.closest("#editor"));
  unsaved ||= isOfRule;
  if (isOfRule || target.id === "tried" || form.hasAttribute("data-waiting")) {
    schedule(target.matches("select, [type=radio]") ? 0 : TYPING_PAUSE_MS);
  }
});

// Among the sample arguments, Enter tries the call rather than saving the rule.
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.matches("#try-it :is(input, select)")) return;
  event.preventDefault();
  document.getElementById("try").click();
});

form.addEventListener("submit", (event) => {
  if (event.defaultPrevented) return;
  if (event.submitter.value.startsWith("save")) {
    unsaved = false;
    return;
  }
  event.preventDefault();
  command = event.submitter.value;
  schedule(0);
});

form.addEventListener("click", ({ target }) => {
  if (target.closest("[data-leave]")) unsaved = false;
});
addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});
