// Saved work on the server, and its changes, whoever makes them.

import {
  access,
  dataset,
  edits,
  hasServer,
  root,
  savedRevision,
  source,
} from "anchorscope/core/context.js";
import { toast } from "anchorscope/core/dialogs.js";
import { upload } from "anchorscope/core/http.js";
import { oneAtATime } from "anchorscope/core/timing.js";

/** @import { CategoryView, Deletion, ImportResult, Listing, ViewEntry } from "anchorscope/api.js" */

export const isLoopback = /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
/** Whether this page may save anything. */
export const canWrite = hasServer && access.can_write;
/** Whether it may flag, reply and review. */
export const canReview = hasServer && access.can_review;
const POLL_MS = 2000;
const RETRY_MS = 10_000;
const events = new EventTarget();
/** @type {Promise<Listing> | null} */
let listed = null;
let revision = savedRevision;

/**
 * Call back after each change to saved work: this page's, another visitor's or a command's.
 * @param {() => void} callback
 */
export function onSavedChange(callback) {
  events.addEventListener("change", callback);
}

/**
 * Call back after each edit, undo and redo, whoever makes it, before those of `onSavedChange`.
 * `dataset` and `edits` are then up to date.
 * @param {(before: CategoryView[]) => void} callback It gets the categories as they were.
 */
export function onEditsChange(callback) {
  events.addEventListener("edits", (event) => callback(/** @type {CustomEvent} */ (event).detail));
}

/** Forget the listing, and have all that shows it ask again. */
export function refreshSaved() {
  listed = null;
  events.dispatchEvent(new Event("change"));
}

/** Refresh if anything has been saved since the last time. */
const catchUp = oneAtATime(async () => {
  const latest = await source.call("GET", "revision");
  if (latest === revision) return;
  const status = await source.call("GET", "edits/status");
  if (edits && status.revision !== edits.revision) {
    const [edited, before] = [await source.dataset(), dataset.categories];
    Object.assign(dataset, edited);
    Object.assign(edits, status);
    events.dispatchEvent(new CustomEvent("edits", { detail: before }));
  }
  revision = latest;
  refreshSaved();
});

/**
 * Refresh at once if an answer has a category that another visitor has only just made.
 * @param {{category: number | null}[]} things
 */
export async function catchUpWith(things) {
  if (things.some(({ category }) => (category ?? -1) >= dataset.categories.length)) await catchUp();
}

/**
 * Refresh whenever anything is saved. It asks every few seconds while the page is in view: a stream
 * would stall in a proxy, and take one of the six connections that all tabs share.
 */
export async function watchSaved() {
  let delay = POLL_MS;
  while (hasServer) {
    const waiting = new AbortController();
    await new Promise((resolve) => {
      if (!document.hidden) setTimeout(resolve, delay);
      document.addEventListener("visibilitychange", resolve, { signal: waiting.signal });
    });
    waiting.abort();
    if (document.hidden) continue;
    delay = await catchUp().then(
      () => POLL_MS,
      () => RETRY_MS,
    );
  }
}

/**
 * The views, labels, orphans and deletions. One answer is shared until the next refresh.
 * @returns {Promise<Listing>}
 */
export function savedListing() {
  listed ??= source.call("GET", "saved");
  return listed;
}

/**
 * Send a change to the server, and refresh.
 * @param {string} method
 * @param {string} path Under the dataset's own.
 * @param {URLSearchParams | Record<string, string>} [params]
 * @param {object} [body]
 */
export async function changeSaved(method, path, params, body) {
  const result = await source.call(method, path, { params: new URLSearchParams(params), body });
  await catchUp().catch(refreshSaved);
  return result;
}

/**
 * If the attempt fails, say why in a toast.
 * @param {Promise<unknown>} attempt
 */
export function toastFailure(attempt) {
  return attempt.catch((error) => toast(error.message));
}

/**
 * Restore what a deletion removed.
 * @param {Deletion} deletion
 */
export function undoDeletion({ id }) {
  return toastFailure(changeSaved("POST", `deletions/${id}/undo`));
}

/**
 * Delete, and offer to undo it.
 * @param {string} path
 * @param {URLSearchParams | Record<string, string>} [params]
 */
export function deleteSaved(path, params) {
  /** @param {Deletion} deletion */
  const offer = (deletion) =>
    toast(`Deleted ${deletion.what}.`, "Undo", () => undoDeletion(deletion));
  return toastFailure(changeSaved("DELETE", path, params).then(offer));
}

/**
 * Add the views and flags of an exported JSON file.
 * @param {File} file
 * @param {"if its own" | "here" | "as named"} where To this dataset, or to those that it names.
 * @returns {Promise<ImportResult>}
 */
export async function importSaved(file, where) {
  const here = source.address(
    "saved.json",
    new URLSearchParams({ only_own: String(where !== "here") }),
  );
  const result = await upload(where === "as named" ? `${root}/api/saved` : here, file);
  await catchUp().catch(refreshSaved);
  return result;
}

/**
 * The address to give to others. Where a token is needed, it has by default the one that only reads.
 * @param {string} address On this server.
 */
export function sharedLink(address, given = access.share_token) {
  const token = given && `${address.includes("?") ? "&" : "?"}token=${given}`;
  return ((isLoopback && access.share_origin) || location.origin) + address + (token ?? "");
}

/** @param {ViewEntry} view */
export const shortAddress = ({ id }) => `${root}/v/${id}`;
