// The ways into a review, from wherever the user is.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { state } from "anchorscope/core/context.js";
import { viewLink } from "anchorscope/core/controls.js";
import { count, counted } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { cleared } from "anchorscope/core/state.js";
import { canReview } from "anchorscope/saved/store.js";

/** The URL's changes that review the present filter. */
export const REVIEWING = { page: "review", decisions: null, at: null };

/**
 * The URL's changes that review one kind of label issue, or `any`, in the whole dataset.
 * @param {string} kind
 */
export function reviewingIssues(kind) {
  const others = cleared([...FILTER_KEYS, "sort", "caption", "kind", "from"]);
  return { ...others, ...REVIEWING, label_issue: kind };
}

/** The grid's button, and its key. */
export function reviewButton() {
  if (!canReview) return null;
  shortcut("Browse", ["R"], "Review these, one by one", () => state.go(REVIEWING));
  const title = "Go through these one by one, with a key for each answer (Shift R)";
  return viewLink(REVIEWING, { class: "button", title }, "Review");
}

/**
 * Links to the proposals that wait, and to what was rejected, if there are any.
 * @param {number} proposed
 * @param {number} rejected
 */
export function decisionLinks(proposed, rejected) {
  /** @type {(which: string, text: string) => HTMLElement} */
  const link = (which, text) =>
    viewLink({ ...REVIEWING, decisions: which }, { class: "action", "data-key": which }, text);
  return [
    proposed > 0 && link("proposed", counted(proposed, "proposal")),
    rejected > 0 && link("rejected", `${count(rejected)} rejected`),
  ];
}
