// Anchors on the stage.

import { setup, state } from "anchorscope/core/context.js";
import { size } from "anchorscope/core/format.js";
import { clamp } from "anchorscope/core/numbers.js";
import { strokeWith } from "anchorscope/draw/canvas.js";
import { canvasFont } from "anchorscope/draw/labels.js";
import { cornersOf } from "anchorscope/draw/rect.js";
import { gridPoints, marksOf } from "anchorscope/lab/anchor-marks.js";

/** @import { Rect } from "anchorscope/draw/rect.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @import { Camera } from "anchorscope/viewer/camera.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const HALO = "rgb(0 0 0 / 0.55)";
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
  ctx.globalAlpha = 0.5;
  if (state.layers.has("points")) drawDots(ctx, camera, anchors, gridPoints(anchors));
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
export function drawSingleAnchors(ctx, camera, anchors, { pointer, chosenNumber, chosenAnchor }) {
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
