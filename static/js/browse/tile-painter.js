// One tile of the grid, on its row's canvas.

import { linesBelow, predictionLines, TAG_HEIGHT } from "anchorscope/browse/tile-label.js";
import { dataset, state } from "anchorscope/core/context.js";
import { drawBoxMarkers } from "anchorscope/draw/box-markers.js";
import { DARK, smoothsAt } from "anchorscope/draw/canvas.js";
import { drawFlaggedBoxes, FLAG_COLOUR } from "anchorscope/draw/flagged.js";
import { canvasFont } from "anchorscope/draw/labels.js";
import { rectOf } from "anchorscope/draw/rect.js";
import { drawBoxes, drawMasks, drawPoses, inDrawingOrder } from "anchorscope/draw/shapes.js";
import { drawSpecks } from "anchorscope/draw/specks.js";
import { drawPredicted } from "anchorscope/predictions/draw.js";

/** @import { Tile } from "anchorscope/api.js" */
/** @import { Pixels } from "anchorscope/browse/tile-store.js" */
/** @import { Rect } from "anchorscope/draw/rect.js" */
/** @import { ShapeStyle } from "anchorscope/draw/shapes.js" */

export const WAITING = "rgb(128 132 142 / 0.13)";
const WRONG_COLOUR = "#b3202a";
const RIGHT_COLOUR = "#30343d";
const SELECTED_COLOUR = "#3d6df2";
const NAME_FROM = 84; // CSS pixels of a tile's side
const STRIP_FROM = 48;
const SQUEEZE = 1.15; // a line may be this much too wide before it is cut
const NEARLY_FULL = 0.97;

/**
 * Fill a cell with the grey that stands for a tile that has not arrived.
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
  const room = cell.h - Math.round(linesBelow() * TAG_HEIGHT * devicePixelRatio);
  const scale = Math.min(cell.w / width, room / height);
  // The layout knows an image's aspect only roughly, so one that nearly fits fills its cell.
  const w = width * scale > cell.w * NEARLY_FULL ? cell.w : Math.ceil(width * scale);
  const h = height * scale > room * NEARLY_FULL ? room : Math.ceil(height * scale);
  const x = cell.x + ((cell.w - w) >> 1);
  const y = cell.y + ((room - h) >> 1);
  paintWaiting(ctx, cell);
  ctx.imageSmoothingEnabled = smoothsAt(w / from.w);
  ctx.drawImage(bitmap, from.x, from.y, from.w, from.h, x, y, w, h);

  const hasBoxes = tile.shapes.length || tile.specks.length || tile.flagged_boxes.length;
  if (hasBoxes || (tile.predicted && layers.has("predictions"))) {
    ctx.save();
    ctx.beginPath();
    ctx.rect(x, y, w, h);
    ctx.clip();
    ctx.translate(x, y);
    ctx.scale(w / width, h / height);
    ctx.translate(-left, -top);
    paintOverlays(ctx, tile, layers, scale);
    ctx.restore();
  }
  if (room < cell.h) {
    paintBelow(ctx, { ...cell, y: cell.y + room, h: cell.h - room }, tile);
  } else if (tile.predicted_class && layers.has("labels")) {
    paintPrediction(ctx, cell, tile);
  } else if (tile.category !== null && layers.has("labels")) {
    const score = tile.prediction ? tile.predicted?.predictions[0].score : undefined;
    paintLabel(ctx, cell, tile.category, score === undefined ? "" : ` ${score.toFixed(2)}`);
  }
  if (tile.caption) paintTag(ctx, cell, tile.caption, DARK);
  if (tile.flagged) paintFlag(ctx, cell);
}

/**
 * Masks, boxes and keypoints. Those that do not pass the filter are faint.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {Tile} tile
 * @param {Set<string>} layers
 * @param {number} scale Device pixels for each image pixel.
 */
function paintOverlays(ctx, tile, layers, scale) {
  const shapes = inDrawingOrder(tile.shapes);
  const filtered = [...shapes, ...tile.specks].some((shape) => !shape.passes_filter);
  const prominent = filtered && tile.object === null && layers.has("boxes") ? "strong" : "normal";
  /** @type {ShapeStyle} */
  const style = {
    layers,
    opacity: state.opacity,
    line: (1.1 * devicePixelRatio) / scale,
    step: Math.max(1, Math.floor(1 / scale)),
    emphasis: (shape) => (shape.passes_filter ? prominent : "faint"),
  };
  drawSpecks(ctx, tile, style);
  drawMasks(ctx, shapes, style);
  if (tile.predicted && layers.has("predictions")) {
    /** @param {{passes_filter: boolean}} thing */
    const emphasis = (thing) => (thing.passes_filter ? "normal" : "faint");
    drawPredicted(ctx, shapes, tile.predicted, { ...style, emphasis });
  } else {
    drawBoxes(ctx, shapes, style);
  }
  drawBoxMarkers(ctx, shapes, rectOf(tile.window), style);
  drawPoses(ctx, shapes, style);
  drawFlaggedBoxes(ctx, tile.flagged_boxes, style.line);
}

/**
 * One line of text on a patch of colour, from the left edge of a cell.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Rect} cell Its `y` is the patch's top edge.
 * @param {string} words
 * @param {string} ground
 */
function paintTag(ctx, { x, y, w }, words, ground) {
  const unit = devicePixelRatio;
  ctx.font = canvasFont(10 * unit);
  const text = shortened(ctx, words, w - 8 * unit);
  const width = Math.min(ctx.measureText(text).width + 8 * unit, w);
  ctx.fillStyle = ground;
  ctx.fillRect(x, y, width, TAG_HEIGHT * unit);
  ctx.fillStyle = [DARK, WRONG_COLOUR, RIGHT_COLOUR].includes(ground) ? "white" : DARK;
  ctx.fillText(text, x + 4 * unit, y + 10.5 * unit, width - 8 * unit);
}

/** @param {Tile} tile It has a prediction. */
function groundOf({ category, predicted_class: own }) {
  return category === null || category === own?.category ? RIGHT_COLOUR : WRONG_COLOUR;
}

/**
 * The label below a small image: in its category's colour, or else with what a classifier says.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Rect} band
 * @param {Tile} tile
 */
function paintBelow(ctx, { x, y, w, h }, tile) {
  const own = tile.category === null ? null : dataset.categories[tile.category];
  const unit = devicePixelRatio;
  const lines = tile.predicted_class
    ? predictionLines(tile, () => true)
    : [own?.name ?? "no label"];
  const colour = tile.predicted_class ? undefined : own?.colour;
  ctx.fillStyle = colour ?? (tile.predicted_class ? groundOf(tile) : RIGHT_COLOUR);
  ctx.fillRect(x, y, w, h);
  ctx.font = canvasFont(10 * unit);
  ctx.fillStyle = colour ? DARK : "white";
  for (const [k, line] of lines.entries()) {
    const text = shortened(ctx, line, (w - 4 * unit) * SQUEEZE);
    const width = Math.min(ctx.measureText(text).width, w - 4 * unit);
    ctx.fillText(text, x + (w - width) / 2, y + (k * TAG_HEIGHT + 10.5) * unit, width);
  }
}

/**
 * The label and the prediction on the image itself. On the smallest tiles, a strip marks a mistake.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Rect} cell
 * @param {Tile} tile
 */
function paintPrediction(ctx, { x, y, w, h }, tile) {
  const [unit, ground] = [devicePixelRatio, groundOf(tile)];
  if (Math.min(w, h) < STRIP_FROM * unit) {
    ctx.fillStyle = ground;
    if (ground === WRONG_COLOUR) ctx.fillRect(x, y + h - 3 * unit, w, 3 * unit);
    return;
  }
  ctx.font = canvasFont(10 * unit);
  const lines = predictionLines(tile, (text) => ctx.measureText(text).width <= w - 8 * unit);
  for (const [k, line] of lines.toReversed().entries()) {
    paintTag(ctx, { x, y: y + h - (k + 1) * TAG_HEIGHT * unit, w, h }, line, ground);
  }
}

/**
 * A selected tile has a frame, a tint and a tick.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Rect} cell
 */
export function paintSelected(ctx, { x, y, w, h }) {
  const unit = Math.min(devicePixelRatio, Math.min(w, h) / 48);
  ctx.save();
  ctx.translate(x, y);
  Object.assign(ctx, { fillStyle: SELECTED_COLOUR, globalAlpha: 0.12 });
  ctx.fillRect(0, 0, w, h);
  Object.assign(ctx, { strokeStyle: SELECTED_COLOUR, lineWidth: 3 * unit, globalAlpha: 1 });
  ctx.strokeRect(1.5 * unit, 1.5 * unit, w - 3 * unit, h - 3 * unit);
  ctx.scale(unit, unit);
  ctx.fill(new Path2D("M0 0h24v18a6 6 0 0 1-6 6H0z"));
  Object.assign(ctx, { strokeStyle: "white", lineWidth: 2, lineCap: "round", lineJoin: "round" });
  ctx.stroke(new Path2D("m7 12.5 3.5 3.5 6.5-8"));
  ctx.restore();
}

/**
 * A flag is shown as a folded corner.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Rect} cell
 */
function paintFlag(ctx, { x, y, w }) {
  const side = Math.min(20 * devicePixelRatio, w / 2.5);
  const corner = new Path2D(`M${x + w - side} ${y}h${side}v${side}z`);
  ctx.fillStyle = FLAG_COLOUR;
  ctx.strokeStyle = DARK;
  ctx.lineWidth = devicePixelRatio;
  ctx.fill(corner);
  ctx.stroke(new Path2D(`M${x + w - side} ${y}l${side} ${side}`));
}

/**
 * The category's name where there is room, a strip of its colour where there is less, and nothing
 * on the smallest tiles.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Rect} cell
 * @param {number} category
 * @param {string} suffix
 */
function paintLabel(ctx, { x, y, w, h }, category, suffix) {
  const { name, colour } = dataset.categories[category];
  const unit = devicePixelRatio;
  // A photo may be narrow, and yet as tall as its neighbours, which have their names.
  if (Math.max(w, Math.min(h, 2 * w)) >= NAME_FROM * unit) {
    paintTag(ctx, { x, y: y + h - TAG_HEIGHT * unit, w, h }, name + suffix, colour);
  } else if (w >= STRIP_FROM * unit) {
    ctx.fillStyle = colour;
    ctx.fillRect(x, y + h - 3 * unit, w, 3 * unit);
  }
}

/**
 * A name that fits. It is cut in the middle, since names such as `Tomato___Late_blight` differ most
 * at their ends.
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
