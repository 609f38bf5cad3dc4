// What every page loads.
import "./times.js";
import "./controls.js";
import "./alerts.js";
import "./banners.js";
import "./socket.js";
