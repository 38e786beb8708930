// One tile by itself, outside the grid.

import { paintTile, paintWaiting } from "anchorscope/browse/tile-painter.js";
import { edits, source } from "anchorscope/core/context.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { clamp } from "anchorscope/core/numbers.js";

/** @import { Tile } from "anchorscope/api.js" */

const SIDE = 156; // CSS pixels
const LAYERS = new Set(["masks", "boxes", "labels", "predictions"]);

/**
 * A thumbnail with its overlays.
 * @param {Tile} tile
 * @param {boolean} square Whatever the tile's own shape, for a grid of them.
 */
export function tileCanvas(tile, square) {
  const [, , width, height] = tile.window;
  const side = Math.round(SIDE * devicePixelRatio);
  const tall = square ? side : Math.round(side * clamp(height / width, 0.5, 1));
  const canvas = h("canvas", { width: side, height: tall, "aria-busy": true });
  const ctx = context2d(canvas);
  const cell = { x: 0, y: 0, w: side, h: tall };
  const revision = edits?.revision; // an edit may number the categories anew
  paintWaiting(ctx, cell);
  source
    .thumbnail(tile, side)
    .then((bitmap) => {
      const from = { x: 0, y: 0, w: bitmap.width, h: bitmap.height };
      if (revision === edits?.revision) paintTile(ctx, cell, tile, { bitmap, from }, LAYERS);
      bitmap.close();
    })
    .catch((error) => canvas.setAttribute("title", error.message))
    .finally(() => canvas.removeAttribute("aria-busy"));
  return canvas;
}
