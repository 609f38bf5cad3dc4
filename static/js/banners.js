// Keeps the banners about queued runs and pauses current. One that can't be shown now comes again.
import { calmly, morph } from "./morph.js";

document.addEventListener("live:hint", ({ detail: { workers, pauses } }) => {
  for (const html of [workers, pauses].filter(Boolean)) {
    const fresh = new DOMParser().parseFromString(html, "text/html").body.firstElementChild;
    const banner = document.getElementById(fresh.id);
    if (banner) calmly(() => morph(banner, fresh));
  }
});
