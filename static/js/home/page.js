// The home page's list of datasets to download. The server runs each download; this only watches.

import { byId, fill, h } from "anchorscope/core/dom.js";
import { refusalOf, typeOf } from "anchorscope/core/file-types.js";
import { capitalised } from "anchorscope/core/format.js";
import { messageOf, request } from "anchorscope/core/http.js";
import { oneAtATime } from "anchorscope/core/timing.js";

/** @import { DownloadView } from "anchorscope/api.js" */

// How often the list is asked for, with a download running and without.
const BUSY_MS = 400;
const IDLE_MS = 3000;

/** @type {{root: string, can_write: boolean}} */
const { root, can_write: canWrite } = JSON.parse(byId("page").textContent ?? "");
const list = byId("offers");
const trouble = byId("trouble");
const dropped = h("p", { class: "trouble", role: "alert" });
/** @type {Map<string, ReturnType<typeof offer>>} */
const offers = new Map();
let timer = 0;
let changesMade = 0;

/**
 * @param {string} method
 * @param {string} path
 */
async function call(method, path) {
  return (await request(`${root}/api/downloads${path}`, { method })).json();
}

/**
 * Start, cancel or open a download, and then refresh the list.
 * @param {string} method
 * @param {string} path
 * @returns {Promise<DownloadView>}
 */
async function change(method, path) {
  try {
    return await call(method, path);
  } finally {
    changesMade += 1;
    refresh();
  }
}

/** @param {DownloadView} download */
function showInList(download) {
  const known = offers.get(download.name);
  const entry = known ?? offer(download);
  if (!known) list.append(entry.element);
  offers.set(download.name, entry);
  entry.show(download);
}

const refresh = oneAtATime(async () => {
  clearTimeout(timer);
  const before = changesMade;
  /** @type {DownloadView[]} */
  let downloads = [];
  try {
    downloads = await call("GET", "");
    // A list that was asked for before a change would undo it on the screen.
    if (before === changesMade) downloads.forEach(showInList);
    trouble.hidden = true;
  } catch (error) {
    if (trouble.hidden) fill(trouble, messageOf(error));
    trouble.hidden = false;
  }
  list.ariaBusy = "false";
  const busy = downloads.some(({ state }) => state === "running");
  if (!document.hidden) timer = setTimeout(refresh, busy ? BUSY_MS : IDLE_MS);
});

/** @type {Record<DownloadView["state"], {verb: string, method: string, ending: string}>} */
const ACTIONS = {
  absent: { verb: "Get", method: "POST", ending: "" },
  partial: { verb: "Resume", method: "POST", ending: "" },
  running: { verb: "Cancel", method: "DELETE", ending: "" },
  failed: { verb: "Try again", method: "POST", ending: "" },
  ready: { verb: "Open", method: "POST", ending: "/open" },
};

/**
 * A download's entry in the list. `show` updates it in place, so that it keeps the focus.
 * @param {DownloadView} download
 */
function offer(download) {
  const { name, title, about, makers, terms, website } = download;
  let now = download;
  let waiting = false;
  let refusal = "";
  const status = h("span", { class: "standing", role: "status" });
  const action = h("button", { type: "button", class: "button", onclick: act });
  const bar = h("progress", { "aria-label": `Getting ${title}` });
  const step = h("span", { class: "name hint" });
  const share = h("span", { class: "tally" });
  const progress = h("div", { class: "under-way" }, bar, h("p", { class: "heading" }, step, share));
  const failure = h("p", { class: "trouble", role: "alert" });
  const folder = h("code", { class: "hint" });
  const source = h("a", { href: website, target: "_blank", rel: "noreferrer" }, terms);
  const element = h(
    "li",
    { "aria-label": title },
    h(
      "div",
      { class: "about" },
      h("div", { class: "row" }, h("h3", {}, title), h("span", { class: "tally" }, download.size)),
      h("p", {}, about),
      h("p", { class: "hint" }, `By ${makers} · `, source),
      folder,
    ),
    h("div", { class: "row" }, status, action),
    progress,
    failure,
  );

  /** @param {MouseEvent} event */
  async function act(event) {
    // The second half of a double click on Get would land on Cancel.
    if (waiting || event.detail > 1) return;
    const { method, ending } = ACTIONS[now.state];
    const opening = now.state === "ready";
    waiting = true;
    refusal = "";
    show(now);
    try {
      if (!(opening && now.open_as)) now = await change(method, `/${name}${ending}`);
      if (opening) location.assign(`${root}/d/${encodeURIComponent(now.open_as ?? name)}`);
    } catch (error) {
      refusal = messageOf(error);
    }
    waiting = false;
    show(now);
  }

  /** @param {DownloadView} latest */
  function show(latest) {
    if (latest.state !== now.state) refusal = "";
    now = latest;
    const ready = now.state === "ready";
    const { verb } = ACTIONS[now.state];
    element.dataset.state = now.state;
    setText(status, statusText(now));
    setText(action, ready && waiting ? "Opening…" : verb);
    action.ariaLabel = `${action.textContent} ${title}`;
    action.ariaBusy = String(waiting);
    action.classList.toggle("primary", ready);
    action.hidden = !(canWrite || (ready && now.open_as));
    progress.hidden = now.state !== "running";
    bar.value = now.done;
    setText(step, capitalised(now.step));
    setText(share, `${Math.floor(100 * now.done)}%`);
    setText(failure, refusal || now.failure);
    setText(folder, now.folder ?? "");
  }

  return { element, show };
}

/** @param {DownloadView} download */
function statusText({ state, to_fetch: toFetch }) {
  return {
    absent: "",
    partial: `${toFetch} to go`,
    running: "Downloading",
    failed: "Failed",
    ready: "Downloaded",
  }[state];
}

/**
 * Set an element's text only if it differs. The same text written again would lose the user's
 * selection, and be read aloud again.
 * @param {HTMLElement} element
 * @param {string} text
 */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// A browser would leave this page to show a file that is dropped on it.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", async (event) => {
  event.preventDefault();
  const file = event.dataTransfer?.files[0];
  if (!file) return;
  const type = await typeOf(file).catch(() => /** @type {const} */ ("dataset")); // as for a folder
  const advice = `Open the dataset that ${file.name} is for, and drop it there.`;
  fill(dropped, refusalOf(file, type) ?? advice);
  document.querySelector("main h1")?.after(dropped);
  dropped.scrollIntoView({ block: "nearest" });
});

document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
