// Refreshes on a timer, because no commit announces a change of workers, a new day or a recount.
import "./charts.js";
import { catchUp } from "./regions.js";

const REFRESH_MS = 15_000;

setInterval(() => { if (document.documentElement.dataset.connection === "open") catchUp(); }, REFRESH_MS);
