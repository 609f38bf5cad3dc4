// Sends a reply without leaving the page, and tells screen readers what came back.
import { catchUp } from "./regions.js";

const form = document.getElementById("composer");
const turns = document.getElementById("turns");
const NO_RESPONSE = "The server didn't answer. Send it again: it won't be sent twice.";

async function send() {
  const { text, once } = form.elements;
  const problem = document.getElementById("composer-problem");
  const sent = text.value;
  form.setAttribute("aria-busy", "true");
  try {
    const response = await fetch(form.action, { method: "POST", body: new FormData(form), headers: { "X-Live": "1" }, signal: AbortSignal.timeout(20_000) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    // A session that has ended is redirected too, but to the sign-in page.
    if (!response.ok || !page.getElementById("turns")) {
      problem.textContent = page.getElementById("composer-problem")?.textContent || "It was not sent. Copy your text, and reload the page.";
      return;
    }
    problem.textContent = "";
    once.value = page.querySelector("[name=once]").value;
    // What was typed while it was on its way is the start of the next message.
    if (text.value.startsWith(sent)) text.value = text.value.slice(sent.length);
    turns.parentElement.scrollTop = 0;
    catchUp([turns.dataset.live]);
  } catch {
    problem.textContent = NO_RESPONSE;
  } finally {
    form.removeAttribute("aria-busy");
  }
}

form?.addEventListener("submit", (event) => {
  // A new conversation has yet to get its address.
  if (!turns.dataset.live) return;
  event.preventDefault();
  if (!form.hasAttribute("aria-busy")) send();
});

form?.elements.text.addEventListener("keydown", (event) => {
  // On a touch keyboard, Enter is the only way to a new line.
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  form.requestSubmit();
});

// A streamed answer is announced once, when its turn has ended or waits.
const settled = () => [...turns.querySelectorAll(".turn:not([data-status=running], [data-status=pending]) [data-news]")];
const idOf = (element) => element.closest("[id]").id;
const announced = new Set(settled().map(idOf));
turns.addEventListener("live:updated", () => {
  const fresh = settled().filter((element) => !announced.has(idOf(element)));
  for (const element of fresh) announced.add(idOf(element));
  if (fresh.length) document.getElementById("chat-news").textContent = fresh.map((element) => element.textContent).join(" ");
});

// Whoever is about to reply is led to an open question, since a message would only wait behind it.
let ledTo = null;
function leadToQuestion() {
  const field = turns.querySelector(".turn-request form :is(input:not([type=hidden]), select, textarea)");
  const text = form?.elements.text;
  if (!field || field === ledTo || text?.value || ![text, document.body].includes(document.activeElement)) return;
  ledTo = field;
  field.focus({ preventScroll: true });
}
turns.addEventListener("live:updated", leadToQuestion);
leadToQuestion();
