// The server's counts as words, links, bars and heatmap cells. Each link opens what it counts.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { placed } from "anchorscope/charts/columns.js";
import { heatKey, heatLook } from "anchorscope/charts/heat.js";
import { gridMark } from "anchorscope/charts/marks.js";
import { setup, state } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";
import { compact, count, counted } from "anchorscope/core/format.js";

/** @import { Counted, Mark } from "anchorscope/api.js" */
/** @import { Tick } from "anchorscope/charts/columns.js" */
/** @import { Attributes, Child } from "anchorscope/core/dom.js" */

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

/**
 * A coloured link, or an empty cell for a count of none.
 * @param {Mark} mark
 * @param {string} name
 * @param {number} heat From 0 to 1.
 * @param {Child} text
 */
export function heatCell(mark, name, heat, text = null) {
  if (!mark.count) return h("span", { class: "heat-cell" });
  return link(mark, name, heatLook(heat), text);
}

/**
 * A grid with its axes and its legend.
 * @param {Mark[][]} cells From the top row down.
 * @param {(row: number, column: number) => string} nameOf
 * @param {Tick[]} across
 * @param {Tick[]} up
 * @param {boolean} sparse Leave empty cells blank, so that a single outlier shows.
 */
export function heatGrid(cells, nameOf, across, up, sparse) {
  const most = Math.max(1, ...cells.flat().map((mark) => mark.count));
  const drawn = cells.flatMap((marks, row) =>
    marks.map((mark, column) => heatCell(mark, nameOf(row, column), mark.count / most)),
  );
  const axes = [...placed("under", across), ...placed("beside", up)];
  const title = cells[0][0].mode === "objects" ? "Objects in a cell" : "Images in a cell";
  const look = sparse ? { class: "heat sparse" } : { class: "heat", "--heat": setup.heat_stops[0] };
  return [
    h("div", { ...look, "--columns": cells[0].length }, drawn, axes),
    heatKey(title, ["0", compact(most)], sparse),
  ];
}
