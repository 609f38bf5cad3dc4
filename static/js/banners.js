// Keeps the banners about queued runs and pauses current. The next keepalive repeats a skipped change.
import { applyUnlessDisruptive, morph } from "./morph.js";

document.addEventListener("live:hint", ({ detail: { workers, pauses } }) => {
  for (const html of [workers, pauses].filter(Boolean)) {
    const fresh = new DOMParser().parseFromString(html, "text/html").body.firstElementChild;
    const banner = document.getElementById(fresh.id);
    if (banner) applyUnlessDisruptive(() => morph(banner, fresh));
  }
});
