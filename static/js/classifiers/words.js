// A classifier's fields and figures in words.

import { dataset } from "anchorscope/core/context.js";

/** @import { AccuracyChange } from "anchorscope/api.js" */

/** @type {Record<string, string>} The titles of a run's fields. */
export const RUN_FIELDS = {
  wrong: "Right or wrong",
  predicted: "Predicted class",
  confidence: "Confidence",
  label_probability: "Probability of the label",
  label_rank: "Rank of the label",
  outcome: "Fixed or broken",
};

/** Those of them that the run which is shown can be sorted by. */
export const OWN_FIELDS = Object.fromEntries(
  (dataset.classifier?.fields ?? []).flatMap((name) =>
    name === "outcome" ? [] : [[name, RUN_FIELDS[name]]],
  ),
);

/** @param {number | null} category Null for a class that the dataset lacks. */
export function className(category) {
  return category === null ? "another class" : dataset.categories[category].name;
}

/**
 * A share as a percentage. Only all is 100%.
 * @param {number | null} value
 */
export function share(value, decimals = 1) {
  if (value === null) return "–";
  const most = 100 - 10 ** -decimals;
  if (value < 1 && 100 * value > most) return `>${most.toFixed(decimals)}%`;
  return value === 1 ? "100%" : `${(100 * value).toFixed(decimals)}%`;
}

/**
 * A difference of shares, in percentage points.
 * @param {number} value
 */
export function points(value, decimals = 1) {
  const text = Math.abs(100 * value).toFixed(decimals);
  return Number(text) ? (value < 0 ? "−" : "+") + text : text;
}

/**
 * Which way a change goes, if its interval leaves no doubt.
 * @param {AccuracyChange} change
 */
export function direction({ interval: [low, high] }) {
  if (low > 0) return "gained";
  return high < 0 ? "lost" : null;
}
