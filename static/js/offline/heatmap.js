// The IoU heatmap, worked out in the page: one for each object would be far too much to store.
// `app/anchors/heatmap.py` is its model.

import { FULL_SCALE } from "anchorscope/core/http.js";

/** @import { Heatmap, Level, Scope } from "anchorscope/core/types.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */

/**
 * @param {Anchors} anchors
 * @param {Uint8Array | null} takingPart For each anchor; the others score 0.
 * @param {number | null} object Its place, or null for the best of all.
 * @param {Scope} scope
 * @returns {Heatmap}
 */
export function heatmapOf(anchors, takingPart, object, scope) {
  const numbers = anchors.levels.map((_, k) => k).filter((k) => (scope.level ?? k) === k);
  const finest = anchors.levels[numbers[0]];
  const { rows, columns, origin_xy: origin, stride_xy: stride } = finest;
  const values = new Uint16Array(rows * columns);
  for (const number of numbers) {
    const level = anchors.levels[number];
    const best = bestOnLevel(anchors, takingPart, object, number, scope.shape);
    const [across, down] = [0, 1].map((axis) => nearestCells(finest, level, axis));
    for (let row = 0, cell = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++, cell++) {
        const score = best[down[row] * level.columns + across[column]];
        values[cell] = Math.max(values[cell], Math.floor(score * FULL_SCALE));
      }
    }
  }
  const { x, y, w, h } = anchors.toImage([...origin, ...origin]);
  const [cellW, cellH] = [0, 1].map((axis) => stride[axis] / anchors.frame.scale_xy[axis]);
  const [left, top] = [x + (w - cellW) / 2, y + (h - cellH) / 2];
  return {
    rows,
    columns,
    values,
    extent_xyxy: [left, top, left + columns * cellW, top + rows * cellH],
  };
}

/**
 * For each cell of the finest level along an axis, the nearest of another level.
 * @param {Level} finest
 * @param {Level} level
 * @param {number} axis
 */
function nearestCells(finest, level, axis) {
  const [length, last] = axis ? [finest.rows, level.rows - 1] : [finest.columns, level.columns - 1];
  return Int32Array.from({ length }, (_, cell) => {
    const place = finest.origin_xy[axis] + cell * finest.stride_xy[axis] - level.origin_xy[axis];
    return Math.min(Math.max(Math.ceil(place / level.stride_xy[axis] - 0.5), 0), last);
  });
}

/**
 * Each cell's best IoU, looking only at the anchors that can touch each box.
 * @param {Anchors} anchors
 * @param {Uint8Array | null} takingPart
 * @param {number | null} object
 * @param {number} level
 * @param {number | null} onlyShape
 */
function bestOnLevel(anchors, takingPart, object, level, onlyShape) {
  const { rows, columns, origin_xy: origin, stride_xy: stride, shapes_wh } = anchors.levels[level];
  const [reach, extra] = [+(anchors.pixels !== "continuous"), +(anchors.pixels === "inclusive")];
  const best = new Float32Array(rows * columns);
  for (const [number, { box_xyxy: box }] of anchors.objects.entries()) {
    if (!box || (object ?? number) !== number) continue;
    const area = (box[2] - box[0] + reach) * (box[3] - box[1] + reach);
    for (const [shape, sides] of shapes_wh.entries()) {
      if ((onlyShape ?? shape) !== shape) continue;
      const [across, down] = [columns, rows].map((length, axis) =>
        Array.from({ length }, (_, cell) => {
          const [centre, half] = [origin[axis] + cell * stride[axis], (sides[axis] - reach) / 2];
          return (
            Math.min(box[axis + 2], centre + half) - Math.max(box[axis], centre - half) + extra
          );
        }),
      );
      const [first, last] = [across.findIndex((x) => x > 0), across.findLastIndex((x) => x > 0)];
      for (let row = 0; row < rows && first >= 0; row++) {
        for (let column = first; column <= last && down[row] > 0; column++) {
          if (takingPart && !takingPart[anchors.index({ level, shape, row, column })]) continue;
          const [shared, cell] = [across[column] * down[row], row * columns + column];
          best[cell] = Math.max(best[cell], shared / (area + sides[0] * sides[1] - shared));
        }
      }
    }
  }
  return best;
}
