// Name tags, placed where they hide neither a small object nor each other.

import { dataset } from "anchorscope/core/context.js";
import { colourOf } from "anchorscope/draw/shapes.js";

/** @import { Rect, Shape } from "anchorscope/core/types.js" */

const HEIGHT = 16;
const SMALL_AREA = 72 * 72; // on screen; no tag may touch an object under this
const MAX_TAGS = 150;
const MAX_WIDTH = 180;

/** @type {(a: Rect, b: Rect) => boolean} */
const intersects = (a, b) =>
  a.x < b.x + b.w && b.x < a.x + a.w && a.y < b.y + b.h && b.y < a.y + a.h;

/** @param {number} size CSS pixels. */
export function canvasFont(size) {
  return `600 ${size}px ${getComputedStyle(document.body).fontFamily}`;
}

/**
 * A tag with no free place is left out, unless it is `forced`.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {{shape: Shape, rect: Rect, tagged: boolean, forced: boolean}[]} boxes On screen.
 * @param {Rect} screen
 */
export function drawLabels(ctx, boxes, screen) {
  const visible = boxes.filter(({ rect }) => intersects(rect, screen));
  const taken = visible.map(({ rect }) => rect).filter(({ w, h }) => w * h < SMALL_AREA);
  const wanted = visible
    .filter(({ tagged, forced }) => tagged || forced)
    .sort((a, b) => +b.forced - +a.forced || b.rect.w * b.rect.h - a.rect.w * a.rect.h);
  ctx.font = canvasFont(11);
  ctx.textBaseline = "middle";
  for (const { shape, rect, forced } of wanted.slice(0, MAX_TAGS)) {
    const text = dataset.categories[shape.category].name + (shape.crowd ? " (crowd)" : "");
    const width = Math.min(Math.ceil(ctx.measureText(text).width) + 8, MAX_WIDTH);
    const places = placesAround(rect, width, screen);
    const free = places.find((place) => !taken.some((other) => intersects(place, other)));
    const tag = free ?? (forced ? places[0] : undefined);
    if (!tag) continue;
    taken.push(tag);
    ctx.fillStyle = colourOf(shape);
    ctx.beginPath();
    ctx.roundRect(tag.x, tag.y, tag.w, tag.h, 2);
    ctx.fill();
    ctx.fillStyle = "#0c0e12";
    ctx.fillText(text, tag.x + 4, tag.y + HEIGHT / 2 + 0.5, width - 8);
  }
}

/**
 * Above, inside a large box, below, or beside; only those that are wholly on screen.
 * @param {Rect} box
 * @param {number} w
 * @param {Rect} screen
 */
function placesAround(box, w, screen) {
  const [left, right] = [Math.max(box.x - 1, 0), box.x + box.w + 1];
  const [above, below] = [box.y - HEIGHT - 1, box.y + box.h + 1];
  const corners = [
    [left, above],
    [right - w, above],
    [left, Math.max(box.y, 0)],
    [left, below],
    [right - w, below],
    [right + 1, box.y],
    [left - w - 1, box.y],
  ];
  return corners
    .map(([x, y]) => ({ x, y, w, h: HEIGHT }))
    .filter(({ x, y }) => x >= 0 && y >= 0 && x + w <= screen.w && y + HEIGHT <= screen.h);
}
