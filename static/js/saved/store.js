// Saved views and flags on the server. `app/sharing/saved/listing.py` defines the JSON.

import { access, hasServer, root, source } from "anchorscope/core/context.js";
import { toast } from "anchorscope/core/dialogs.js";
import { request } from "anchorscope/core/http.js";

/** @typedef {{id: string, name: string, note: string, view: string, created: string}} SavedView */
/** @typedef {{key: number, item: string, object: string | null, label: string, note: string, image: string}} Flag */
/** @typedef {{id: string, what: string, time: string}} Deletion */
/** @typedef {{label: string, items: number, objects: number}} LabelCount */
/** @typedef {{views: SavedView[], labels: LabelCount[], orphans: Flag[], orphan_count: number, deletions: Deletion[]}} Listing */

export const isLoopback = /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);
export const NOT_BLANK = ".*\\S.*";
const events = new EventTarget();
/** @type {Promise<Listing> | null} */
let listed = null;

/** @param {() => void} callback Called after each change, and when others' changes are looked for. */
export function onSavedChange(callback) {
  events.addEventListener("change", callback);
}

export function refreshSaved() {
  listed = null;
  events.dispatchEvent(new Event("change"));
}

/** @returns {Promise<Listing>} */
export function listing() {
  listed ??= source.call("GET", "saved");
  return listed;
}

/**
 * @param {string} method
 * @param {string} path Under the dataset's own.
 * @param {URLSearchParams | Record<string, string>} [params]
 * @param {object} [body]
 */
export async function change(method, path, params, body) {
  const result = await source.call(method, path, new URLSearchParams(params), body);
  refreshSaved();
  return result;
}

/** @param {Promise<unknown>} attempt If it fails, the user is told why. */
export function orTell(attempt) {
  return attempt.catch((error) => toast(error.message));
}

/** @param {Deletion} deletion */
export function undo({ id }) {
  return orTell(change("POST", `deletions/${id}/undo`));
}

/**
 * Delete, and offer to undo it.
 * @param {string} path
 * @param {URLSearchParams | Record<string, string>} [params]
 */
export function remove(path, params) {
  /** @param {Deletion} deletion */
  const offer = (deletion) => toast(`Deleted ${deletion.what}.`, "Undo", () => undo(deletion));
  return orTell(change("DELETE", path, params).then(offer));
}

/**
 * @param {File} file
 * @returns {Promise<{summary: string, problems: string[]}>}
 */
export async function importSaved(file) {
  const url = `${root}/api/saved?${new URLSearchParams({ file_name: file.name })}`;
  const result = await (await request(url, { method: "POST", body: file })).json();
  refreshSaved();
  return result;
}

/**
 * The address to give to others. Where a token is needed, it has the one that only reads.
 * @param {string} address On this server.
 */
export function sharedLink(address) {
  const token =
    access.share_token && `${address.includes("?") ? "&" : "?"}token=${access.share_token}`;
  return ((isLoopback && access.share_origin) || location.origin) + address + (token ?? "");
}

/** @param {SavedView} view */
export const shortAddress = ({ id }) => `${root}/v/${id}`;

export const canWrite = hasServer && access.can_write;
