// The charts of objects per image, of box sizes and positions, and of image sizes.

import { barTable } from "anchorscope/charts/bars.js";
import { columns } from "anchorscope/charts/columns.js";
import { chart } from "anchorscope/charts/marks.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import {
  compact,
  convertedRange,
  counted,
  countedRange,
  decimal,
  percent,
  range,
  size,
} from "anchorscope/core/format.js";
import { sum } from "anchorscope/core/numbers.js";
import { bar, figure, heatGrid, isFiltered, link } from "anchorscope/stats/marks.js";

/** @import { Boxes, Grid, Histogram, StatsView } from "anchorscope/api.js" */
/** @import { Tick } from "anchorscope/charts/columns.js" */

const SIZE_LIMITS = [32, 96]; // COCO's, as square roots of areas
const ASPECT_TICKS = {
  "8:1": 1 / 8,
  "4:1": 1 / 4,
  "2:1": 1 / 2,
  "1:1": 1,
  "1:2": 2,
  "1:4": 4,
  "1:8": 8,
};

/** @param {string} text A range. */
const startOf = (text) => Number(text.split("..")[0] || 0);

/**
 * @param {Histogram} histogram
 * @param {(range: string) => string} nameOf
 * @param {Tick[]} ticks
 * @param {Tick[]} rules
 */
function plot({ bins, ranges }, nameOf, ticks, rules = []) {
  return columns(
    bins.map((mark) => mark.count),
    (k, length) => bar(bins[k], nameOf(ranges[k]), length),
    { ticks, rules },
  );
}

/**
 * @param {number} objects
 * @param {string} why
 */
function leftOut(objects, why) {
  return objects > 0 && hint(`Not shown: ${counted(objects, "object")} ${why}.`);
}

/**
 * A histogram of images by their number of objects.
 * @param {Boxes} boxes
 */
export function countChart({ per_image: counts }) {
  const { ranges, median } = counts;
  /** @type {Tick[]} */
  const ticks = ranges.map((text, k) => [(k + 0.5) / ranges.length, range(text)]);
  const every = Math.ceil(ranges.length / (ranges[1] === "1" ? 8 : 4));
  return chart(
    "Objects per image",
    median !== null && hint(`median ${decimal(median)}`),
    plot(
      counts,
      (text) => `With ${countedRange(text, "object")}`,
      ticks.filter(
        (_, k) => k === ticks.length - 1 || (k % every === 0 && k + every < ticks.length),
      ),
    ),
    hint(`Images by their count of ${isFiltered() ? "all objects, selected or not" : "objects"}.`),
  );
}

/**
 * A histogram of objects by size, under COCO's three classes.
 * @param {Boxes} boxes
 */
export function sizeChart({ areas, size_classes: classes }) {
  const sides = areas.ranges.map((text) => Math.sqrt(startOf(text)));
  /** @type {Tick[]} */
  const edges = sides.map((side, k) => [k / sides.length, `${Math.round(side)}`]);
  const all = sum(areas.bins.map((mark) => mark.count)) + areas.left_out;
  const limits = SIZE_LIMITS.map((side) => edges[sides.indexOf(side)][0]);
  const starts = [0, ...limits];
  const ends = [...limits, 1];
  const bands = Object.entries(classes).map(([name, mark], k) => {
    const look = { class: "band", "--from": starts[k], "--to": ends[k] };
    return link(mark, `Size ${name}`, look, h("span", {}, name), percent(mark.count, all));
  });
  const drawn = plot(
    areas,
    (text) =>
      `A side of ${convertedRange(text, (area) => decimal(Math.round(Math.sqrt(area))))} px`,
    edges.filter((_, k) => k % 3 === 1),
    limits.map((at) => [at, ""]),
  );
  drawn.append(...bands);
  const { median } = areas;
  return chart(
    "Box size",
    median !== null && median >= 0 && hint(`median ${compact(Math.round(Math.sqrt(median)))} px`),
    drawn,
    hint(
      "Objects by the square root of their area, in pixels, with COCO’s limits for small and large at 32 and 96.",
    ),
    leftOut(areas.left_out, "without an area"),
  );
}

/**
 * A histogram of objects by aspect.
 * @param {Boxes} boxes
 */
export function aspectChart({ aspects }) {
  const { ranges, median } = aspects;
  /** @type {Tick[]} */
  const ticks = Object.entries(ASPECT_TICKS).map(([text, aspect]) => [
    (ranges.findLastIndex((each) => startOf(each) <= aspect) + 0.5) / ranges.length,
    text,
  ]);
  const ratio = median && (median < 1 ? `${decimal(1 / median)}:1` : `1:${decimal(median)}`);
  return chart(
    "Box aspect ratio",
    ratio ? hint(`median ${ratio}`) : null,
    plot(aspects, (text) => `Height ${range(text)} × width`, ticks),
    hint("Objects by width:height. Wide boxes are on the left, and tall ones on the right."),
    leftOut(aspects.left_out, "without a valid box"),
  );
}

/**
 * A heatmap of the boxes' centres.
 * @param {Boxes} boxes
 */
export function centreChart({ centres: { columns: across, rows, cells, left_out: outside } }) {
  const quarters = [0, 0.25, 0.5, 0.75, 1];
  const inPercent = (/** @type {string} */ text) =>
    `${convertedRange(text, (end) => decimal(100 * end))}%`;
  return chart(
    "Box centres",
    hint("Position in the image, from its top left corner"),
    heatGrid(
      cells,
      (row, column) => `${inPercent(across[column])} across, ${inPercent(rows[row])} down`,
      quarters.map((at) => [at, `${100 * at}%`]),
      quarters.map((at) => [1 - at, `${100 * at}%`]),
      false,
    ),
    leftOut(outside, "with no centre inside the image"),
  );
}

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
