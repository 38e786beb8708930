// Flagged boxes that are no objects, such as missing labels.

import { DARK } from "anchorscope/draw/canvas.js";

export const FLAG_COLOUR = "#ffb224";

/**
 * Dashes on a dark line, which no object's or prediction's box looks like.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {number[][]} boxes As x, y, w, h.
 * @param {number} line A box's usual line, in image pixels.
 */
export function drawFlaggedBoxes(ctx, boxes, line) {
  ctx.save();
  for (const [x, y, w, h] of boxes) {
    for (const isDash of [false, true]) {
      ctx.strokeStyle = isDash ? FLAG_COLOUR : DARK;
      ctx.lineWidth = (isDash ? 1.5 : 2.5) * line;
      ctx.setLineDash(isDash ? [5 * line, 3 * line] : []);
      ctx.strokeRect(x, y, w, h);
    }
  }
  ctx.restore();
}
