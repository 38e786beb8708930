// What the stage adds to a training sample: the boxes that were lost, and the way to the chosen one.

import { state } from "anchorscope/core/context.js";
import { clamp } from "anchorscope/core/numbers.js";
import { DARK, strokeWith } from "anchorscope/draw/canvas.js";
import { rectOf, union } from "anchorscope/draw/rect.js";
import { colourOf } from "anchorscope/draw/shapes.js";

/** @import { Shape } from "anchorscope/api.js" */
/** @import { Rect } from "anchorscope/draw/rect.js" */
/** @import { Weight } from "anchorscope/draw/shapes.js" */
/** @import { Camera } from "anchorscope/viewer/camera.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

export const LOST_COLOUR = "#ffffff"; // which no category has
// Lengths are in CSS pixels.
const GAP = 1.5; // between a lost box and its outline, which would hide a tiny object
const RING = 20; // around a chosen box that is too small to be found
const OFF_SCREEN = 9; // dashing a line that runs further is slow
const MAP_SIDE = 190;
const MAP_MARGIN = 10;
const MAP_DOT = 6;

/**
 * If the crop has left the chosen object out, a small map in the stage's corner: the sample among
 * the images that it was cut from, and where the object lies.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Viewing} viewing
 */
export function drawCropMap(ctx, { screen }, viewing) {
  const { sample, image, chosen } = viewing;
  const own = viewing.boxOf(chosen);
  if (!sample || !image || !own?.box || own.in_view) return;
  const frame = rectOf([0, 0, sample.width, sample.height]);
  const corners = sample.images.flatMap((each) => each.corners);
  const all = [own.box, ...corners.map(([x, y]) => [x, y, 0, 0])].map(rectOf).reduce(union, frame);
  const scale = Math.min(MAP_SIDE, 0.4 * Math.min(screen.w, screen.h)) / Math.max(all.w, all.h);
  const [w, h] = [all.w, all.h].map((side) => side * scale + 2 * MAP_MARGIN);
  ctx.save();
  // It lies across from the arrowhead that points to the object.
  const left = own.box[0] > frame.w / 2 ? MAP_MARGIN : screen.w - w - MAP_MARGIN;
  ctx.translate(left, screen.h - h - MAP_MARGIN);
  ctx.fillStyle = DARK;
  ctx.beginPath();
  ctx.roundRect(0, 0, w, h, 6);
  ctx.fill();
  ctx.translate(MAP_MARGIN - all.x * scale, MAP_MARGIN - all.y * scale);
  ctx.scale(scale, scale);
  for (const [k, each] of sample.images.entries()) {
    const outline = new Path2D(`M${each.corners.join("L")}z`);
    ctx.fillStyle = `rgb(255 255 255 / ${k === own.image ? 0.3 : 0.08})`;
    ctx.fill(outline);
    strokeWith(ctx, outline, "rgb(255 255 255 / 0.3)", 1 / scale);
  }
  ctx.imageSmoothingQuality = "medium";
  ctx.drawImage(image, 0, 0, frame.w, frame.h);
  strokeWith(ctx, new Path2D(`M0 0H${frame.w}V${frame.h}H0z`), "#fff", 1.5 / scale);
  const [x, y, across, down] = own.box;
  const [wide, tall] = [across, down].map((side) => Math.max(side, MAP_DOT / scale));
  ctx.fillStyle = colourOf(own);
  ctx.fillRect(x + (across - wide) / 2, y + (down - tall) / 2, wide, tall);
  ctx.restore();
}

/**
 * The square that the chosen box's ring fills, if it is small enough to have one.
 * @param {Rect} box On screen.
 */
export function ringAround({ x, y, w, h }) {
  if (Math.hypot(w, h) > 1.5 * RING) return null;
  return rectOf([x + w / 2 - RING, y + h / 2 - RING, 2 * RING, 2 * RING]);
}

/**
 * Outline the boxes that are no targets, and ring the chosen box if it is tiny.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Shape[]} lost
 * @param {Shape | null} chosen
 * @param {(shape: Shape) => Weight} emphasis
 */
export function drawSampleMarks(ctx, camera, lost, chosen, emphasis) {
  /** @type {(start: number, side: number, screen: number) => number[]} */
  const edges = (start, side, screen) =>
    [start - GAP, start + side + GAP].map((edge) => clamp(edge, -OFF_SCREEN, screen + OFF_SCREEN));
  const frame = camera.toScreen(camera.bounds);
  const inside = new Path2D(`M${frame.x} ${frame.y}h${frame.w}v${frame.h}h${-frame.w}z`);
  for (const shape of lost) {
    const weight = emphasis(shape);
    if (!shape.box || !(state.layers.has("boxes") || weight === "strong")) continue;
    const { x, y, w, h } = camera.toScreen(rectOf(shape.box));
    const [left, right] = edges(x, w, camera.screen.w);
    const [top, bottom] = edges(y, h, camera.screen.h);
    const path = new Path2D();
    path.rect(left, top, right - left, bottom - top);
    const width = weight === "strong" ? 2 : 1.25;
    ctx.save();
    if (weight !== "strong") ctx.clip(inside);
    ctx.globalAlpha = weight === "faint" ? 0.45 : 1;
    strokeWith(ctx, path, DARK, width + 1.25);
    ctx.setLineDash([2 * width, 1.6 * width]);
    strokeWith(ctx, path, LOST_COLOUR, width);
    ctx.restore();
  }

  const around = chosen?.box && ringAround(camera.toScreen(rectOf(chosen.box)));
  if (!around) return;
  const ring = new Path2D();
  ring.arc(around.x + RING, around.y + RING, RING, 0, 2 * Math.PI);
  strokeWith(ctx, ring, DARK, 4);
  strokeWith(ctx, ring, "#fff", 2);
}
