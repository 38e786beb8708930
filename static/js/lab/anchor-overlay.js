// Anchors on the stage. A few are outlined; many become dots, drawn once into a cached bitmap.

import { setup, state } from "anchorscope/core/context.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { size } from "anchorscope/core/format.js";
import { rgbOf } from "anchorscope/draw/colour.js";
import { canvasFont } from "anchorscope/draw/labels.js";
import { LABELS } from "anchorscope/lab/anchors.js";

/** @import { Rect } from "anchorscope/core/types.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @import { Camera } from "anchorscope/viewer/camera.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */
/** @typedef {keyof typeof LABELS} Kind */
/** @typedef {{solid: Rect[], dashed: Rect[], dots: HTMLCanvasElement | null}} Marks */

const DOTS_SIDE = 2400; // the dot bitmap's longer side, at most

/** @type {WeakMap<Anchors, Map<string, Marks>>} */
const cache = new WeakMap();

/**
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Anchors} anchors
 * @param {Viewing} viewing
 */
export function drawAnchors(ctx, camera, anchors, viewing) {
  if (state.layers.has("points")) drawDots(ctx, camera, anchors, gridPoints(anchors));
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
    const rects = [anchors.toPicture(anchors.box(index))];
    strokeRects(ctx, camera, rects, "#000", [], width + 2);
    strokeRects(ctx, camera, rects, setup.anchor_colours[anchors.kindOf(index)], [], width);
  };
  if (pointer && state.layers.has("probe")) {
    const [best, ...others] = anchors.under(pointer, chosenNumber);
    const rects = others.map((index) => anchors.toPicture(anchors.box(index)));
    strokeRects(ctx, camera, rects, "rgb(255 255 255 / 0.35)", []);
    if (best !== undefined) outline(best, 2);
  }
  if (chosenAnchor === null) return;
  outline(chosenAnchor, 2);
  const from = camera.toScreen(anchors.toPicture(anchors.box(chosenAnchor)));
  ctx.save();
  ctx.setLineDash([3, 3]);
  ctx.beginPath();
  for (const { object } of anchors.pairsOf(chosenAnchor)) {
    const to = camera.toScreen(anchors.toPicture(anchors.objects[object].box_xyxy ?? [0, 0, 0, 0]));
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

/** @type {WeakMap<Anchors, HTMLCanvasElement>} */
const pointCache = new WeakMap();

/** @param {Anchors} anchors */
function gridPoints(anchors) {
  const known = pointCache.get(anchors);
  if (known) return known;
  const cells = anchors.levels.flatMap(({ rows, columns }, level) =>
    Array.from(
      { length: (anchors.scope.level ?? level) === level ? rows * columns : 0 },
      (_, cell) =>
        anchors.index({ level, shape: 0, row: Math.floor(cell / columns), column: cell % columns }),
    ),
  );
  const dots = dotsOf(anchors, cells, "#ffffff");
  pointCache.set(anchors, dots);
  return dots;
}

/**
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Rect[]} rects Picture pixels.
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
  ctx.drawImage(dots, x, y, w, h);
}

/**
 * @param {Anchors} anchors
 * @param {Kind} kind
 * @param {number | null} object Positive and ignored anchors are limited to this object's.
 */
export function marksOf(anchors, kind, object) {
  const known = cache.get(anchors) ?? new Map();
  cache.set(anchors, known);
  const key = `${kind} ${kind === "negative" ? null : object}`;
  /** @type {Marks} */
  const marks = known.get(key) ?? makeMarks(anchors, kind, object);
  known.set(key, marks);
  return marks;
}

/**
 * Positives that come from the fallback are dashed, and ignored anchors dotted.
 * @param {Anchors} anchors
 * @param {Kind} kind
 * @param {number | null} object
 * @returns {Marks}
 */
function makeMarks(anchors, kind, object) {
  const { labels, positives, thresholds } = anchors;
  /** @type {number[][]} */
  const [solid, dashed] = [[], []];
  /** @param {number} index */
  const wanted = (index) => {
    if (labels[index] !== LABELS[kind]) return false;
    const { level, shape } = anchors.locate(index);
    return anchors.inScope(level, shape);
  };
  if (kind === "positive") {
    positives.anchors.forEach((index, k) => {
      if ((object ?? positives.objects[k]) !== positives.objects[k] || !wanted(index)) return;
      (positives.by_fallback[k] ? dashed : solid).push(index);
    });
  } else {
    const near = kind === "ignored" && object !== null;
    for (let index = 0; index < labels.length; index++) {
      if (!wanted(index) || (near && anchors.iou(index, object) < (thresholds[0] ?? 1))) continue;
      (kind === "ignored" ? dashed : solid).push(index);
    }
  }
  if (solid.length + dashed.length > setup.max_outlines[kind]) {
    return {
      solid: [],
      dashed: [],
      dots: dotsOf(anchors, solid.concat(dashed), setup.anchor_colours[kind]),
    };
  }
  const [solidRects, dashedRects] = [solid, dashed].map((own) =>
    own.map((index) => anchors.toPicture(anchors.box(index))),
  );
  return { solid: solidRects, dashed: dashedRects, dots: null };
}

/**
 * A dot at each anchor's centre, larger on coarser levels, over the whole network input.
 * @param {Anchors} anchors
 * @param {number[]} indices
 * @param {string} colour As #rrggbb.
 */
export function dotsOf(anchors, indices, colour) {
  const scale = Math.min(2, DOTS_SIDE / Math.max(...anchors.frame.padded_wh));
  const [width, height] = anchors.frame.padded_wh.map((side) => Math.ceil(side * scale));
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const [packed] = new Uint32Array(Uint8Array.of(...rgbOf(colour), 255).buffer);
  for (const index of indices) {
    const { level, row, column } = anchors.locate(index);
    const { origin_xy, stride_xy, stride } = anchors.levels[level];
    const side = Math.max(1, Math.round(scale * Math.min(0.75 * Math.log2(stride + 1), 5)));
    const left = Math.round((origin_xy[0] + column * stride_xy[0]) * scale - side / 2);
    const top = Math.round((origin_xy[1] + row * stride_xy[1]) * scale - side / 2);
    const [from, to] = [Math.max(left, 0), Math.min(left + side, width)];
    for (let y = Math.max(top, 0); y < Math.min(top + side, height); y++) {
      for (let x = from; x < to; x++) pixels[y * width + x] = packed;
    }
  }
  const canvas = h("canvas", { width, height });
  context2d(canvas).putImageData(image, 0, 0);
  return canvas;
}

/**
 * The padded network input, under the picture.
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
