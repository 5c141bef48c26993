// Keeps a page live: it asks for itself again, and only what differs is changed, so that focus, scrolling, open rows and
// half-typed values stay. It also writes times in the reader's zone.
"use strict";

const RETRY_MS = 2000;
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60]];

const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const day = { month: "short", day: "numeric" };
const formats = {
  axis: new Intl.DateTimeFormat("en", { ...day, ...clock }),
  clock: new Intl.DateTimeFormat("en", { ...clock, second: "2-digit" }),
  moment: new Intl.DateTimeFormat("en", { ...day, ...clock, second: "2-digit" }),
  whole: new Intl.DateTimeFormat("en", { dateStyle: "full", timeStyle: "long", hourCycle: "h23" }),
  ago: { format: ago },
};
const relative = new Intl.RelativeTimeFormat("en");

function ago(time) {
  const seconds = (time - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (unit) return relative.format(Math.round(seconds / size), unit);
  return seconds > 1 ? "in under a minute" : "just now";
}

function writeTimes(root) {
  for (const element of root.querySelectorAll("[data-form]")) {
    const time = new Date(element.getAttribute("datetime"));
    element.textContent = formats[element.dataset.form].format(time);
    element.setAttribute("title", formats.whole.format(time));
  }
}

function isSame(shown, fresh) {
  return shown.nodeName === fresh.nodeName && shown.id === fresh.id;
}

function update(shown, fresh) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  // Whether a row is open is the reader's choice.
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  let next = shown.firstChild;
  for (const child of [...fresh.childNodes]) {
    // An element with an id is kept when some before it have gone.
    const known = child.id && document.getElementById(child.id);
    if (known && known.parentNode === shown) while (next && next !== known) next = remove(next);
    if (next && isSame(next, child)) {
      update(next, child);
      next = next.nextSibling;
    } else {
      shown.insertBefore(child, next);
    }
  }
  while (next) next = remove(next);
}

function remove(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

async function refresh(main) {
  const address = new URL(location);
  address.searchParams.set("live", "1");
  const reply = await fetch(address);
  if (reply.status === 401) return location.reload();
  if (reply.status >= 500) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  writeTimes(page);
  update(main, page.querySelector("main"));
  document.title = page.title;
}

async function stayLive(main) {
  for (let wait = Number(main.dataset.pace); wait > 0; ) {
    await new Promise((wake) => setTimeout(wake, wait));
    if (document.hidden) continue;
    const failed = await refresh(main).then(() => false, () => true);
    document.body.classList.toggle("lost", failed);
    wait = failed ? RETRY_MS : Number(main.dataset.pace);
  }
}

document.addEventListener("change", ({ target }) => target.matches("select") && target.form.submit());

// A row leads where its first link does.
document.addEventListener("click", ({ target }) => {
  if (!target.closest("a, button") && getSelection().isCollapsed) target.closest("tr.linked")?.querySelector("a").click();
});

// A double click must not start two runs.
let isLeaving = false;
addEventListener("pageshow", () => (isLeaving = false));
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (isLeaving || (question && !confirm(question))) event.preventDefault();
  else isLeaving = event.target.method === "post";
});

writeTimes(document);
stayLive(document.querySelector("main"));
