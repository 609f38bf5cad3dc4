// What the inbox's pages add to their plain forms.
import "./inbox-keys.js";
import { applyUnlessDisruptive } from "./morph.js";
import { catchUp, hasPendingVersion } from "./regions.js";
import { localizeTimes } from "./times.js";

const list = document.getElementById("requests");
const rows = () => document.getElementById("request-rows");
const boxes = () => [...list.querySelectorAll('input[name="id"]:enabled')];

function showSelection() {
  const bar = document.getElementById("selection");
  if (!bar) return;
  const count = boxes().filter((box) => box.checked).length;
  const all = bar.querySelector("[data-select-all]");
  all.checked = count > 0 && count === boxes().length;
  all.indeterminate = count > 0 && !all.checked;
  bar.querySelector("[data-selected]").textContent = count ? `${count} selected` : "Select all";
  for (const button of bar.querySelectorAll("button")) button.disabled = !count;
}

/** Inserts a row by urgency. If that would move what the pointer is on, appends it and returns true. */
function admit(row) {
  if (document.getElementById(row.id)) return;
  const later = [...rows().children].find((other) => Number(other.dataset.urgency) > Number(row.dataset.urgency));
  if (!later && list.querySelector('[rel="next"]')) return;
  if (applyUnlessDisruptive(() => rows().insertBefore(row, later ?? null))) return;
  applyUnlessDisruptive(() => rows().append(row));
  return true;
}

if (list) {
  list.addEventListener("change", ({ target }) => {
    if (target.matches("[data-select-all]")) for (const box of boxes()) box.checked = target.checked;
    showSelection();
  });
  list.addEventListener("live:updated", showSelection);
  addEventListener("pageshow", showSelection);

  // While the list has to hold still, it shows what came and went without moving any row.
  list.addEventListener("live:held", ({ detail: { fresh } }) => {
    const current = [...fresh.querySelectorAll(".request")];
    const ids = new Set(current.map((row) => row.id));
    for (const row of rows().children) row.classList.toggle("is-gone", !ids.has(row.id));
    for (const row of current) admit(row.cloneNode(true));
    showSelection();
  });

  document.addEventListener("live:hint", ({ detail: { arrivals = [] } }) => {
    if (!list.hasAttribute("data-takes-arrivals")) return;
    let misplaced = false;
    for (const { row } of arrivals) {
      const parsed = new DOMParser().parseFromString(row, "text/html");
      localizeTimes(parsed);
      if (admit(parsed.querySelector(".request"))) misplaced = true;
    }
    // A new request comes with its row, so the list is fetched only if a row is out of order,
    // or if a version that was fetched before the request could remove its row again.
    if (misplaced || (arrivals.length && hasPendingVersion())) catchUp(["inbox"]);
    showSelection();
  });
}

// When someone else answers first, the form stays with what was typed, but can't be sent.
function closeForm(source) {
  const notice = source.querySelector("[data-closed]");
  const form = document.getElementById("answer-form");
  if (!notice || !form) return;
  for (const button of form.querySelectorAll("button")) button.disabled = true;
  for (const link of form.querySelectorAll('a[data-key="e"]')) link.inert = true;
  if (notice.ownerDocument === document) return;
  const banner = Object.assign(document.createElement("p"), { className: "banner tone-warn", role: "alert" });
  banner.textContent = notice.textContent;
  form.querySelector(":scope > .banner")?.remove();
  form.append(banner);
}

document.addEventListener("live:held", ({ detail }) => closeForm(detail.fresh));
document.addEventListener("live:updated", ({ target }) => closeForm(target));
