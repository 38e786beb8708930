// The images' widths and heights.

import { barTable } from "anchorscope/charts/bars.js";
import { chart } from "anchorscope/charts/marks.js";
import { hint } from "anchorscope/core/controls.js";
import { counted, percent, range, size } from "anchorscope/core/format.js";
import { heatGrid } from "anchorscope/stats/heat-grid.js";
import { bar, figure, link } from "anchorscope/stats/links.js";

/** @import { Tick } from "anchorscope/charts/columns.js" */
/** @import { Grid, StatsView } from "anchorscope/api.js" */

/**
 * The commonest sizes, under a heatmap of all of them if they are many.
 * @param {StatsView} stats
 */
export function imageSizeChart({ images: all, image_sizes: sizes }) {
  const { distinct, commonest, spread } = sizes;
  const bars = barTable(
    ["share", "images"],
    commonest.map(({ width, height, images }) => {
      const name = size(width, height);
      return [
        link(images, name, { class: "label" }, name),
        bar(images, name, images.count / commonest[0].images.count),
        percent(images.count, all.count),
        figure(images, name),
      ];
    }),
  );
  return chart(
    "Image sizes",
    hint(counted(distinct, "size"), spread && " · width (x) and height (y), in pixels"),
    spread && spreadGrid(spread),
    bars,
  );
}

/** @param {Grid} grid */
function spreadGrid({ columns, rows, cells }) {
  /** @type {(ranges: string[]) => Tick[]} */
  const ticks = (ranges) =>
    ranges.flatMap((text, k) => (k % 2 ? [] : [[k / ranges.length, text.split("..")[0]]]));
  const downwards = rows.toReversed();
  return heatGrid(
    cells.toReversed(),
    (row, column) => `${range(columns[column])} wide, ${range(downwards[row])} high`,
    ticks(columns),
    ticks(rows),
    true,
  );
}
