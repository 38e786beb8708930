// What can become of a prediction or an object, in words and in colour.

import { dataset, setup } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";

/** @import { Predicted, Prediction } from "anchorscope/api.js" */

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

/** @param {string} outcome */
export function outcomeColour(outcome) {
  return setup.outcome_colours[familyOf(outcome)];
}

/**
 * A small box for a legend, drawn as the outcome is on images.
 * @param {string} outcome
 */
export function outcomeKey(outcome) {
  return h("span", { class: `outcome-key ${familyOf(outcome)}` });
}

/**
 * How an object has changed from the baseline, if it has.
 * @param {Predicted} predicted
 * @param {string | null} id
 */
export function changeOf({ missed, baseline }, id) {
  if (!baseline || id === null || missed.includes(id) === baseline.missed.includes(id)) return null;
  return missed.includes(id) ? "broken" : "fixed";
}

/**
 * A prediction's outcome, with its change from the baseline.
 * @param {Predicted} predicted
 * @param {Prediction} prediction
 */
export function outcomeInWords(predicted, { outcome, object_id: id, is_new: isNew }) {
  const isFixed = outcome === "true-positive" && changeOf(predicted, id) === "fixed";
  return isFixed ? "fixed" : `${isNew ? "new: " : ""}${outcomeName(outcome)}`;
}

/** @param {Prediction} prediction */
export function predictionName({ category, score }) {
  return `${dataset.categories[category].name} ${score.toFixed(2)}`;
}
