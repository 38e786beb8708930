// Keypoints on their skeleton. A visible point is a solid dot; a hidden one is a ring, on dashed lines.

import { dataset } from "anchorscope/core/context.js";
import { clamp } from "anchorscope/core/numbers.js";
import { DARK, strokeWith } from "anchorscope/draw/canvas.js";
import { FAR } from "anchorscope/draw/rect.js";

/** @import { Shape } from "anchorscope/api.js" */
/** @typedef {NonNullable<Shape["keypoints"]>[number]} Keypoint x, y and visibility. */

const LIGHT = "#fff";
const FULL_SIZE_FROM = 90; // line widths of an object's longer side

// COCO's visibility is 0 for a point that is not labelled, 1 for a hidden one and 2 for a visible one.
const isLabelled = (/** @type {Keypoint} */ point) => point[2] > 0;
const isHidden = (/** @type {Keypoint} */ point) => point[2] === 1;

/**
 * An object's labelled points, with their names.
 * @param {Shape} shape
 */
export function namedPoints({ keypoints, category }) {
  const names = dataset.categories[category].keypoints;
  return (keypoints ?? []).flatMap((point, k) =>
    isLabelled(point) ? { name: names[k], x: point[0], y: point[1], hidden: isHidden(point) } : [],
  );
}

/**
 * Draw an object's keypoints and the skeleton between them.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {Shape} shape
 * @param {number} line The width of a box's line, in image pixels.
 */
export function drawPose(ctx, shape, line) {
  if (!shape.keypoints) return;
  const { skeleton, colour } = dataset.categories[shape.category];
  const points = shape.keypoints.map(
    (point) => /** @type {Keypoint} */ (point.map((value) => clamp(value, -FAR, FAR))),
  );
  // At full size, the marks would bury an object that is small on screen.
  const side = shape.box ? Math.max(Math.abs(shape.box[2]), Math.abs(shape.box[3])) : Infinity;
  const unit = clamp(side / FULL_SIZE_FROM, line / 2, line);

  const solid = new Path2D();
  const dashed = new Path2D();
  for (const ends of skeleton.map((pair) => pair.map((k) => points[k]))) {
    if (!ends.every(isLabelled)) continue;
    const path = ends.some(isHidden) ? dashed : solid;
    path.moveTo(ends[0][0], ends[0][1]);
    path.lineTo(ends[1][0], ends[1][1]);
  }
  for (const path of [dashed, solid]) {
    ctx.setLineDash(path === dashed ? [3 * unit, 2.5 * unit] : []);
    strokeWith(ctx, path, DARK, 2.4 * unit);
    strokeWith(ctx, path, colour, 1.4 * unit);
  }
  for (const point of points.filter(isLabelled)) {
    drawPoint(ctx, point[0], point[1], 2.8 * unit, isHidden(point));
  }
}

/**
 * Draw one keypoint: a dot, or a ring if it is hidden.
 * @param {CanvasRenderingContext2D} ctx
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 * @param {boolean} hidden
 */
export function drawPoint(ctx, x, y, radius, hidden) {
  /** @type {(share: number, colour: string) => void} */
  const disc = (share, colour) => {
    ctx.fillStyle = colour;
    ctx.beginPath();
    ctx.arc(x, y, share * radius, 0, 2 * Math.PI);
    ctx.fill();
  };
  disc(1, DARK);
  disc(0.8, LIGHT);
  if (hidden) disc(0.55, DARK);
}
