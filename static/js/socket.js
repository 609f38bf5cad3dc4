// The page's one websocket. Its messages are hints; `data-connection` on <html> tells its state.
import { showNotice } from "./notices.js";
import { catchUp, wantedTopics } from "./regions.js";

const ACCESS_ENDED = 4403;
// The server sends a keepalive every few seconds, so a longer silence means a dead connection.
const SILENCE_MS = 20_000;
const POLL_MS = 5000;

const tenant = document.querySelector("[data-tenant]")?.dataset.tenant;
const root = document.documentElement;
let socket = null;
let failures = 0;
let timer;

function setState(state) {
  if (root.dataset.connection === state) return;
  root.dataset.connection = state;
  showNotice("offline", state === "lost");
  showNotice("ended", state === "ended");
}

function after(ms, action) {
  clearTimeout(timer);
  timer = setTimeout(action, ms);
}

function hangUp() {
  clearTimeout(timer);
  if (!socket) return;
  socket.onclose = socket.onmessage = null;
  socket.close();
  socket = null;
}

function lose(event) {
  hangUp();
  if (event?.code === ACCESS_ENDED) return setState("ended");
  setState("lost");
  after(Math.min(400 * 2 ** failures++, 8000) * (0.5 + Math.random() / 2), connect);
}

function receive({ data }) {
  const hint = JSON.parse(data);
  failures = 0;
  after(SILENCE_MS, lose);
  setState("open");
  document.dispatchEvent(new CustomEvent("live:hint", { detail: hint }));
  if (hint.resync) catchUp();
  else if (hint.topics) catchUp(hint.topics);
}

function connect() {
  hangUp();
  const query = new URLSearchParams([["tenant", tenant], ...wantedTopics().map((topic) => ["topic", topic])]);
  socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/live/?${query}`);
  socket.onmessage = receive;
  socket.onclose = lose;
  after(SILENCE_MS, lose);
}

if (tenant) {
  const unlessEnded = (action) => () => { if (root.dataset.connection !== "ended") action(); };
  connect();
  addEventListener("offline", unlessEnded(lose));
  addEventListener("online", unlessEnded(connect));
  document.addEventListener("live:refused", () => lose({ code: ACCESS_ENDED }));
  addEventListener("pagehide", hangUp);
  addEventListener("pageshow", (event) => { if (event.persisted) connect(); });
  // Behind a proxy that drops websockets, pages still follow the database, only later.
  setInterval(() => { if (root.dataset.connection === "lost" && navigator.onLine) catchUp(); }, POLL_MS);
}
