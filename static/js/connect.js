// A client that only lists the tools starts no run, so no hint says that its key has been used.
import { catchUp } from "./regions.js";

setInterval(() => {
  if (document.querySelector("[data-key-unused]")) catchUp(["runs"]);
}, 2000);
