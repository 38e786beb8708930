// The server's counts as links and bars, which lead to what they count.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { gridMark } from "anchorscope/charts/marks.js";
import { state } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";
import { compact, counted } from "anchorscope/core/format.js";

/** @import { Attributes, Child } from "anchorscope/core/dom.js" */
/** @import { Counted, Mark } from "anchorscope/api.js" */

export function isFiltered() {
  return state.pick(FILTER_KEYS).size > 0;
}

/**
 * A mark's count with its noun.
 * @param {Mark} mark
 */
export function inWords({ count, mode }) {
  return counted(count, mode === "objects" ? "object" : "image");
}

/**
 * A category's or a split's objects, or its images where the dataset has no objects.
 * @param {Counted} entry
 */
export function mainMark({ objects, images }) {
  return objects ?? images;
}

/**
 * A link to what a mark counts, unless that is nothing.
 * @param {Mark} mark
 * @param {string} name
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function link(mark, name, attributes, ...children) {
  if (!mark.filter) return h("span", attributes, ...children);
  const changes = { ...mark.filter, mode: mark.mode === "objects" ? "objects" : null };
  const label = `${name}: ${inWords(mark)}`;
  // A row's name, bar and figure may lead to the same place, and each must get the focus back.
  const key = `${attributes.class ?? ""} ${label}`;
  return gridMark(changes, label, { "data-key": key, ...attributes }, ...children);
}

/**
 * A mark's count as a link.
 * @param {Mark} mark
 * @param {string} name
 */
export function figure(mark, name) {
  return link(mark, name, { class: "figure" }, compact(mark.count));
}

/**
 * A bar, or a column of a histogram.
 * @param {Mark} mark
 * @param {string} name
 * @param {number} length From 0 to 1.
 */
export function bar(mark, name, length) {
  const filled = mark.count > 0 && link(mark, name, { class: "fill", "--part": 1 });
  return h("div", { class: "stacked", "--length": length }, filled);
}
