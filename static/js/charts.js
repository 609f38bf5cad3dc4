// A chart is one stop for the Tab key, and the arrow keys move along it.
const NEIGHBOURS = {
  ArrowLeft: (column) => column.previousElementSibling,
  ArrowRight: (column) => column.nextElementSibling,
  Home: (column) => column.parentElement.firstElementChild,
  End: (column) => column.parentElement.lastElementChild,
};

document.addEventListener("keydown", (event) => {
  const modified = event.altKey || event.ctrlKey || event.metaKey;
  if (modified || !event.target.matches(".column") || !NEIGHBOURS[event.key]) return;
  event.preventDefault();
  NEIGHBOURS[event.key](event.target)?.focus();
});
