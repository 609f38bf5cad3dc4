// The arrow keys move along a chart, and the page keeps up with what no commit announces.
import { catchUp } from "./regions.js";

// Workers come and go, days turn, and older runs are counted again.
const REFRESH_MS = 15_000;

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

setInterval(() => { if (document.documentElement.dataset.connection === "open") catchUp(); }, REFRESH_MS);
