// Keeps up with what no commit announces: workers come and go, days turn, older runs are recounted.
import "./charts.js";
import { catchUp } from "./regions.js";

const REFRESH_MS = 15_000;

setInterval(() => { if (document.documentElement.dataset.connection === "open") catchUp(); }, REFRESH_MS);
