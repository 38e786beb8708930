// Rectangles, in any one coordinate space.

/** @import { Quad, Rect } from "anchorscope/core/types.js" */

/** Coordinates are limited to this, since a canvas draws far larger ones slowly or not at all. */
export const FAR = 1e6;

/**
 * @param {Quad} box As x, y, w, h.
 * @returns {Rect}
 */
export function rectOf([x, y, w, h]) {
  return { x, y, w, h };
}

/**
 * The corners, clockwise from the top left.
 * @param {Rect} rect
 */
export function cornersOf({ x, y, w, h }) {
  return [
    { x, y },
    { x: x + w, y },
    { x: x + w, y: y + h },
    { x, y: y + h },
  ];
}

/**
 * Whether two rectangles share any area.
 * @param {Rect} a
 * @param {Rect} b
 */
export function intersects(a, b) {
  return a.x < b.x + b.w && b.x < a.x + a.w && a.y < b.y + b.h && b.y < a.y + a.h;
}
