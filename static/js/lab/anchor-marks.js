// What to draw for a set of anchors. A few are outlined; many become dots in one bitmap, so that a
// frame costs the same however many there are.

import { setup } from "anchorscope/core/context.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { asPixel, rgbOf } from "anchorscope/draw/colour.js";
import { LABELS } from "anchorscope/lab/anchors.js";

/** @import { Rect } from "anchorscope/core/types.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @typedef {keyof typeof LABELS} Kind */
/** @typedef {{solid: Rect[], dashed: Rect[], dots: HTMLCanvasElement | null}} Marks */

const DOTS_SIDE = 1800; // the dot bitmap's longer side, at most

/** @type {WeakMap<Anchors, Map<string, Marks>>} */
const cache = new WeakMap();
let points = { key: "", dots: h("canvas") };

/**
 * Positives that come from the fallback are dashed, and so are ignored anchors.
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
 * A dot for each grid point in scope. They outlive any change that leaves the grid as it is.
 * @param {Anchors} anchors
 */
export function gridPoints(anchors) {
  const grids = anchors.levels.map(({ rows, columns, origin_xy, stride_xy }) => [
    rows,
    columns,
    origin_xy,
    stride_xy,
  ]);
  const key = JSON.stringify([grids, anchors.frame.padded_wh, anchors.scope.level]);
  if (key !== points.key)
    points = { key, dots: dotsOf(anchors, survey(anchors, () => true, 0).cells, "#ffffff") };
  return points.dots;
}

/** @type {typeof marksOf} */
function makeMarks(anchors, kind, object) {
  const { labels, positives, thresholds } = anchors;
  const label = LABELS[kind];
  /** @type {Map<number, boolean>} Whether each positive of the object comes from the fallback. */
  const owned = new Map();
  for (let k = 0; kind === "positive" && k < positives.anchors.length; k++) {
    if ((object ?? positives.objects[k]) === positives.objects[k])
      owned.set(positives.anchors[k], positives.by_fallback[k] === 1);
  }
  /** @param {number} index */
  const wanted = (index) => {
    if (labels[index] !== label) return false;
    if (kind === "positive") return owned.has(index);
    return (
      kind === "negative" || object === null || anchors.iou(index, object) >= (thresholds[0] ?? 1)
    );
  };

  const { cells, few } = survey(anchors, wanted, setup.max_outlines[kind]);
  if (!few)
    return { solid: [], dashed: [], dots: dotsOf(anchors, cells, setup.anchor_colours[kind]) };
  /** @param {boolean} dashed */
  const rects = (dashed) =>
    few
      .filter((index) => (owned.get(index) ?? kind === "ignored") === dashed)
      .map((index) => anchors.toImage(anchors.box(index)));
  return { solid: rects(false), dashed: rects(true), dots: null };
}

/**
 * Flag each level's cells that hold a wanted anchor in scope, and list those anchors if few.
 * @param {Anchors} anchors
 * @param {(index: number) => boolean} wanted
 * @param {number} most
 */
function survey(anchors, wanted, most) {
  /** @type {number[]} */
  const found = [];
  const cells = anchors.levels.map(({ rows, columns, shapes_wh, shape_major }, level) => {
    const flags = new Uint8Array(rows * columns);
    const step = shape_major ? 1 : shapes_wh.length;
    for (const shape of shapes_wh.keys()) {
      if (!anchors.inScope(level, shape)) continue;
      const first = anchors.index({ level, shape, row: 0, column: 0 });
      for (let cell = 0; cell < flags.length; cell++) {
        if (!wanted(first + cell * step)) continue;
        flags[cell] = 1;
        if (found.length <= most) found.push(first + cell * step);
      }
    }
    return flags;
  });
  return { cells, few: found.length <= most ? found : null };
}

/**
 * A dot at each flagged cell's centre, larger on coarser levels, over the whole network input.
 * @param {Anchors} anchors
 * @param {Uint8Array[]} cells
 * @param {string} colour As #rrggbb.
 */
function dotsOf(anchors, cells, colour) {
  const scale = Math.min(2, DOTS_SIDE / Math.max(...anchors.frame.padded_wh));
  const [width, height] = anchors.frame.padded_wh.map((side) => Math.ceil(side * scale));
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const packed = asPixel(rgbOf(colour));
  anchors.levels.forEach(({ origin_xy, stride_xy, stride, columns }, level) => {
    const side = Math.max(1, Math.round(scale * Math.min(0.65 * Math.log2(stride + 1), 5)));
    for (let cell = 0; cell < cells[level].length; cell++) {
      if (!cells[level][cell]) continue;
      const left = Math.round((origin_xy[0] + (cell % columns) * stride_xy[0]) * scale - side / 2);
      const top = Math.round(
        (origin_xy[1] + Math.floor(cell / columns) * stride_xy[1]) * scale - side / 2,
      );
      for (let y = Math.max(top, 0); y < Math.min(top + side, height); y++) {
        for (let x = Math.max(left, 0); x < Math.min(left + side, width); x++)
          pixels[y * width + x] = packed;
      }
    }
  });
  const canvas = h("canvas", { width, height });
  context2d(canvas).putImageData(image, 0, 0);
  return canvas;
}
