// Changes the page in place, without disturbing the person who is using it.
const CONTROLS = "a[href], button, input, select, textarea, summary, label";
const FIELDS = "input:not([type=hidden]), textarea, select";
// These attributes reflect what the reader did, so the server's version doesn't replace them.
const KEPT_ATTRIBUTES = new Set(["open", "aria-busy"]);

// Following the wrong link does no harm, so a pointer left lying on a list doesn't freeze it.
const LINK_AIM_MS = 10_000;

let pointer = null;
let movedAt = -Infinity;
function track(event) {
  pointer = [event.clientX, event.clientY];
  if (event.type !== "pointerover") movedAt = performance.now();
}
for (const type of ["pointermove", "pointerover", "pointerdown"]) addEventListener(type, track, true);
addEventListener("pointerout", (event) => { if (!event.relatedTarget) pointer = null; }, true);

const keyOf = (node) => node.getAttribute?.("id") ?? null;

function morphAttributes(element, fresh) {
  for (const name of element.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !KEPT_ATTRIBUTES.has(name)) element.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (element.getAttribute(name) !== value && !KEPT_ATTRIBUTES.has(name)) element.setAttribute(name, value);
  }
}

function morphChildren(element, fresh) {
  const wanted = new Set([...fresh.childNodes].map(keyOf));
  const keyed = new Map();
  for (const child of [...element.childNodes]) {
    const key = keyOf(child);
    if (key && wanted.has(key)) keyed.set(key, child);
    else if (key) child.remove();
  }
  let cursor = element.firstChild;
  for (const child of fresh.childNodes) {
    const key = keyOf(child);
    // Moving a node would take its focus away, so the nodes before it are removed instead.
    while (keyed.has(key) && cursor && !keyOf(cursor)) {
      const stale = cursor;
      cursor = cursor.nextSibling;
      stale.remove();
    }
    const fits = cursor && !keyOf(cursor) && cursor.nodeName === child.nodeName;
    const match = key ? keyed.get(key) : fits && cursor;
    keyed.delete(key);
    if (match && match === cursor) cursor = cursor.nextSibling;
    else element.insertBefore(match || child.cloneNode(true), cursor);
    if (match) morph(match, child);
  }
  while (cursor) {
    const stale = cursor;
    cursor = cursor.nextSibling;
    stale.remove();
  }
}

/** Makes `node` look like `fresh`. Children with an id keep their identity. */
export function morph(node, fresh) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
  } else if (node.nodeName !== fresh.nodeName) {
    node.replaceWith(fresh.cloneNode(true));
  } else if (!node.hasAttribute("data-live-keep") && !node.isEqualNode(fresh)) {
    morphAttributes(node, fresh);
    // A text area's content is its value, which may be what the reader typed before a refusal.
    if (node.nodeName !== "TEXTAREA") morphChildren(node, fresh);
  }
}

function aimedAt(linksCount) {
  const control = pointer && document.elementFromPoint(...pointer)?.closest(CONTROLS);
  if (!control || (!linksCount && control.matches("a:not(.button)"))) return { control: null };
  const action = ["href", "name", "value", "formaction"].map((name) => control.getAttribute(name));
  return { control, action: JSON.stringify([action, control.form?.getAttribute("action")]) };
}

const isTypedIn = (field) => field.matches("textarea, input:not([type=checkbox], [type=radio])")
  && field.value !== (field.matches("textarea") ? "" : field.defaultValue);

function undo(records) {
  for (const record of records.reverse()) {
    const { target, attributeName, oldValue } = record;
    if (record.type === "characterData") target.nodeValue = oldValue;
    else if (record.type === "childList") {
      for (const node of record.addedNodes) node.remove();
      for (const node of record.removedNodes) target.insertBefore(node, record.nextSibling);
    } else if (oldValue === null) target.removeAttribute(attributeName);
    else target.setAttribute(attributeName, oldValue);
  }
}

/**
 * Runs `change`, and takes it back before it is painted if it changed what a click would do
 * or removed a field that was typed in. Returns whether the change stands.
 */
export function applyUnlessDisruptive(change) {
  const linksCount = performance.now() - movedAt < LINK_AIM_MS;
  const before = aimedAt(linksCount);
  const focused = document.activeElement;
  const typed = [...document.querySelectorAll(FIELDS)].filter(isTypedIn);
  const observer = new MutationObserver(() => {});
  observer.observe(document.body, { subtree: true, childList: true, attributeOldValue: true, characterDataOldValue: true });
  change();
  const records = observer.takeRecords();
  observer.disconnect();

  const after = aimedAt(linksCount);
  const sameAim = before.control
    ? after.control === before.control && after.action === before.action
    : !after.control?.matches("button, input");
  const stands = sameAim && typed.every((field) => field.isConnected);
  if (!stands) undo(records);
  if (focused?.isConnected && document.activeElement !== focused) focused.focus({ preventScroll: true });
  return stands;
}
