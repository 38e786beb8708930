// Masks, boxes and keypoints, drawn and picked. The grid and the viewer both draw with these.

import { dataset } from "anchorscope/core/context.js";
import { clamp } from "anchorscope/core/numbers.js";
import { drawPose } from "anchorscope/draw/keypoints.js";
import { maskContains, maskPath } from "anchorscope/draw/mask.js";
import { FAR } from "anchorscope/draw/rect.js";

/** @import { Shape } from "anchorscope/api.js" */
/** @import { Point } from "anchorscope/draw/rect.js" */

/** @typedef {"faint" | "normal" | "strong"} Weight */

/**
 * @typedef {object} ShapeStyle
 * @property {Set<string>} layers
 * @property {number} opacity Of masks.
 * @property {number} line The width of a box's line, in image pixels.
 * @property {number} [step] See `maskPath`.
 * @property {Shape | null} [posed] The one whose keypoints stand out from all others.
 * @property {(shape: Shape) => Weight} emphasis
 */

/** @param {Pick<Shape, "category">} shape */
export function colourOf(shape) {
  return dataset.categories[shape.category].colour;
}

/** @param {Pick<Shape, "box" | "corners">} shape */
function boxArea({ box, corners }) {
  if (corners) {
    const [ax, ay, bx, by, cx, cy, dx, dy] = corners;
    return Math.abs((cx - ax) * (dy - by) - (cy - ay) * (dx - bx)) / 2;
  }
  return box ? Math.abs(box[2] * box[3]) : 0;
}

/**
 * The outline of a box, which is turned if it has corners.
 * @param {number[]} box As x, y, w, h.
 * @param {number[] | null} [corners] The x and y of each.
 */
export function boxPath(box, corners) {
  const near = (corners ?? box).map((value) => clamp(value, -FAR, FAR));
  const [x, y, w, h] = near;
  return new Path2D(corners ? `M${near.join(" ")}z` : `M${x} ${y}h${w}v${h}h${-w}z`);
}

/**
 * The box at whose top left a tag belongs. A rotated box's begins at its highest corner.
 * @param {number[]} box As x, y, w, h.
 * @param {number[] | null} [corners]
 */
export function taggedBox([x, y, w, h], corners) {
  const left = corners
    ? Math.min(...corners.filter((_, k) => k % 2 === 0 && corners[k + 1] === y))
    : x;
  return [left, y, x + w - left, h];
}

/**
 * Those that pass the filter on top, and among them the largest first, so that nested objects stay
 * visible.
 * @param {Shape[]} shapes
 */
export function inDrawingOrder(shapes) {
  return shapes.toSorted(
    (a, b) => Number(a.passes_filter) - Number(b.passes_filter) || boxArea(b) - boxArea(a),
  );
}

/**
 * Tint and outline each mask in its category's colour.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {Shape[]} shapes In drawing order.
 * @param {ShapeStyle} style
 */
export function drawMasks(ctx, shapes, { layers, opacity, line, step, emphasis }) {
  if (!layers.has("masks")) return;
  ctx.save();
  ctx.lineJoin = "bevel";
  for (const shape of shapes) {
    if (!shape.mask) continue;
    const path = maskPath(shape.mask, step);
    const weight = emphasis(shape);
    ctx.fillStyle = ctx.strokeStyle = colourOf(shape);
    ctx.globalAlpha = weight === "faint" ? opacity / 5 : opacity;
    ctx.fill(path, "evenodd");
    ctx.globalAlpha = weight === "faint" ? 0.25 : 0.9;
    ctx.lineWidth = weight === "strong" ? line : line * 0.6;
    ctx.stroke(path);
  }
  ctx.restore();
}

/**
 * Outline each box. A crowd's is dashed, and a strong one is drawn even with the layer off.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {Shape[]} shapes In drawing order.
 * @param {ShapeStyle} style
 */
export function drawBoxes(ctx, shapes, { layers, line, emphasis }) {
  ctx.save();
  for (const shape of shapes) {
    const weight = emphasis(shape);
    if (!shape.box || !(layers.has("boxes") || weight === "strong")) continue;
    const [x, y, w, h] = shape.box.map((value) => clamp(value, -FAR, FAR));
    const turned = shape.corners && boxPath(shape.box, shape.corners);
    /** @type {(colour: string, width: number) => void} */
    const stroke = (colour, width) => {
      ctx.strokeStyle = colour;
      ctx.lineWidth = width;
      ctx.lineJoin = turned ? "round" : "miter";
      if (turned) ctx.stroke(turned);
      else ctx.strokeRect(x, y, w || line / 4, h || line / 4);
    };
    ctx.setLineDash(shape.crowd ? [line * 4, line * 3] : []);
    ctx.globalAlpha = weight === "faint" ? 0.3 : 1;
    if (weight === "strong") stroke("#fff", line * 2.8);
    stroke(colourOf(shape), { faint: line * 0.7, normal: line, strong: line * 1.4 }[weight]);
  }
  ctx.restore();
}

/**
 * Draw each object's keypoints.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {Shape[]} shapes In drawing order.
 * @param {ShapeStyle} style
 */
export function drawPoses(ctx, shapes, { layers, line, posed, emphasis }) {
  if (!layers.has("keypoints")) return;
  ctx.save();
  for (const shape of shapes) {
    const weight = emphasis(shape);
    ctx.globalAlpha = weight === "faint" || (posed && weight === "normal") ? 0.3 : 1;
    drawPose(ctx, shape, line);
  }
  ctx.restore();
}

/**
 * The smallest object at a point: by its mask if possible, else by its box.
 * @template {Pick<Shape, "box" | "corners" | "mask">} T
 * @param {T[]} shapes
 * @param {Point} point Image pixels.
 * @param {number} slack Image pixels by which a tiny box may be missed.
 * @param {(shape: T) => boolean} isPickable It is asked only of those at the point.
 */
export function pickShape(shapes, { x, y }, slack, isPickable = () => true) {
  const near = shapes
    .filter(({ box, corners }) => {
      if (!box) return false;
      if (corners) return reaches(corners, { x, y }, slack);
      const [left, top, w, h] = box;
      const reachX = Math.abs(w) / 2 + slack;
      const reachY = Math.abs(h) / 2 + slack;
      return Math.abs(x - left - w / 2) <= reachX && Math.abs(y - top - h / 2) <= reachY;
    })
    .filter(isPickable)
    .sort((a, b) => boxArea(a) - boxArea(b));
  // A box this small is picked whole, since its mask would be too hard to hit.
  const tiny = (8 * slack) ** 2;
  const hit = near.find(
    (shape) => !shape.mask || boxArea(shape) < tiny || maskContains(shape.mask, x, y),
  );
  return hit ?? near[0] ?? null;
}

/**
 * Whether a point is inside a rotated box, or within `slack` of one of its sides.
 * @param {number[]} corners The x and y of each.
 * @param {Point} point
 * @param {number} slack
 */
function reaches(corners, { x, y }, slack) {
  let inside = false;
  for (let k = 0; k < 8; k += 2) {
    const [ax, ay] = [corners[k] - x, corners[k + 1] - y];
    const [dx, dy] = [corners[(k + 2) % 8] - x - ax, corners[(k + 3) % 8] - y - ay];
    const along = clamp(-(ax * dx + ay * dy) / (dx * dx + dy * dy || 1), 0, 1);
    if (Math.hypot(ax + along * dx, ay + along * dy) <= slack) return true;
    if (ay > 0 !== ay + dy > 0 && ax - (ay / dy) * dx > 0) inside = !inside;
  }
  return inside;
}
