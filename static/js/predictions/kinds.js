// The kinds of outcome. An exported file needs these before `core/context.js` is ready.

/** @import { Predicted } from "anchorscope/api.js" */

/**
 * The kinds of false positive, with what each means.
 * @type {Record<string, string>}
 */
export const FALSE_KINDS = {
  "wrong-class": "Fits an object of another category",
  "poor-fit": "Overlaps an object of its category, but too little",
  duplicate: "Fits an object that a higher score has found",
  background: "On no object of its category, and fits no other",
};

/** @type {Record<string, string>} */
export const MEANINGS = {
  "true-positive": "An object, and the prediction that found it",
  missed: "An object that no prediction found",
  "false-positive": "A prediction that found no object",
  ...FALSE_KINDS,
};

/**
 * The outcomes beside a baseline, each with the one that it is a part of, and its meaning.
 * @type {Record<string, [string, string]>}
 */
export const CHANGES = {
  fixed: ["true-positive", "An object that this run finds, and the baseline misses"],
  broken: ["missed", "An object that this run misses, and the baseline finds"],
  "new-false-positive": ["false-positive", "A false positive that the baseline does not make"],
};

/** @param {string} outcome */
export function outcomeName(outcome) {
  return outcome.replaceAll("-", " ");
}

/**
 * The outcome itself, or the one that it is a kind or a part of.
 * @param {string} outcome
 */
export function familyOf(outcome) {
  return outcome in FALSE_KINDS ? "false-positive" : (CHANGES[outcome]?.[0] ?? outcome);
}

/**
 * How an object has changed from the baseline, if it has.
 * @param {Predicted} predicted
 * @param {string | null} id
 */
export function changeOf(predicted, id) {
  const { baseline } = predicted;
  if (!baseline || id === null || misses(predicted, id) === misses(baseline, id)) return null;
  return misses(predicted, id) ? "broken" : "fixed";
}

/** @type {WeakMap<Predicted, Set<string>>} */
const missedBy = new WeakMap();

/**
 * Whether no prediction finds an object.
 * @param {Predicted} predicted
 * @param {string} id
 */
export function misses(predicted, id) {
  const missed = missedBy.get(predicted) ?? new Set(predicted.missed);
  missedBy.set(predicted, missed);
  return missed.has(id);
}
