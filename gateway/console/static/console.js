// Pages work without this file. Attributes ask for what it adds:
//   data-confirm="Question"   on a form: asks before it is sent
//   data-submit               on a GET form: a change sends it
//   data-search="ID"          on a GET form: typing replaces the element ID with the answer's
//   data-poll="MILLISECONDS"  on an element with an id: it is replaced by the page's new one
//   data-copy="ID"            on a button: copies that element's text
"use strict";

const root = document.documentElement;
if (localStorage.theme) root.dataset.theme = localStorage.theme;

async function fetchPart(address, id) {
  const reply = await fetch(address);
  return new DOMParser().parseFromString(await reply.text(), "text/html").getElementById(id);
}

function addressOf(form) {
  return `${form.getAttribute("action") || location.pathname}?${new URLSearchParams(new FormData(form))}`;
}

// It rests while the tab is hidden, and while someone is reading or using the part.
async function poll(id) {
  for (let part; (part = document.getElementById(id))?.dataset.poll; ) {
    await new Promise((wake) => setTimeout(wake, part.dataset.poll));
    const isInUse = part.querySelector(":focus-visible, details[open]");
    if (document.hidden || isInUse) continue;
    const fresh = await fetchPart(part.dataset.from || location.href, id).catch(() => part);
    if (fresh) part.replaceWith(fresh);
    else return "reloadWhenGone" in part.dataset && location.reload();
  }
}

addEventListener("DOMContentLoaded", () => {
  for (const part of document.querySelectorAll("[data-poll]")) poll(part.id);
});

addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm || event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

addEventListener("change", ({ target }) => {
  if (target.matches("form[data-submit] :is(select, [type=checkbox], [type=radio])")) target.form.requestSubmit();
});

let searches = 0;
addEventListener("input", async ({ target }) => {
  const id = target.form?.dataset.search;
  if (!id) return;
  const [number, address] = [++searches, addressOf(target.form)];
  const fresh = await fetchPart(address, id);
  if (!fresh || number !== searches) return;
  document.getElementById(id).replaceWith(fresh);
  history.replaceState(null, "", address);
});

addEventListener("click", async ({ target }) => {
  if (target.matches("[data-theme-switch]")) {
    const isDark = (root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
    localStorage.theme = root.dataset.theme = isDark ? "light" : "dark";
  } else if (target.matches("[data-copy]")) {
    const source = document.getElementById(target.dataset.copy);
    getSelection().selectAllChildren(source);
    if (!navigator.clipboard) return; // it needs HTTPS or localhost
    await navigator.clipboard.writeText(source.textContent);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  }
});
