// Rectangles, in any one coordinate space.

/** @typedef {number[]} Pair Two numbers, such as a width and a height. */
/** @typedef {number[]} Quad A box, as four numbers. */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{x: number, y: number, w: number, h: number}} Rect */

/** Coordinates are limited to this, since a canvas draws far larger ones slowly or not at all. */
export const FAR = 1e6;
/** Image pixels by which a box may pass its image's edge and still count as inside. */
export const EDGE_TOLERANCE = 0.5;

/**
 * @param {Quad} box As x, y, w, h.
 * @returns {Rect}
 */
export function rectOf([x, y, w, h]) {
  return { x, y, w, h };
}

/**
 * A box as a rectangle with no negative side.
 * @param {Quad} box As x, y, w, h.
 * @returns {Rect}
 */
export function uprightRect([x, y, w, h]) {
  return { x: Math.min(x, x + w), y: Math.min(y, y + h), w: Math.abs(w), h: Math.abs(h) };
}

/**
 * A box's own width and height, or nothing if there is no box.
 * @param {{box: Quad | null, rotated?: number[] | null}} shape
 */
export function sidesOf({ box, rotated }) {
  return rotated?.slice(0, 2) ?? box?.slice(2) ?? [];
}

/**
 * The smallest rectangle that holds both.
 * @param {Rect} a
 * @param {Rect} b
 * @returns {Rect}
 */
export function union(a, b) {
  const [x, y] = [Math.min(a.x, b.x), Math.min(a.y, b.y)];
  return { x, y, w: Math.max(a.x + a.w, b.x + b.w) - x, h: Math.max(a.y + a.h, b.y + b.h) - y };
}

/**
 * @param {Point[]} points
 * @returns {Rect}
 */
export function rectAround(points) {
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return { x, y, w: Math.max(...xs) - x, h: Math.max(...ys) - y };
}

/**
 * A point, turned clockwise about the origin.
 * @param {Point} point
 * @param {number} radians
 */
export function turned({ x, y }, radians) {
  const [cos, sin] = [Math.cos(radians), Math.sin(radians)];
  return { x: x * cos - y * sin, y: x * sin + y * cos };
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
