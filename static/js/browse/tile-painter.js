// One tile of the grid, on its row's canvas.

import { dataset, state } from "anchorscope/core/context.js";
import { canvasFont } from "anchorscope/draw/labels.js";
import { drawBoxes, drawMasks, drawPoses, inDrawingOrder } from "anchorscope/draw/shapes.js";
import { drawPredicted } from "anchorscope/predictions/draw.js";

/** @import { Pixels } from "anchorscope/browse/tile-store.js" */
/** @import { Rect, Tile } from "anchorscope/core/types.js" */
/** @import { ShapeStyle } from "anchorscope/draw/shapes.js" */

export const WAITING = "rgb(128 132 142 / 0.13)";
const NAMED_FROM = 84; // CSS pixels of a tile's side

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {Rect} cell Device pixels.
 */
export function paintWaiting(ctx, { x, y, w, h }) {
  ctx.clearRect(x, y, w, h);
  ctx.fillStyle = WAITING;
  ctx.fillRect(x, y, w, h);
}

/**
 * The whole of the tile's window, as large as fits, with its overlays.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Rect} cell Device pixels.
 * @param {Tile} tile
 * @param {Pixels} pixels
 * @param {Set<string>} layers
 */
export function paintTile(ctx, cell, tile, { bitmap, from }, layers) {
  const [left, top, width, height] = tile.window;
  const scale = Math.min(cell.w / width, cell.h / height);
  // The layout knows an image's aspect only roughly, so one that nearly fits fills its cell.
  const w = width * scale > cell.w * 0.97 ? cell.w : Math.ceil(width * scale);
  const h = height * scale > cell.h * 0.97 ? cell.h : Math.ceil(height * scale);
  const [x, y] = [cell.x + ((cell.w - w) >> 1), cell.y + ((cell.h - h) >> 1)];
  paintWaiting(ctx, cell);
  ctx.imageSmoothingEnabled = w < from.w * (dataset.packed_shape ? 1 : 3);
  ctx.drawImage(bitmap, from.x, from.y, from.w, from.h, x, y, w, h);

  const predicted = layers.has("predictions") ? tile.predicted : null;
  if (tile.shapes.length || predicted) {
    ctx.save();
    ctx.beginPath();
    ctx.rect(x, y, w, h);
    ctx.clip();
    ctx.translate(x, y);
    ctx.scale(w / width, h / height);
    ctx.translate(-left, -top);
    const shapes = inDrawingOrder(tile.shapes);
    const filtered = shapes.some((shape) => !shape.matches);
    const prominent = filtered && tile.object === null && layers.has("boxes") ? "strong" : "normal";
    /** @type {ShapeStyle} */
    const style = {
      layers,
      opacity: state.opacity,
      line: (1.1 * devicePixelRatio) / scale,
      step: Math.max(1, Math.floor(1 / scale)),
      emphasis: (shape) => (shape.matches ? prominent : "faint"),
    };
    /** @param {{matches: boolean}} thing */
    const emphasis = ({ matches }) => (matches ? "normal" : "faint");
    drawMasks(ctx, shapes, style);
    if (predicted) drawPredicted(ctx, shapes, predicted, { ...style, emphasis });
    else drawBoxes(ctx, shapes, style);
    drawPoses(ctx, shapes, style);
    ctx.restore();
  }
  if (tile.category !== null && layers.has("labels")) {
    const score = tile.prediction ? tile.predicted?.predictions[0].score : undefined;
    paintLabel(ctx, cell, tile.category, score === undefined ? "" : ` ${score.toFixed(2)}`);
  }
  if (tile.flagged) paintFlag(ctx, cell);
}

/**
 * A folded corner.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Rect} cell
 */
function paintFlag(ctx, { x, y, w }) {
  const side = Math.min(20 * devicePixelRatio, w / 2.5);
  const corner = new Path2D(`M${x + w - side} ${y}h${side}v${side}z`);
  Object.assign(ctx, { fillStyle: "#ffb224", strokeStyle: "#0c0e12", lineWidth: devicePixelRatio });
  ctx.fill(corner);
  ctx.stroke(new Path2D(`M${x + w - side} ${y}l${side} ${side}`));
}

/**
 * A name where there is room, a strip of colour where there is less, and nothing on a wall.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Rect} cell
 * @param {number} category
 * @param {string} more
 */
function paintLabel(ctx, { x, y, w, h }, category, more) {
  const { colour } = dataset.categories[category];
  const name = dataset.categories[category].name + more;
  const unit = devicePixelRatio;
  ctx.fillStyle = colour;
  // A photo may be narrow, and yet as tall as its neighbours, which have their names.
  if (Math.max(w, Math.min(h, 2 * w)) >= NAMED_FROM * unit) {
    ctx.font = canvasFont(10 * unit);
    const text = shortened(ctx, name, w - 8 * unit);
    const width = Math.min(ctx.measureText(text).width + 8 * unit, w);
    ctx.fillRect(x, y + h - 14 * unit, width, 14 * unit);
    ctx.fillStyle = "#0c0e12";
    ctx.fillText(text, x + 4 * unit, y + h - 3.5 * unit, width - 8 * unit);
  } else if (w >= 48 * unit) {
    ctx.fillRect(x, y + h - 3 * unit, w, 3 * unit);
  }
}

/**
 * Cut in the middle, since names such as `Tomato___Late_blight` differ most at their ends.
 * @param {CanvasRenderingContext2D} ctx
 * @param {string} name
 * @param {number} room Device pixels.
 */
function shortened(ctx, name, room) {
  const letters = [...name];
  let text = name;
  for (let kept = letters.length - 1; kept > 2 && ctx.measureText(text).width > room; kept--) {
    const head = Math.ceil(kept / 3);
    text = [...letters.slice(0, head), "…", ...letters.slice(head - kept)].join("");
  }
  return text;
}
