// Keeps the warning about queued runs current. If a change is skipped, the next keepalive repeats it.
import { applyUnlessDisruptive, morph } from "./morph.js";

document.addEventListener("live:hint", ({ detail: { workers } }) => {
  const warning = document.getElementById("worker-warning");
  if (!workers || !warning) return;
  const fresh = new DOMParser().parseFromString(workers, "text/html").getElementById(warning.id);
  applyUnlessDisruptive(() => morph(warning, fresh));
});
