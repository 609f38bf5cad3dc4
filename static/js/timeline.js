// The run page's waterfall: draws the bars, fetches only the steps that changed, and opens steps.
import { showNotice } from "./notices.js";
import { localizeTimes } from "./times.js";
import { spanOfTime, timeScale } from "./waterfall.js";

const PAUSE_MS = 120;
const RETRY_MS = 3000;

const timeline = document.getElementById("timeline");
const list = timeline.querySelector(".steps");
const axis = timeline.querySelector(".axis");
const stream = document.getElementById("stream");
let { settled, seen } = timeline.dataset;
// The server's clock decides how long an open step has lasted, whatever the reader's says.
const skew = Number(timeline.dataset.now) - Date.now();
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function mark(className, from, to, text = "") {
  const element = Object.assign(document.createElement("span"), { className, textContent: text });
  position(element, from, to);
  return element;
}

function position(element, from, to) {
  const [left, width] = [from, to - from].map((share) => `${(share * 100).toFixed(1)}%`);
  if (element.drawn === left + width) return;
  element.drawn = left + width;
  element.style.setProperty("--left", left);
  element.style.setProperty("--width", width);
}

function draw() {
  const now = Date.now() + skew;
  const steps = [...list.children].map((row) => {
    const [from, to] = row.dataset.span.split(" ").map(Number);
    return { row, from, to: to ?? Math.max(now, from), isOpen: to === undefined };
  });
  const idle = list.querySelectorAll(".kind-idle").length;
  timeline.querySelector("[data-step-count]").textContent = steps.length - idle;
  timeline.querySelector("[data-idle-count]").textContent = idle;
  if (!steps.length) return;

  const start = steps.reduce((least, step) => Math.min(least, step.from), Infinity);
  const end = steps.reduce((most, step) => Math.max(most, step.to), start);
  const work = steps.filter(({ row }) => !row.classList.contains("kind-wait"));
  const { place, timeAt, cuts } = timeScale(work.map(({ from, to }) => [from, to]), start, end);
  for (const { row, from, to, isOpen } of steps) {
    position((row.bar ??= row.querySelector(".bar")), place(from), place(to));
    if (isOpen) row.querySelector(".step-time").textContent = spanOfTime(to - from);
  }

  const shortened = cuts.map(([from, to]) => [place(from), place(to), to - from]);
  const isClear = (at) => shortened.every(([from, to]) => at < from - 0.12 || at > to + 0.12);
  // After a long wait, times since the start would all read the same.
  const tickAt = (time) => {
    const resumed = cuts.findLast(([, to]) => to <= time)?.[1];
    return resumed ? `+${spanOfTime(time - resumed)}` : spanOfTime(time - start);
  };
  axis.replaceChildren(
    ...shortened.map(([from, to, ms]) => mark("cut", from, to, to - from > 0.11 ? spanOfTime(ms) : "")),
    ...[0, 0.25, 0.5, 0.75, 1]
      .filter(isClear)
      .map((at) => mark("tick", at, at, at ? tickAt(timeAt(at)) : "0")),
  );
}

async function get(url) {
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(20_000) });
  if (response.status >= 500) throw new Error(`HTTP ${response.status}`);
  if (response.ok && !response.redirected) return response;
  showNotice("ended", true);
  return null;
}

function parsed(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  localizeTimes(template.content);
  return template.content;
}

async function loadBody(row) {
  const body = row.querySelector(".step-body");
  if (!row.firstElementChild.open || body.dataset.last === row.dataset.last) return;
  try {
    const response = await get(`${timeline.dataset.url}${row.id.replace("step-", "")}/`);
    if (!response) return;
    body.replaceChildren(parsed(await response.text()));
    body.dataset.last = row.dataset.last;
  } catch {
    body.textContent = "This step could not be loaded. Close it and open it again.";
  }
}

function merge(update) {
  for (const fresh of [...parsed(update.rows).children]) {
    const row = document.getElementById(fresh.id);
    if (!row) list.append(fresh);
    else if (row.dataset.last !== fresh.dataset.last) {
      // The row itself stays, and with it the focus and whether it is open.
      row.className = fresh.className;
      Object.assign(row.dataset, fresh.dataset);
      row.querySelector("summary").replaceChildren(...fresh.querySelector("summary").childNodes);
      row.bar = null;
      loadBody(row);
    }
  }
  const text = stream.querySelector("[data-streamed]");
  if (update.replaces_text) text.replaceChildren();
  if (update.text) text.append(update.text);
  stream.hidden = !text.hasChildNodes();
  ({ settled, seen } = update);
  draw();
}

let isStale = false;
let isFetching = false;

async function catchUp() {
  isStale = true;
  if (isFetching) return;
  isFetching = true;
  while (isStale && !document.hidden) {
    isStale = false;
    try {
      const response = await get(`${timeline.dataset.url}?after=${settled}&seen=${seen}`);
      if (response) merge(await response.json());
      await sleep(PAUSE_MS);
    } catch {
      isStale = true;
      await sleep(RETRY_MS);
    }
  }
  isFetching = false;
}

function openLinkedStep() {
  const row = /^#step-\d+$/.test(location.hash) && document.querySelector(location.hash);
  if (!row) return;
  if (row.classList.contains("kind-idle")) timeline.querySelector("[data-show-idle]").click();
  row.firstElementChild.open = true;
  row.scrollIntoView({ block: "center" });
}

timeline.addEventListener("live:change", (event) => {
  event.preventDefault();
  catchUp();
});
timeline.addEventListener("change", ({ target }) => list.classList.toggle("with-idle", target.checked));
// Opening the wrong step does no harm, so a pointer that rests on one doesn't hold updates back.
document.addEventListener("live:held", () => {
  if (list.querySelector("summary:hover")) document.querySelector("[data-live-release]").click();
});
list.addEventListener("toggle", ({ target }) => loadBody(target.closest(".step")), true);
document.addEventListener("visibilitychange", () => isStale && catchUp());
addEventListener("hashchange", openLinkedStep);
setInterval(() => !document.hidden && list.querySelector(".is-open") && draw(), 1000);

draw();
openLinkedStep();
