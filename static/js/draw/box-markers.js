// Markers for the boxes that a line alone would hardly show. `app/render/overlay.py` draws the same.

import { clamp } from "anchorscope/core/numbers.js";
import { DARK, strokeWith } from "anchorscope/draw/canvas.js";
import { EDGE_TOLERANCE, FAR, uprightRect } from "anchorscope/draw/rect.js";
import { colourOf } from "anchorscope/draw/shapes.js";

/** @import { Shape } from "anchorscope/api.js" */
/** @import { Rect } from "anchorscope/draw/rect.js" */
/** @import { ShapeStyle } from "anchorscope/draw/shapes.js" */

const RADIUS = 6; // of a marker, in line widths

/**
 * Ring each box that is under a pixel wide or high, and put an arrowhead on each edge of the frame
 * that a box passes.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {Shape[]} shapes
 * @param {Rect} frame The image, or the part of it that is shown.
 * @param {ShapeStyle} style
 */
export function drawBoxMarkers(ctx, shapes, frame, { layers, line, emphasis }) {
  const radius = RADIUS * line;
  ctx.save();
  ctx.lineJoin = "round";
  for (const shape of shapes) {
    const weight = emphasis(shape);
    if (!shape.box || !(layers.has("boxes") || weight === "strong")) continue;
    const box = uprightRect(shape.box);
    const arrows = arrowheads(box, frame, radius);
    const isThin = Math.min(box.w, box.h) < 1;
    if (!arrows && !isThin) continue;
    const path = new Path2D(arrows);
    ctx.globalAlpha = weight === "faint" ? 0.3 : 1;
    ctx.fillStyle = colourOf(shape);
    strokeWith(ctx, path, DARK, 4 * line);
    strokeWith(ctx, path, "#fff", 2 * line);
    ctx.fill(path);
    if (!isThin) continue;
    const ring = new Path2D();
    const [x, y] = [box.x + box.w / 2, box.y + box.h / 2].map((at) => clamp(at, -FAR, FAR));
    ring.arc(x, y, radius, 0, 2 * Math.PI);
    strokeWith(ctx, ring, DARK, 3.5 * line);
    strokeWith(ctx, ring, colourOf(shape), 1.8 * line);
  }
  ctx.restore();
}

/**
 * An SVG path of the triangles that point out of the frame where the box passes it.
 * @param {Rect} box
 * @param {Rect} frame
 * @param {number} radius
 */
function arrowheads(box, frame, radius) {
  const [left, top] = [frame.x, frame.y];
  const [right, bottom] = [left + frame.w, top + frame.h];
  const margin = Math.min(4 * radius, frame.w / 2, frame.h / 2); // two in a corner stay apart
  const x = clamp(box.x + box.w / 2, left + margin, right - margin);
  const y = clamp(box.y + box.h / 2, top + margin, bottom - margin);
  const sides = [
    { past: left - box.x, tip: [left, y], dx: -radius, dy: 0 },
    { past: box.x + box.w - right, tip: [right, y], dx: radius, dy: 0 },
    { past: top - box.y, tip: [x, top], dx: 0, dy: -radius },
    { past: box.y + box.h - bottom, tip: [x, bottom], dx: 0, dy: radius },
  ];
  return sides
    .filter(({ past }) => past > EDGE_TOLERANCE)
    .map(({ tip, dx, dy }) => {
      const start = `M${tip[0] - dx / 3} ${tip[1] - dy / 3}`;
      return `${start}l${dy - 1.5 * dx} ${dx - 1.5 * dy}l${-2 * dy} ${-2 * dx}z`;
    })
    .join("");
}
