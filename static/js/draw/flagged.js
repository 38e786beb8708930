// Flagged boxes that are no objects, such as missing labels.

import { DARK } from "anchorscope/draw/canvas.js";

export const FLAG_COLOUR = "#ffb224";

/**
 * Dashes on a dark line. A folded corner, as on a flagged tile, tells it from a missed object.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {number[][]} boxes As x, y, w, h.
 * @param {number} line A box's usual line, in image pixels.
 */
export function drawFlaggedBoxes(ctx, boxes, line) {
  ctx.save();
  ctx.fillStyle = FLAG_COLOUR;
  for (const [x, y, w, h] of boxes) {
    for (const isDash of [false, true]) {
      ctx.strokeStyle = isDash ? FLAG_COLOUR : DARK;
      ctx.lineWidth = (isDash ? 1.5 : 2.5) * line;
      ctx.setLineDash(isDash ? [5 * line, 3 * line] : []);
      ctx.strokeRect(x, y, w, h);
    }
    const side = Math.min(10 * line, w / 3, h / 3);
    ctx.fill(new Path2D(`M${x + w - side} ${y}h${side}v${side}z`));
  }
  ctx.restore();
}
