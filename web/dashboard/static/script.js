// Pages work without this script. It keeps them current, fetches their slow parts, and copies text.

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

// Returns the [data-part] of the page that a link or a button leads to.
async function fetchPart(control) {
  const { href, form } = control;
  const page = await (href ? fetchPage(href) : fetchPage(control.getAttribute("formaction") ?? form.action, {
    method: "POST",
    body: new URLSearchParams(new FormData(form)),
  }));
  const part = page.querySelector("[data-part]");
  if (!part) throw new Error("The page has no part to take.");
  return part;
}

// A [data-load] element holds a link or a button, and gives way to the part that it leads to. If that fails, it works as usual.
async function load(holder) {
  if (!holder || holder.ariaBusy) return;
  holder.ariaBusy = "true";
  try {
    holder.replaceWith(await fetchPart(holder.querySelector("a, button")));
  } catch {
    delete holder.dataset.load;
  }
  holder.ariaBusy = null;
}

document.addEventListener("toggle", ({ target }) => target.open && load(target.querySelector(':scope > [data-load=""]')), true);
document.querySelectorAll('[data-load=""]:not(details *)').forEach(load);

// Finding the lines that a call ran may take a while, so their marks follow the page.
// That occupies a replay, which the next step would rather have, so it waits a little and gives way.
document.querySelectorAll("[data-course]").forEach(async (link) => {
  const leaving = new AbortController();
  addEventListener("beforeunload", () => leaving.abort());
  await new Promise((resume) => setTimeout(resume, 300));
  const page = await fetchPage(link.href, { signal: leaving.signal }).catch(() => null); // the link still works
  if (!page?.getElementById("course")) return;
  for (const fresh of page.querySelectorAll("[data-run]")) {
    const line = document.getElementById(fresh.id);
    line.dataset.run = fresh.dataset.run;
    line.querySelector(".choices").replaceWith(fresh.querySelector(".choices"));
  }
  link.parentElement.replaceWith(page.getElementById("course"));
});

// A form with [data-into] puts its part at the top of that element.
async function sendInto(form, button) {
  button.disabled = true;
  try {
    document.getElementById(form.dataset.into).prepend(await fetchPart(button));
    form.querySelector("input:not([type=hidden])").select();
  } catch {
    form.submit();
  }
  button.disabled = false;
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  // Browsers offer the clipboard only over TLS and on loopback.
  if (!navigator.clipboard) return prompt("Copy this:", button.dataset.copy);
  await navigator.clipboard.writeText(button.dataset.copy);
  button.dataset.label ??= button.textContent;
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = button.dataset.label), 1500);
});

// A second click would send the form again. The button stays off until the page is left, and is whole on coming back.
document.addEventListener("submit", (event) => {
  const { target, submitter } = event;
  if (!submitter || (submitter.formMethod || target.method) !== "post") return;
  const holder = submitter.closest("[data-load]");
  if (holder || target.dataset.into) {
    event.preventDefault();
    return holder ? load(holder) : sendInto(target, submitter);
  }
  const { textContent } = submitter;
  Object.assign(submitter, { textContent: submitter.dataset.busy ?? textContent, disabled: true });
  addEventListener("pagehide", () => Object.assign(submitter, { textContent, disabled: false }), { once: true });
});

document.querySelectorAll("[data-select-all]").forEach((all) => {
  all.hidden = false;
  all.onchange = () => document.querySelectorAll(`[name="${all.dataset.selectAll}"]`).forEach((box) => (box.checked = all.checked));
});

// Rows that are already there stay as they are, so an opened call stays open.
function mergeRows(list, fresh) {
  const wanted = new Set([...fresh.children].map((row) => row.id));
  for (const row of [...list.children]) if (!wanted.has(row.id)) row.remove();
  for (const row of [...fresh.children]) {
    if (document.getElementById(row.id)) continue;
    row.classList.add("new");
    list.append(row);
  }
}

const served = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.outerHTML]));

function replacePart(part, fresh) {
  if (served.get(part.id) === fresh.outerHTML) return;
  served.set(part.id, fresh.outerHTML);
  const focused = part.contains(document.activeElement) && document.activeElement.getAttribute("href");
  part.replaceWith(fresh);
  if (focused) fresh.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

let seen = document.body.dataset.seen;
let updating = Promise.resolve();
let stream;

async function update(latest) {
  if (latest === seen) return;
  const page = await fetchPage(location.href);
  for (const part of document.querySelectorAll("[data-live]")) {
    (part.dataset.live === "rows" ? mergeRows : replacePart)(part, page.getElementById(part.id));
  }
  seen = page.body.dataset.seen;
}

function showStatus(text) {
  const status = document.querySelector(".live");
  if (status) status.textContent = status.dataset.status = text;
}

// A browser allows six connections to a server, so a hidden tab gives its own back.
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(document.body.dataset.events);
  stream.onopen = () => showStatus("Live");
  stream.onerror = () => showStatus(stream.readyState === EventSource.CLOSED ? "Not live: reload the page" : "Reconnecting");
  stream.onmessage = ({ data }) => {
    updating = updating.then(() => update(data)).catch(() => {}); // the next event tries again
  };
}

if (document.body.dataset.events) {
  document.addEventListener("visibilitychange", listen);
  listen();
}
