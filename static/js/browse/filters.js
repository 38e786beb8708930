// Reading the filter from the URL, where a list may be repeated keys or one value with commas.

import { dataset, gridMode, state } from "anchorscope/core/context.js";
import { cleared, toggled } from "anchorscope/core/state.js";
import { familyOf } from "anchorscope/predictions/outcomes.js";

/** @import { Selection } from "anchorscope/core/types.js" */

const names = new Set([
  ...dataset.splits,
  ...dataset.categories.flatMap(({ name, supercategory }) => [name, supercategory]),
]);

export const MATCHING_KEYS = ["score", "iou", "overlap"];
const SETTINGS = ["sort", "seed", ...MATCHING_KEYS];
export const FILTER_KEYS = state.queryKeys.filter((key) => !SETTINGS.includes(key));

/** @param {string} key */
export function filterValues(key) {
  const whole = (/** @type {string} */ value) =>
    ["search", "flag", "among"].includes(key) || names.has(value);
  return state
    .all(key)
    .flatMap((value) => (whole(value) ? value : value.split(",").map((x) => x.trim())));
}

/**
 * @param {string} key
 * @param {string} value
 */
export function toggleFilter(key, value) {
  state.filter({ [key]: toggled(filterValues(key), value) });
}

export function asksOnlyFalsePositives() {
  const outcomes = filterValues("outcome").map(familyOf);
  return outcomes.length
    ? outcomes.every((each) => each === "false-positive")
    : state.get("truth") !== null;
}

/** Whether the grid's tiles are objects: not images, nor false positives. */
export function cropsObjects() {
  return gridMode() === "objects" && !asksOnlyFalsePositives();
}

/** @param {Selection} selection */
export function tileCount({ items, objects, false_positives: wrong = 0 }) {
  if (gridMode() === "images") return items;
  return cropsObjects() ? objects : wrong;
}

export function clearFilters() {
  state.filter(cleared(FILTER_KEYS));
}
