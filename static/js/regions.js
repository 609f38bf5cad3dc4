// Keeps each element that has an id and `data-live` up to date with the database.
import { applyUnlessDisruptive, morph } from "./morph.js";
import { showNotice } from "./notices.js";
import { localizeTimes } from "./times.js";

const MIN_PAUSE_MS = 200;
const RETRY_MS = 3000;

const stale = new Set();
// The newest version of each region that couldn't be shown without disturbing the reader.
const held = new Map();
let refreshing = false;
let loading = false;

const emit = (region, type, detail) =>
  region.dispatchEvent(new CustomEvent(type, { bubbles: true, cancelable: true, detail }));
const topicsOf = (region) => region.dataset.live.split(/\s+/).filter(Boolean);
const regions = () => [...document.querySelectorAll("[data-live]")];
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Whether a version that was read before now may still be shown. */
export const hasPendingVersion = () => loading || held.size > 0;
export const wantedTopics = () => [...new Set(regions().flatMap(topicsOf))];

function show(region, fresh, force = false) {
  const change = () => morph(region, fresh);
  if (force) change();
  if (force || applyUnlessDisruptive(change)) {
    held.delete(region);
    emit(region, "live:updated");
  } else if (held.get(region) !== fresh) {
    held.set(region, fresh);
    emit(region, "live:held", { fresh });
  }
  showNotice("held", held.size > 0);
}

async function load(url, group) {
  const response = await fetch(url, { headers: { "X-Live": "1" }, cache: "no-store", signal: AbortSignal.timeout(20_000) });
  if (response.status >= 500 || response.status === 429) throw new Error(`HTTP ${response.status}`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const tenant = page.querySelector("[data-tenant]")?.dataset.tenant;
  const switched = tenant && tenant !== document.querySelector("[data-tenant]")?.dataset.tenant;
  if (!response.ok || response.redirected || switched) return emit(document, "live:refused");
  localizeTimes(page);
  for (const region of group) {
    // On a form, `.id` would give its field of that name.
    const fresh = page.getElementById(region.getAttribute("id"));
    if (fresh) show(region, fresh);
  }
}

async function refresh() {
  if (refreshing) return;
  refreshing = true;
  // A hidden tab catches up when it is looked at again.
  while (stale.size && !document.hidden) {
    const due = [...stale];
    stale.clear();
    const started = performance.now();
    const groups = Map.groupBy(due, (region) => region.dataset.liveUrl || location.href);
    try {
      loading = true;
      await Promise.all([...groups].map(([url, group]) => load(url, group))).finally(() => { loading = false; });
      // The slower the server answers, the less often every open page asks it.
      await sleep(Math.min(Math.max(MIN_PAUSE_MS, 2 * (performance.now() - started)), RETRY_MS));
    } catch {
      for (const region of due) stale.add(region);
      await sleep(RETRY_MS);
    }
  }
  refreshing = false;
}

/** Refreshes the regions that follow any of these topics, or all of them. */
export function catchUp(topics = null) {
  for (const region of regions()) {
    const concerned = !topics || topicsOf(region).some((topic) => topics.includes(topic));
    if (concerned && emit(region, "live:change")) stale.add(region);
  }
  refresh();
}

function release(force) {
  for (const [region, fresh] of held) show(region, fresh, force);
}

setInterval(() => release(false), 400);
document.addEventListener("visibilitychange", refresh);
document.addEventListener("click", (event) => {
  if (event.target.closest("[data-live-release]")) release(true);
});
