// What can become of a prediction or an object, in words and in colour.

import { dataset, hasNoLabels, setup } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";
import { changeOf, familyOf, outcomeName } from "anchorscope/predictions/kinds.js";

/** @import { Predicted, Prediction, Shape } from "anchorscope/api.js" */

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
 * A prediction's outcome, with its change from the baseline.
 * @param {Predicted} predicted
 * @param {Prediction} prediction
 */
export function outcomeInWords(predicted, { outcome, object_id: id, is_new: isNew }) {
  if (hasNoLabels) return "";
  const isFixed = outcome === "true-positive" && changeOf(predicted, id) === "fixed";
  return isFixed ? "fixed" : `${isNew ? "new: " : ""}${outcomeName(outcome)}`;
}

/**
 * Without labels no prediction is wrong, so it has its category's colour.
 * @param {Shape | Prediction} thing
 * @param {string} outcome
 */
export function colourOnImage(thing, outcome) {
  const isOwn = hasNoLabels && "score" in thing && outcome !== "baseline";
  return isOwn ? dataset.categories[thing.category].colour : outcomeColour(outcome);
}

/** @param {Prediction} prediction */
export function predictionName({ category, score }) {
  return `${dataset.categories[category].name} ${score.toFixed(2)}`;
}
