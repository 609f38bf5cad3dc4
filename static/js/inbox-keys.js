// Keyboard shortcuts. No single key answers a request: it only moves the focus to the button.
const SWITCHED_OFF = "shortcutsOff";
const isOn = () => !localStorage.getItem(SWITCHED_OFF);

function step(by) {
  const links = [...document.querySelectorAll(".request .row-link")];
  const at = links.indexOf(document.activeElement.closest(".request")?.querySelector(".row-link"));
  links[at < 0 ? 0 : at + by]?.focus();
}

function follow(key) {
  if (key === "j" || key === "k") return step(key === "j" ? 1 : -1);
  if (key === "x") return document.activeElement.closest(".request")?.querySelector("input")?.click();
  const target = [...document.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === key);
  if (target?.matches('a, [type="button"]')) target.click();
  else target?.focus({ focusVisible: true });
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) {
    if (event.key === "Escape") event.target.blur();
  } else if (/^[jkxarcenu?]$/.test(event.key) && isOn()) {
    event.preventDefault();
    follow(event.key);
  }
});

const toggle = document.querySelector("[data-shortcuts-on]");
if (toggle) {
  toggle.checked = isOn();
  toggle.addEventListener("change", () => localStorage.setItem(SWITCHED_OFF, toggle.checked ? "" : "yes"));
}
