// The inbox's count in the navigation and the tab's title, and the opt-in desktop notifications.
const OPTED_IN = "desktopNotifications";
const title = document.title;
const supported = "Notification" in window;

function showCount(count) {
  document.title = count ? `(${count}) ${title}` : title;
  for (const badge of document.querySelectorAll("[data-inbox-count]")) {
    badge.textContent = count.toLocaleString("en");
    badge.hidden = !count;
  }
}

const notifying = () => supported && Notification.permission === "granted" && localStorage.getItem(OPTED_IN) === "on";

function notify({ id, title: body, url }) {
  // With one tag for each request, several open tabs raise one notification between them.
  const notification = new Notification("A request waits for you", { body, tag: id });
  notification.onclick = () => {
    open(url);
    notification.close();
  };
}

function showSwitch(button) {
  const blocked = Notification.permission === "denied";
  const state = notifying() ? "Notifications on" : "Notify me";
  button.querySelector("span").textContent = blocked ? "Notifications blocked" : state;
  button.title = blocked ? "Allow notifications for this site in your browser's settings." : "";
  button.setAttribute("aria-pressed", notifying());
  button.hidden = false;
}

const button = document.querySelector("[data-notify]");
if (button && supported) {
  showSwitch(button);
  button.addEventListener("click", async () => {
    localStorage.setItem(OPTED_IN, notifying() ? "off" : "on");
    await Notification.requestPermission();
    showSwitch(button);
  });
}

showCount(Number(document.querySelector("[data-inbox-count]")?.dataset.inboxCount ?? 0));
document.addEventListener("live:hint", ({ detail: hint }) => {
  if (hint.waiting !== undefined) showCount(hint.waiting);
  if (hint.arrivals && !document.hasFocus() && notifying()) hint.arrivals.forEach(notify);
});
