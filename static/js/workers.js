// Keeps the warning about queued runs current. One that can't be shown now comes again.
import { calmly, morph } from "./morph.js";

document.addEventListener("live:hint", ({ detail: { workers } }) => {
  const warning = document.getElementById("worker-warning");
  if (!workers || !warning) return;
  const fresh = new DOMParser().parseFromString(workers, "text/html").getElementById(warning.id);
  calmly(() => morph(warning, fresh));
});
