// Phrases that several of the Stats page's charts use.

import { count } from "anchorscope/core/format.js";

/** @param {number} number */
export function categoryCount(number) {
  return `${count(number)} ${number === 1 ? "category" : "categories"}`;
}

/**
 * A ratio such as 1.05×, 3.2× or 1,200×.
 * @param {number} ratio
 */
export function times(ratio) {
  if (ratio >= 10) return `${count(Math.round(ratio))}×`;
  return `${ratio.toFixed(ratio < 1.1 ? 2 : 1)}×`;
}
