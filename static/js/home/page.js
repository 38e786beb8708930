// The home page's list of datasets to get. The server runs each download; this only watches.

import { byId, fill, h } from "anchorscope/core/dom.js";
import { refusalOf, typeOf } from "anchorscope/core/file-types.js";
import { messageOf, request } from "anchorscope/core/http.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { offer } from "anchorscope/home/offer.js";

/** @import { Download } from "anchorscope/home/offer.js" */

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
 * @returns {Promise<Download>}
 */
async function change(method, path) {
  try {
    return await call(method, path);
  } finally {
    changesMade += 1;
    refresh();
  }
}

/** @param {Download} download */
function show(download) {
  const known = offers.get(download.name);
  const entry = known ?? offer(download, { root, canWrite, change });
  if (!known) list.append(entry.element);
  offers.set(download.name, entry);
  entry.show(download);
}

const refresh = oneAtATime(async () => {
  clearTimeout(timer);
  const before = changesMade;
  /** @type {Download[]} */
  let downloads = [];
  try {
    downloads = await call("GET", "");
    // A list that was asked for before a change would undo it on the screen.
    if (before === changesMade) downloads.forEach(show);
    trouble.hidden = true;
  } catch (error) {
    if (trouble.hidden) fill(trouble, messageOf(error));
    trouble.hidden = false;
  }
  list.ariaBusy = "false";
  const busy = downloads.some(({ state }) => state === "running");
  if (!document.hidden) timer = setTimeout(refresh, busy ? BUSY_MS : IDLE_MS);
});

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
