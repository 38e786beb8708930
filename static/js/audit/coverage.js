// What the anchors cover: every width and height, with the dataset's boxes and the shapes on top.

import { total } from "anchorscope/charts/bars.js";
import { placed } from "anchorscope/charts/columns.js";
import { chart, mark } from "anchorscope/charts/marks.js";
import { h } from "anchorscope/core/dom.js";
import { counted, decimal, percent, range, size } from "anchorscope/core/format.js";
import { clamp, largest } from "anchorscope/core/numbers.js";
import { asPixel, heatPixel, rasterCanvas } from "anchorscope/draw/canvas.js";
import { heatScale } from "anchorscope/lab/heatmap.js";
import { resultAdjective, resultTerm } from "anchorscope/recipe/results.js";

/** @import { AuditView } from "anchorscope/api.js" */
/** @import { Tick } from "anchorscope/charts/columns.js" */
/** @import { Pair } from "anchorscope/draw/rect.js" */

const SIDE = 360; // of the heatmap, in its own pixels
const MOST_SHAPES = 160; // more would hide the boxes, and take long to draw
const CONTOUR = asPixel([255, 255, 255]);

/** @type {{key: string, canvas: HTMLCanvasElement} | null} Most sliders leave it as it is. */
let drawn = null;

/**
 * The boxes by width and height, over a heatmap of how well the anchors suit each size.
 * @param {AuditView} audit
 */
export function coverageChart({
  levels,
  boxes,
  thresholds,
  only_points: points,
  side_ratio_limit: limit,
}) {
  const low = boxes.edges[0];
  const high = boxes.edges[0] * 2 ** (boxes.ranges.length / 2);
  // A side's place on either axis, from 0 to 1. The axes are logarithmic.
  const along = (/** @type {number} */ side) =>
    clamp(Math.log(side / low) / Math.log(high / low), 0, 1);
  const shapes = points ? [] : levels.flatMap((level) => level.shapes);
  const marked = limit ? [1 / limit] : thresholds;

  const sizes = shapes.map((shape) => shape.size_wh);
  const key = JSON.stringify([sizes, low, high, limit, marked.at(-1)]);
  if (drawn?.key !== key) {
    drawn = {
      key,
      canvas: heatCanvas(sizes, low, high, limit !== null, marked.at(-1) ?? Infinity),
    };
  }
  const crosses = shapes.slice(0, MOST_SHAPES).map(({ size_wh: [w, height], positives }) =>
    h("span", {
      class: positives ? "anchor-shape" : "anchor-shape idle",
      title: `Anchor of ${size(w, height)}`,
      "--x": along(w),
      "--y": along(height),
    }),
  );
  /** @type {Tick[]} */
  const ticks = boxes.edges.filter((_, k) => k % 2 === 0).map((side) => [along(side), `${side}`]);
  const axes = [...placed("under", ticks), ...placed("beside", ticks)];
  const layers = [shapes.length > 0 && drawn.canvas, dots(boxes), crosses, axes];
  const look = shapes.length ? "coverage" : "coverage plain";
  const plot = h("div", { class: look, "--cells": boxes.ranges.length }, ...layers);

  const score = limit
    ? "Side ratio to the best anchor, smaller over larger"
    : "IoU with the best anchor at the same centre";
  const legend = h(
    "div",
    { class: "coverage-key hint" },
    h("span", {}, h("span", { class: "dot", "--all": 1, "--missed": 0 }), resultTerm("matched")),
    h(
      "span",
      {},
      h("span", { class: "dot", "--all": 1, "--missed": 1 }),
      "others (larger: more objects)",
    ),
    shapes.length > 0 && [
      h("span", {}, h("span", { class: "anchor-shape" }), "anchor"),
      shapes.some((shape) => !shape.positives) &&
        h("span", {}, h("span", { class: "anchor-shape idle" }), "unused anchor"),
      marked.length > 0 &&
        h("span", {}, `inside the white line: ${decimal(marked[marked.length - 1])} or more`),
      h("span", { class: "legend" }, h("span", {}, score), heatScale(marked)),
    ],
  );
  const note = h("span", { class: "hint" }, "Width (x) and height (y), in input pixels");
  return chart(shapes.length ? "Anchor coverage" : "Box sizes", note, plot, legend);
}

/**
 * A dot for each cell that has boxes. Its area is their number.
 * @param {AuditView["boxes"]} boxes
 */
function dots({ ranges, cells }) {
  const most = largest(
    cells.map((cell) => total(cell.verdicts)),
    1,
  );
  const byRow = cells.toSorted((a, b) => b.row - a.row || a.column - b.column);
  return byRow.map(({ column, row, verdicts }) => {
    const all = total(verdicts);
    const width = ranges[column];
    const height = ranges[row];
    const share = `${percent(verdicts.matched, all)} ${resultAdjective("matched")}`;
    const label = `${range(width)} wide, ${range(height)} high: ${counted(all, "object")}, ${share}`;
    const sizes = {
      "--all": Math.max(0.16, Math.sqrt(all / most)).toFixed(2),
      "--missed": Math.sqrt(1 - verdicts.matched / all).toFixed(2),
    };
    return mark({ input_width: width, input_height: height }, label, {
      class: "cell dot",
      "--x": column,
      "--y": row,
      ...sizes,
    });
  });
}

/**
 * The best shape's score for a box of each width and height, when both share a centre.
 * @param {Pair[]} shapes
 * @param {number} low The side at the left and at the bottom, in input pixels.
 * @param {number} high
 * @param {boolean} bySides Score as the side-ratio rule does, not by IoU.
 * @param {number} threshold Where to draw the contour.
 */
function heatCanvas(shapes, low, high, bySides, threshold) {
  const sides = Float32Array.from(
    { length: SIDE },
    (_, k) => low * (high / low) ** ((k + 0.5) / SIDE),
  );
  const scores = new Float32Array(SIDE * SIDE);
  for (const [shapeW, shapeH] of shapes) {
    for (let row = 0, cell = 0; row < SIDE; row++) {
      const height = sides[SIDE - 1 - row];
      const down = Math.min(height, shapeH);
      const upright = Math.min(height / shapeH, shapeH / height);
      for (let column = 0; column < SIDE; column++, cell++) {
        const width = sides[column];
        const shared = Math.min(width, shapeW) * down;
        const score = bySides
          ? Math.min(upright, width / shapeW, shapeW / width)
          : shared / (width * height + shapeW * shapeH - shared);
        if (score > scores[cell]) scores[cell] = score;
      }
    }
  }
  const passes = (/** @type {number} */ cell) => scores[cell] >= threshold;
  return rasterCanvas(SIDE, SIDE, (pixels) => {
    for (let cell = 0; cell < scores.length; cell++) {
      const onContour =
        (cell % SIDE > 0 && passes(cell - 1) !== passes(cell)) ||
        (cell >= SIDE && passes(cell - SIDE) !== passes(cell));
      pixels[cell] = onContour ? CONTOUR : heatPixel(scores[cell]);
    }
  });
}
