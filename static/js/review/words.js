// What a card asks, and what each answer to it will do.

import { hasObjects } from "anchorscope/core/context.js";
import { canWrite } from "anchorscope/saved/store.js";

/** @import { Question } from "anchorscope/api.js" */
/** @import { Choice } from "anchorscope/review/queue.js" */
/** @typedef {{choice: Choice, key: string, name: string, does: string}} Option */

/** @param {Question} question */
export function questionText({ kind, label, suggested }) {
  return {
    "wrong-class": label ? `Is this “${suggested}”, not “${label}”?` : `Is this “${suggested}”?`,
    "missing-label": `Is a label “${suggested}” missing here?`,
    "bad-box": "Does the dashed box fit better?",
    "spurious-label": `Should the label “${label}” go?`,
    plain: label ? `Is the label “${label}” right?` : "Keep this image?",
  }[kind];
}

/**
 * The answers that fit a question. A key never changes its meaning: R always leaves things be.
 * @param {Question} question
 * @returns {Option[]}
 */
export function optionsFor({ kind, label, suggested, object }) {
  const isMissing = kind === "missing-label";
  const remove = object ? "Remove the label" : "Remove the image";
  const [accepts, keeps] = {
    "wrong-class": [`Relabel as ${suggested}`, `Keep ${label ?? "it unlabelled"}`],
    "missing-label": [`Add the box as ${suggested}`, "Add nothing"],
    "bad-box": ["Take the dashed box", "Keep the solid box"],
    "spurious-label": [remove, `Keep ${label}`],
    plain: [null, label ? `Keep ${label}` : "Keep the image"],
  }[kind];
  const hasClass = object || isMissing || !hasObjects;
  /** @type {[Choice, string, string, string | false | null][]} */
  const all = [
    ["accept", "a", canWrite ? "Accept" : "Propose", accepts],
    ["reject", accepts ? "r" : "k", accepts ? "Reject" : "Keep", keeps],
    ["relabel", "c", "Other class", hasClass && (isMissing ? "Add the box as…" : "Relabel as…")],
    ["skip", "s", "Skip", "Decide later"],
    ["remove", "x", "Remove", !isMissing && accepts !== remove && remove],
  ];
  return all.flatMap(([choice, key, name, does]) => (does ? { choice, key, name, does } : []));
}
