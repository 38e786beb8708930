// The server's counts as cells of a heatmap.

import { placed } from "anchorscope/charts/columns.js";
import { heatKey, heatLook } from "anchorscope/charts/heat.js";
import { setup } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";
import { compact } from "anchorscope/core/format.js";
import { link } from "anchorscope/stats/links.js";

/** @import { Tick } from "anchorscope/charts/columns.js" */
/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Mark } from "anchorscope/api.js" */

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
