// Columns side by side, with their axes.

import { h } from "anchorscope/core/dom.js";
import { compact } from "anchorscope/core/format.js";

/** @typedef {[at: number, text: string]} Tick From 0 at the left or the bottom, to 1. */

/**
 * @param {"under" | "beside" | "gridline" | "rule"} kind
 * @param {Tick[]} ticks
 */
export function placed(kind, ticks) {
  return ticks.map(([at, text]) => h("span", { class: kind, "--at": at }, text));
}

/**
 * @param {number[]} counts
 * @param {(place: number, length: number) => HTMLElement} draw A column, of a length from 0 to 1.
 * @param {object} axes
 * @param {Tick[]} axes.ticks
 * @param {Tick[]} [axes.rules] Lines across the columns.
 * @param {boolean} [axes.logarithmic]
 */
export function columns(counts, draw, { ticks, rules = [], logarithmic = false }) {
  const most = counts.reduce((a, b) => Math.max(a, b), 1);
  const { lines, lengthOf } = logarithmic ? byTens(most) : evenly(most);
  return h(
    "div",
    { class: "columns" },
    placed(
      "gridline",
      lines.map((line) => [lengthOf(line), compact(line)]),
    ),
    counts.map((count, place) => draw(place, lengthOf(count))),
    placed("rule", rules),
    placed("under", ticks),
  );
}

/** @typedef {(most: number) => {lines: number[], lengthOf: (count: number) => number}} Scale */

/** @type {Scale} */
function evenly(most) {
  const top = roundAbove(most);
  return { lines: [0, top / 2, top], lengthOf: (count) => count / top };
}

/** @type {Scale} It starts at a half, so that a count of 1 shows. */
function byTens(most) {
  const lines = Array.from({ length: Math.floor(Math.log10(most)) + 1 }, (_, k) => 10 ** k);
  return { lines, lengthOf: (count) => Math.log(2 * count) / Math.log(2 * most) };
}

/** @param {number} value An even round number that is no less. */
function roundAbove(value) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(value, 10)));
  const steps = value > 10 ? [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10] : [0.2, 0.4, 0.6, 1];
  return steps.map((step) => Math.round(step * unit)).find((top) => top >= value) ?? value;
}
