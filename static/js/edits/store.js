// Making an edit, and undoing those that this page has made.

import { edits, source } from "anchorscope/core/context.js";
import { toast } from "anchorscope/core/dialogs.js";
import { messageOf } from "anchorscope/core/http.js";
import { changeSaved, toastFailure } from "anchorscope/saved/store.js";

/** @import { EditAnswer } from "anchorscope/api.js" */
/**
 * As in `app/edits/requests.py`.
 * @typedef {object} EditRequest
 * @property {"relabel" | "remove" | "clip" | "move" | "box" | "add" | "accept" | "rename" | "merge" | "fix"} action
 * @property {string[]} [items]
 * @property {string[]} [objects]
 * @property {number[]} [predictions]
 * @property {boolean} [filter]
 * @property {"images" | "objects"} [mode]
 * @property {string} [category]
 * @property {string} [to]
 * @property {number[]} [box]
 * @property {number[]} [corners]
 */
/** @typedef {{id: string, summary: string}} Made */

/** False for readers and reviewers, in an exported file, and while the original is shown. */
export const canEdit = Boolean(edits?.can_edit && !edits.original);
/** @type {{undo: Made[], redo: Made[]}} The keys never take back another visitor's edit. */
const stacks = { undo: [], redo: [] };
/** @type {Promise<unknown>} An undo waits for this, or it would take the edit before. */
let posted = Promise.resolve();

/**
 * Make an edit, have every screen follow it, and offer to undo it. A failure is shown in a toast.
 * @param {EditRequest} request
 * @param {object} [options]
 * @param {URLSearchParams} [options.query] The filter, if the request is for one.
 * @param {boolean} [options.quiet] Whether to leave out the toast of an edit that succeeds.
 * @param {boolean} [options.wasPreviewed] Whether the user has read its notes already.
 * @returns {Promise<EditAnswer | null>} Null if it failed. Its `id` is null if it changed nothing.
 */
export async function postEdit(request, { query, quiet = false, wasPreviewed = false } = {}) {
  try {
    const posting = changeSaved("POST", "edits", query, request);
    posted = posting.catch(() => {});
    /** @type {EditAnswer} */
    const answer = await posting;
    const { id, summary } = answer;
    const notes = wasPreviewed ? [] : answer.notes;
    if (id) Object.assign(stacks, { undo: [...stacks.undo, { id, summary }], redo: [] });
    if (quiet) return answer;
    if (id) toast([`${inThePast(summary)}.`, ...notes].join(" "), "Undo", () => step("undo", id));
    else toast("That changes nothing.");
    return answer;
  } catch (error) {
    toast(messageOf(error));
    return null;
  }
}

/**
 * What an edit would do.
 * @param {EditRequest} request
 * @param {URLSearchParams} [query]
 * @param {AbortSignal} [signal]
 * @returns {Promise<EditAnswer>}
 */
export function dryRun(request, query, signal) {
  const params = new URLSearchParams([...(query ?? []), ["dry_run", "1"]]);
  return source.call("POST", "edits", { params, body: request, signal });
}

/**
 * Undo or redo one of this page's edits: by default, the last.
 * @param {"undo" | "redo"} way
 * @param {string} [id]
 */
export async function step(way, id) {
  await posted;
  const edit = stacks[way].findLast((each) => !id || each.id === id);
  if (!edit) return toast(`This page has no edit to ${way}. Changes lists all edits.`);
  const back = way === "undo" ? "redo" : "undo";
  stacks[way] = stacks[way].filter((each) => each !== edit);
  const done = () => {
    stacks[back].push(edit);
    const [said, action] = way === "undo" ? ["Undone", "Redo"] : ["Redone", "Undo"];
    toast(`${said}: ${edit.summary}.`, action, () => step(back, edit.id));
  };
  /** @param {unknown} error */
  const failed = (error) => {
    stacks[way].push(edit); // or the next try would take an earlier one
    throw error;
  };
  await toastFailure(changeSaved("POST", `edits/${way}`, { id: edit.id }).then(done, failed));
}

/** @param {string} summary Such as "Clip 2 boxes and remove 1 object". */
function inThePast(summary) {
  const verbs = /(?<=^|, | and )(relabel|clip|remove|move|change|rename|merge|add|accept)(?= )/gi;
  const done = summary.replace(verbs, (verb) =>
    /[lp]$/.test(verb) ? `${verb}${verb.at(-1)}ed` : `${verb.replace(/e$/, "")}ed`,
  );
  return done.split(" ")[0] === summary.split(" ")[0] ? `Done: ${summary}` : done;
}
