// Follows a trial until it ends, by asking for the page again.
import { morph } from "./morph.js";
import { showNotice } from "./notices.js";
import { localizeTimes } from "./times.js";

const PAUSE_MS = 300;
const RETRY_MS = 2000;

const trial = document.getElementById("trial");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function fetchTrial() {
  const response = await fetch(location.href, { cache: "no-store", signal: AbortSignal.timeout(10_000) });
  if (response.status >= 500) throw new Error(`HTTP ${response.status}`);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  localizeTimes(page);
  return page.getElementById("trial");
}

async function follow() {
  let pause = PAUSE_MS;
  while (trial.hasAttribute("data-running")) {
    await sleep(pause);
    const started = performance.now();
    const fresh = await fetchTrial().catch(() => undefined);
    showNotice("offline", fresh === undefined);
    if (fresh === null) return showNotice("ended", true);
    if (fresh) morph(trial, fresh);
    // The server is busy replaying, so the slower it answers, the longer we wait to ask again.
    pause = fresh ? Math.max(PAUSE_MS, Math.min(3 * (performance.now() - started), RETRY_MS)) : RETRY_MS;
  }
  document.querySelector("[data-announce]").textContent = trial.querySelector("h2").textContent;
}

follow();
