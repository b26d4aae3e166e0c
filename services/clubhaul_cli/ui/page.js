// Keeps a live page current by changing only what differs, so that focus, scroll, typing and open folds stay.
// Every page also works without this script.
"use strict";

const root = document.documentElement;
const seconds = Number(document.body.dataset.refresh);
const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

// A cookie holds the token by now, so the address can be shared.
const address = new URL(location.href);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // What the reader has typed, chosen or unfolded is theirs.
  if (old.matches("input, select")) return;
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const spare = new Map();
  for (const child of old.childNodes) {
    if (!spare.has(keyOf(child))) spare.set(keyOf(child), []);
    spare.get(keyOf(child)).push(child);
  }
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const child of [...spare.values()].flat()) child.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) morph(kept, child);
    // Text is moved rather than an element, which would lose its focus.
    while (kept?.nodeType === Node.ELEMENT_NODE && next.nodeType === Node.TEXT_NODE) next = next.nextSibling;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

function show(state) {
  if (state === "lost" && root.dataset.state === state) return;
  root.dataset.state = state;
  document.querySelector(".live").textContent = state === "live" ? "Live · " : "";
  document.querySelector(".lost").textContent =
    state === "lost" ? "This page is out of date: clubhaul ui does not answer." : "";
}

let updating = false;
let timer;

async function update() {
  if (updating || document.hidden) return;
  updating = true;
  clearTimeout(timer);
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!fresh.querySelector("main")) throw new Error(response.statusText);
    const focused = document.activeElement;
    morph(document.body, fresh.body);
    if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
    show("live");
  } catch {
    show("lost");
  }
  updating = false;
  timer = setTimeout(update, seconds * 1000);
}

if (seconds) {
  show("live");
  timer = setTimeout(update, seconds * 1000);
  // A hidden page is not updated, so it is not live until it has been.
  document.addEventListener("visibilitychange", () => {
    if (root.dataset.state === "live") show("resting");
    update();
  });
}

if (navigator.clipboard) {
  root.classList.add("copies");
  document.addEventListener("click", async ({ target }) => {
    if (!target.matches(".copy")) return;
    const copied = navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = await copied.then(() => "Copied", () => "Not copied");
    setTimeout(() => (target.textContent = "Copy"), 2000);
  });
}

// A long graph scrolls, and opens at the version that the page is about.
for (const chosen of document.querySelectorAll('.boxed [aria-current="true"]')) {
  const graph = chosen.closest(".graph");
  graph.scrollTop = chosen.offsetTop - graph.clientHeight / 2;
}
