// One dataset to get. Its parts stay in place as its state changes, so the focus does too.

import { h } from "anchorscope/core/dom.js";
import { capitalised } from "anchorscope/core/format.js";
import { messageOf } from "anchorscope/core/http.js";

/**
 * @typedef {object} Download
 * @property {string} name
 * @property {string} title
 * @property {string} about
 * @property {string} makers
 * @property {string} terms
 * @property {string} website
 * @property {string} size
 * @property {string} to_fetch
 * @property {"absent" | "partial" | "running" | "failed" | "ready"} state
 * @property {string | null} folder
 * @property {string} step
 * @property {number} done From 0 to 1.
 * @property {string} failure
 * @property {string | null} open_as
 */

/**
 * @typedef {object} Server
 * @property {string} root
 * @property {boolean} canWrite
 * @property {(method: string, path: string) => Promise<Download>} change
 */

/** @type {Record<Download["state"], {verb: string, method: string, ending: string}>} */
const ACTIONS = {
  absent: { verb: "Get", method: "POST", ending: "" },
  partial: { verb: "Resume", method: "POST", ending: "" },
  running: { verb: "Cancel", method: "DELETE", ending: "" },
  failed: { verb: "Try again", method: "POST", ending: "" },
  ready: { verb: "Open", method: "POST", ending: "/open" },
};

/**
 * A download's entry in the list. `show` gives it the download's latest state.
 * @param {Download} download
 * @param {Server} server
 */
export function offer(download, { root, canWrite, change }) {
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

  /** @param {Download} latest */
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

/** @param {Download} download */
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
