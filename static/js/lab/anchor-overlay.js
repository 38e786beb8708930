// Anchors on the stage.

import { setup, state } from "anchorscope/core/context.js";
import { size } from "anchorscope/core/format.js";
import { canvasFont } from "anchorscope/draw/labels.js";
import { gridPoints, marksOf } from "anchorscope/lab/anchor-marks.js";

/** @import { Rect } from "anchorscope/core/types.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @import { Camera } from "anchorscope/viewer/camera.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

/**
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
    if (kind === "positive" && solid.length + dashed.length <= 60) {
      strokeRects(ctx, camera, [...solid, ...dashed], "rgb(0 0 0 / 0.55)", [], 3);
    }
    ctx.globalAlpha = kind === "positive" ? (solid.length + dashed.length > 60 ? 0.7 : 1) : 0.45;
    strokeRects(ctx, camera, solid, setup.anchor_colours[kind], []);
    strokeRects(
      ctx,
      camera,
      dashed,
      setup.anchor_colours[kind],
      kind === "positive" ? [5, 3] : [2, 3],
    );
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
    const rects = [anchors.toImage(anchors.box(index))];
    strokeRects(ctx, camera, rects, "#000", [], width + 2);
    strokeRects(ctx, camera, rects, setup.anchor_colours[anchors.kindOf(index)], [], width);
  };
  if (pointer && state.layers.has("probe")) {
    const [best, ...others] = anchors.under(pointer, chosenNumber);
    const rects = others.map((index) => anchors.toImage(anchors.box(index)));
    strokeRects(ctx, camera, rects, "rgb(255 255 255 / 0.35)", []);
    if (best !== undefined) outline(best, 2);
  }
  if (chosenAnchor === null) return;
  outline(chosenAnchor, 2);
  const from = camera.toScreen(anchors.toImage(anchors.box(chosenAnchor)));
  ctx.save();
  ctx.setLineDash([3, 3]);
  ctx.beginPath();
  for (const { object } of anchors.pairsOf(chosenAnchor)) {
    const to = camera.toScreen(anchors.toImage(anchors.objects[object].box_xyxy ?? [0, 0, 0, 0]));
    for (const [across, down] of [
      [0, 0],
      [1, 0],
      [1, 1],
      [0, 1],
    ]) {
      ctx.moveTo(from.x + across * from.w, from.y + down * from.h);
      ctx.lineTo(to.x + across * to.w, to.y + down * to.h);
    }
  }
  Object.assign(ctx, { strokeStyle: "#fff", lineWidth: 1.5 });
  ctx.stroke();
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
  Object.assign(ctx, { strokeStyle: colour, lineWidth: width });
  ctx.setLineDash(dash);
  const inset = (width % 2) / 2; // so that the line covers whole pixels
  const reach = 4000; // dashing a line that runs far off screen is slow
  for (const rect of rects) {
    const { x, y, w, h } = camera.toScreen(rect);
    const [left, top, right, bottom] = [x, y, x + w, y + h].map((edge) =>
      Math.round(Math.min(Math.max(edge, -9), reach)),
    );
    ctx.strokeRect(left + inset, top + inset, right - left - 2 * inset, bottom - top - 2 * inset);
  }
  ctx.restore();
}

/**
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
  ctx.fillText(`network input ${size(...anchors.frame.padded_wh)}`, x, y - 6);
}
