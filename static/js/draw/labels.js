// Name tags, placed where they hide neither a small object nor each other.

import { dataset } from "anchorscope/core/context.js";
import { DARK } from "anchorscope/draw/canvas.js";
import { intersects } from "anchorscope/draw/rect.js";
import { colourOf } from "anchorscope/draw/shapes.js";

/** @import { Shape } from "anchorscope/api.js" */
/** @import { Point, Rect } from "anchorscope/draw/rect.js" */
/** @typedef {{text: string, colour: string, quiet?: boolean}} Tag A quiet one shows only if forced. */

// Lengths are in CSS pixels.
const HEIGHT = 16;
const SMALL_AREA = 72 * 72; // on screen; no tag may touch an object under this
const MAX_TAGS = 150;
const MAX_WIDTH = 180;
const DOT = 4; // a keypoint's radius on screen
/** Where a keypoint's name may lie from it, as [across, down], nearest first. */
const OFFSETS = [10, 22, 40, 64, 100]
  .flatMap((dx) => Array.from({ length: 25 }, (_, step) => [dx, (step - 12) * 5]))
  .sort((a, b) => Math.hypot(...a) - Math.hypot(...b));

/** @type {(tag: Rect, screen: Rect) => boolean} */
const fits = ({ x, y, w, h }, screen) => x >= 0 && y >= 0 && x + w <= screen.w && y + h <= screen.h;

/**
 * The page's font, as a canvas takes it.
 * @param {number} size CSS pixels.
 */
export function canvasFont(size) {
  return `600 ${size}px ${getComputedStyle(document.body).fontFamily}`;
}

/**
 * The text and colour of an object's tag.
 * @param {Shape} shape
 * @returns {Tag}
 */
export function tagOf(shape) {
  const text = dataset.categories[shape.category].name + (shape.crowd ? " (crowd)" : "");
  return { text, colour: colourOf(shape) };
}

/**
 * Tag the wanted boxes, largest first. A tag with no free place is left out, unless it is `forced`.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {(Tag & {rect: Rect, wanted: boolean, forced: boolean})[]} boxes On screen.
 * @param {Rect} screen
 * @returns {Rect[]} Where the tags are.
 */
export function drawLabels(ctx, boxes, screen) {
  const visible = boxes.filter(({ rect }) => intersects(rect, screen));
  const taken = visible.map(({ rect }) => rect).filter(({ w, h }) => w * h < SMALL_AREA);
  const ordered = visible
    .filter(({ wanted, forced }) => wanted || forced)
    .sort(
      (a, b) => Number(b.forced) - Number(a.forced) || b.rect.w * b.rect.h - a.rect.w * a.rect.h,
    );
  const firstTag = taken.length;
  ctx.font = canvasFont(11);
  ctx.textBaseline = "middle";
  for (const { text, colour, rect, forced } of ordered.slice(0, MAX_TAGS)) {
    const width = Math.min(Math.ceil(ctx.measureText(text).width) + 8, MAX_WIDTH);
    const places = placesAround(rect, width, screen);
    const free = places.find((place) => !taken.some((other) => intersects(place, other)));
    const tag = free ?? (forced ? places[0] : undefined);
    if (!tag) continue;
    taken.push(tag);
    ctx.fillStyle = colour;
    ctx.beginPath();
    ctx.roundRect(tag.x, tag.y, tag.w, tag.h, 2);
    ctx.fill();
    ctx.fillStyle = DARK;
    ctx.fillText(text, tag.x + 4, tag.y + HEIGHT / 2 + 0.5, width - 8);
  }
  return taken.slice(firstTag);
}

/**
 * Name each keypoint from the nearest free place, with a line to it.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {(Point & {name: string})[]} points On screen.
 * @param {Rect[]} tags Those that are drawn already.
 * @param {Rect} screen
 */
export function drawPointNames(ctx, points, tags, screen) {
  /** @type {(point: Point) => Rect} */
  const dotAt = ({ x, y }) => ({ x: x - DOT, y: y - DOT, w: 2 * DOT, h: 2 * DOT });
  const visible = points.filter((point) => intersects(dotAt(point), screen)).slice(0, MAX_TAGS);
  const taken = [...tags, ...visible.map(dotAt)];
  const middle = visible.reduce((sum, { x }) => sum + x, 0) / visible.length;
  ctx.font = canvasFont(10);
  ctx.textBaseline = "middle";
  ctx.lineWidth = 1;
  const placed = visible.flatMap((point) => {
    const width = Math.min(Math.ceil(ctx.measureText(point.name).width) + 6, MAX_WIDTH);
    const tag = placesBeside(point, width, point.x < middle ? -1 : 1).find(
      (place) => fits(place, screen) && !taken.some((other) => intersects(place, other)),
    );
    if (tag) taken.push(tag);
    return tag ? { ...point, tag } : [];
  });
  ctx.strokeStyle = "rgb(255 255 255 / 0.7)";
  for (const { x, y, tag } of placed) {
    const dx = (tag.x < x ? tag.x + tag.w : tag.x) - x;
    const dy = tag.y + tag.h / 2 - y;
    const gap = DOT / Math.hypot(dx, dy);
    ctx.stroke(new Path2D(`M${x + dx * gap} ${y + dy * gap}L${x + dx} ${y + dy}`));
  }
  for (const { name, tag } of placed) {
    ctx.fillStyle = "rgb(12 14 18 / 0.8)";
    ctx.beginPath();
    ctx.roundRect(tag.x, tag.y, tag.w, tag.h, 2);
    ctx.fill();
    ctx.fillStyle = "#fff";
    ctx.fillText(name, tag.x + 3, tag.y + tag.h / 2 + 0.5, tag.w - 6);
  }
}

/**
 * The places for a keypoint's name, nearest first: on the side that faces away from the other
 * points, and then on the other.
 * @param {Point} point
 * @param {number} w
 * @param {number} outwards -1 for left, 1 for right.
 */
function placesBeside({ x, y }, w, outwards) {
  const h = HEIGHT - 2;
  return [outwards, -outwards].flatMap((side) =>
    OFFSETS.map(([dx, dy]) => ({ x: side > 0 ? x + dx : x - dx - w, y: y + dy - h / 2, w, h })),
  );
}

/**
 * The places for a box's tag that are wholly on screen: above it, inside it, below and beside.
 * @param {Rect} box
 * @param {number} w
 * @param {Rect} screen
 */
function placesAround(box, w, screen) {
  const left = Math.max(box.x - 1, 0);
  const right = box.x + box.w + 1;
  const above = box.y - HEIGHT - 1;
  const below = box.y + box.h + 1;
  const corners = [
    [left, above],
    [right - w, above],
    [left, Math.max(box.y, 0)],
    [left, below],
    [right - w, below],
    [right + 1, box.y],
    [left - w - 1, box.y],
  ];
  return corners.map(([x, y]) => ({ x, y, w, h: HEIGHT })).filter((place) => fits(place, screen));
}
