// What can become of a prediction or an object, in words and in colour.

import { dataset, setup } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";

/** @import { Prediction } from "anchorscope/api.js" */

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

/** @param {string} outcome */
export function outcomeName(outcome) {
  return outcome.replace("-", " ");
}

/**
 * The outcome itself, or `false-positive` for one of its kinds.
 * @param {string} outcome
 */
export function familyOf(outcome) {
  return outcome in FALSE_KINDS ? "false-positive" : outcome;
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

/** @param {Prediction} prediction */
export function predictionName({ category, score }) {
  return `${dataset.categories[category].name} ${score.toFixed(2)}`;
}
