// Puts each <time data-style> in the reader's zone, and keeps the relative ones current.
const formats = {
  full: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }),
  date: new Intl.DateTimeFormat(undefined, { dateStyle: "medium" }),
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: "medium" }),
};
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });

function relative(moment) {
  const ahead = moment - Date.now();
  const minutes = Math.floor(Math.abs(ahead) / 60_000);
  if (minutes < 1) return ahead > 5000 ? "in under a minute" : "just now";
  let span = `${Math.floor(minutes / 1440)} days`;
  if (minutes < 120) span = `${minutes} min`;
  else if (minutes < 2880) span = `${Math.floor(minutes / 60)} h`;
  return ahead > 0 ? `in ${span}` : `${span} ago`;
}

export function localizeTimes(root, selector = "time[data-style]") {
  for (const time of root.querySelectorAll(selector)) {
    const moment = new Date(time.dateTime);
    const text = formats[time.dataset.style]?.format(moment) ?? relative(moment);
    if (time.textContent !== text) time.textContent = text;
    time.title = exact.format(moment);
  }
}

// The overview cuts its days on the server, which learns the zone from this.
const zone = encodeURIComponent(exact.resolvedOptions().timeZone);
document.cookie = `zone=${zone}; path=/; max-age=31536000; samesite=lax${location.protocol === "https:" ? "; secure" : ""}`;

localizeTimes(document);
setInterval(() => localizeTimes(document, 'time[data-style="relative"]'), 15_000);
