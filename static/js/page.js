// What every page loads.
import "./times.js";
import "./controls.js";
import "./alerts.js";
import "./workers.js";
import "./socket.js";
