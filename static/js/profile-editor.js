// Line numbers beside the draft, links from a problem to its line, and a guard on unsaved text.
const form = document.querySelector("[data-profile-editor]");
const editor = form.elements.text;
const problems = [...document.querySelectorAll("[data-line]")];
let leaving = false;

function numberLines() {
  const edited = editor.value !== editor.defaultValue;
  const wrong = new Set(edited ? [] : problems.map((link) => Number(link.dataset.line)));
  const lines = editor.value.split("\n");
  const numbers = lines.map((_, index) => {
    const number = document.createElement("span");
    number.id = `line-${index + 1}`;
    number.textContent = index + 1;
    number.classList.toggle("wrong", wrong.has(index + 1));
    return number;
  });
  form.querySelector(".gutter").replaceChildren(...numbers);
  form.querySelector("[data-verdict]")?.toggleAttribute("hidden", edited);
  // The text never scrolls by itself, so the numbers stay beside their lines.
  editor.rows = Math.max(lines.length + 2, 16);
}

function selectLine(number) {
  const lines = editor.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((offset, line) => offset + line.length + 1, 0);
  document.getElementById(`line-${number}`)?.scrollIntoView({ block: "center" });
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(start, start + (lines[number - 1]?.length ?? 0));
}

for (const link of problems) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    selectLine(Number(link.dataset.line));
  });
}
editor.addEventListener("input", numberLines);
form.addEventListener("submit", () => { leaving = true; });
addEventListener("beforeunload", (event) => {
  if (!leaving && editor.value !== editor.defaultValue) event.preventDefault();
});
numberLines();
