// Anchors on the stage.

import { setup, state } from "anchorscope/core/context.js";
import { significant, size } from "anchorscope/core/format.js";
import { clamp } from "anchorscope/core/numbers.js";
import { strokeWith } from "anchorscope/draw/canvas.js";
import { canvasFont, drawLabels } from "anchorscope/draw/labels.js";
import { cornersOf } from "anchorscope/draw/rect.js";
import { gridPoints, marksOf } from "anchorscope/lab/anchor-marks.js";

/** @import { Quad, Rect } from "anchorscope/draw/rect.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @import { Camera } from "anchorscope/viewer/camera.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const HALO = "rgb(0 0 0 / 0.55)";
const OUTPUT_COLOUR = "#ffffff";
const TAG_ROOM = 19; // CSS pixels
const MOST_HALOS = 60; // the dark edges of more positives would hide the image
// Dashing a line that runs far off screen is slow, so edges are kept within these CSS pixels.
const LEAST_EDGE = -9;
const MOST_EDGE = 4000;

/**
 * The grid points, and the negative, ignored and positive anchors, where their layers are on.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Anchors} anchors
 * @param {Viewing} viewing
 */
export function drawAnchors(ctx, camera, anchors, viewing) {
  if (anchors.queries?.length === 0) return;
  ctx.globalAlpha = 0.5;
  if (state.layers.has("points") && !anchors.queries)
    drawDots(ctx, camera, anchors, gridPoints(anchors));
  ctx.globalAlpha = 1;
  for (const kind of /** @type {const} */ (["negative", "ignored", "positive"])) {
    if (!state.layers.has(kind)) continue;
    const { solid, dashed, dots } = marksOf(anchors, kind, viewing.chosenNumber);
    if (dots) drawDots(ctx, camera, anchors, dots);
    const positive = kind === "positive";
    const crowded = solid.length + dashed.length > MOST_HALOS;
    if (positive && !crowded) strokeRects(ctx, camera, [...solid, ...dashed], HALO, [], 3);
    if (!positive) ctx.globalAlpha = 0.45;
    else if (crowded) ctx.globalAlpha = 0.7;
    const colour = setup.anchor_colours[kind];
    strokeRects(ctx, camera, solid, colour, []);
    strokeRects(ctx, camera, dashed, colour, positive ? [5, 3] : [2, 3]);
    ctx.globalAlpha = 1;
  }
}

/**
 * The anchors under the pointer, and the chosen one with the way to its regression target.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Anchors} anchors
 * @param {Viewing} viewing
 */
export function drawSingleAnchors(ctx, camera, anchors, viewing) {
  const { pointer, chosenNumber, chosenAnchor, hoveredAnchor } = viewing;
  /** @type {(index: number, width: number) => void} */
  const outline = (index, width) => {
    const rects = [anchors.rect(index)];
    strokeRects(ctx, camera, rects, "#000", [], width + 2);
    strokeRects(ctx, camera, rects, setup.anchor_colours[anchors.kindOf(index)], [], width);
  };
  if (pointer && state.layers.has("probe")) {
    const [best, ...others] = anchors.under(pointer, chosenNumber);
    const rects = others.map((index) => anchors.rect(index));
    strokeRects(ctx, camera, rects, "rgb(255 255 255 / 0.35)", []);
    if (best !== undefined) outline(best, 2);
  }
  if (anchors.queries || anchors.explanation?.ranking) {
    const index = hoveredAnchor ?? chosenAnchor;
    return index === null ? undefined : drawOutput(ctx, camera, anchors, index);
  }
  if (chosenAnchor === null) return;
  outline(chosenAnchor, 2);
  const starts = cornersOf(camera.toScreen(anchors.rect(chosenAnchor)));
  const path = new Path2D();
  for (const { object } of anchors.pairsOf(chosenAnchor)) {
    const box = anchors.objects[object].box_xyxy ?? [0, 0, 0, 0];
    for (const [k, end] of cornersOf(camera.toScreen(anchors.toImage(box))).entries()) {
      path.moveTo(starts[k].x, starts[k].y);
      path.lineTo(end.x, end.y);
    }
  }
  ctx.save();
  ctx.setLineDash([3, 3]);
  strokeWith(ctx, path, "#fff", 1.5);
  ctx.restore();
}

/**
 * A point or a query, with the box that the model predicts from it.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Anchors} anchors
 * @param {number} index
 */
function drawOutput(ctx, camera, anchors, index) {
  const candidate = anchors.candidate(index);
  const box = candidate?.box_xyxy ?? anchors.queries?.[index];
  if (box) {
    const rect = anchors.toImage(/** @type {Quad} */ (box));
    strokeRects(ctx, camera, [rect], "#000", [], 4);
    strokeRects(ctx, camera, [rect], OUTPUT_COLOUR, [7, 3], 2);
    // The object's own tag is at the top of much the same box.
    const { x, y, w, h } = camera.toScreen(rect);
    const name = anchors.queries ? `query ${index}` : "predicted";
    const text = candidate ? `${name}, score ${significant(candidate.score)}` : name;
    const under = { x, y: y + h + TAG_ROOM, w, h: 0 };
    const tag = { text, colour: OUTPUT_COLOUR, rect: under, wanted: true, forced: true };
    drawLabels(ctx, [tag], camera.screen);
  }
  if (anchors.queries) return;
  const cell = camera.toScreen(anchors.rect(index));
  const dot = new Path2D();
  dot.arc(cell.x + cell.w / 2, cell.y + cell.h / 2, 4, 0, 2 * Math.PI);
  strokeWith(ctx, dot, "#000", 3);
  ctx.fillStyle = OUTPUT_COLOUR;
  ctx.fill(dot);
}

/**
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Rect[]} rects Image pixels.
 * @param {string} colour
 * @param {number[]} dash
 */
function strokeRects(ctx, camera, rects, colour, dash, width = 1) {
  ctx.save();
  ctx.strokeStyle = colour;
  ctx.lineWidth = width;
  ctx.setLineDash(dash);
  const inset = (width % 2) / 2; // so that the line covers whole pixels

  for (const rect of rects) {
    const { x, y, w, h } = camera.toScreen(rect);
    const [left, top, right, bottom] = [x, y, x + w, y + h].map((edge) =>
      Math.round(clamp(edge, LEAST_EDGE, MOST_EDGE)),
    );
    ctx.strokeRect(left + inset, top + inset, right - left - 2 * inset, bottom - top - 2 * inset);
  }
  ctx.restore();
}

/**
 * Lay a bitmap of dots over the network input.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Camera} camera
 * @param {Anchors} anchors
 * @param {HTMLCanvasElement} dots
 */
function drawDots(ctx, camera, anchors, dots) {
  const { x, y, w, h } = camera.toScreen(anchors.inputRect);
  ctx.imageSmoothingEnabled = w * devicePixelRatio < 2 * dots.width;
  ctx.imageSmoothingQuality = "medium"; // or a fine grid shows false patterns
  ctx.drawImage(dots, x, y, w, h);
}

/**
 * The padded network input, under the image.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Anchors} anchors
 */
export function drawInput(ctx, camera, anchors) {
  const { x, y, w, h } = camera.toScreen(anchors.inputRect);
  ctx.fillStyle = "#727272";
  ctx.fillRect(x, y, w, h);
  ctx.font = canvasFont(11);
  ctx.fillStyle = getComputedStyle(ctx.canvas).color;
  ctx.fillText(`network input ${size(...anchors.transform.padded_wh)}`, x, y - 6);
}
