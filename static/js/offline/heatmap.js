// The IoU heatmap, worked out in the page: one for each object would be far too much to store.
// `app/anchors/heatmap.py` is its model.

import { FULL_SCALE } from "anchorscope/core/decode.js";
import { clamp } from "anchorscope/core/numbers.js";

/** @import { LevelView } from "anchorscope/api.js" */
/** @import { Heatmap } from "anchorscope/core/decode.js" */
/** @import { Scope } from "anchorscope/lab/anchors.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */

/**
 * The best IoU at each cell of the finest level in scope.
 * @param {Anchors} anchors
 * @param {Uint8Array | null} takingPart For each anchor; the others score 0.
 * @param {number | null} object Its place, or null for the best of all.
 * @param {Scope} scope
 * @returns {Heatmap}
 */
export function heatmapOf(anchors, takingPart, object, scope) {
  const numbers = scope.level === null ? [...anchors.levels.keys()] : [scope.level];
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
  const [cellW, cellH] = [0, 1].map((axis) => stride[axis] / anchors.transform.scale_xy[axis]);
  const left = x + (w - cellW) / 2;
  const top = y + (h - cellH) / 2;
  return {
    rows,
    columns,
    values,
    extent_xyxy: [left, top, left + columns * cellW, top + rows * cellH],
  };
}

/**
 * For each cell of the finest level along an axis, the nearest of another level.
 * @param {LevelView} finest
 * @param {LevelView} level
 * @param {number} axis
 */
function nearestCells(finest, level, axis) {
  const side = axis === 0 ? "columns" : "rows";
  const length = finest[side];
  const last = level[side] - 1;
  return Int32Array.from({ length }, (_, cell) => {
    const place = finest.origin_xy[axis] + cell * finest.stride_xy[axis] - level.origin_xy[axis];
    return clamp(Math.ceil(place / level.stride_xy[axis] - 0.5), 0, last);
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
  const { sideExtra, overlapExtra } = anchors;
  const best = new Float32Array(rows * columns);
  for (const [number, { box_xyxy: box }] of anchors.objects.entries()) {
    if (!box || (object !== null && number !== object)) continue;
    const area = anchors.area(box);
    for (const [shape, sides] of shapes_wh.entries()) {
      if (onlyShape !== null && shape !== onlyShape) continue;
      // How far the box overlaps the anchors of each column, and those of each row.
      const [across, down] = [columns, rows].map((length, axis) =>
        Array.from({ length }, (_, cell) => {
          const centre = origin[axis] + cell * stride[axis];
          const half = (sides[axis] - sideExtra) / 2;
          return (
            Math.min(box[axis + 2], centre + half) -
            Math.max(box[axis], centre - half) +
            overlapExtra
          );
        }),
      );
      const first = across.findIndex((x) => x > 0);
      const last = across.findLastIndex((x) => x > 0);
      if (first < 0) continue;
      for (let row = 0; row < rows; row++) {
        if (down[row] <= 0) continue;
        for (let column = first; column <= last; column++) {
          if (takingPart && !takingPart[anchors.index({ level, shape, row, column })]) continue;
          const shared = across[column] * down[row];
          const cell = row * columns + column;
          best[cell] = Math.max(best[cell], shared / (area + sides[0] * sides[1] - shared));
        }
      }
    }
  }
  return best;
}
