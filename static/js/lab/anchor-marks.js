// What to draw for a set of anchors. A few are outlined; many become dots in one bitmap, so that a
// frame costs the same however many there are.

import { setup } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";
import { asPixel, rasterCanvas, rgbOf } from "anchorscope/draw/canvas.js";
import { LABELS } from "anchorscope/lab/anchors.js";

/** @import { Rect } from "anchorscope/draw/rect.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @typedef {keyof typeof LABELS} Kind */
/** @typedef {{solid: Rect[], dashed: Rect[], dots: HTMLCanvasElement | null}} Marks */

const DOTS_SIDE = 1800; // the dot bitmap's longer side, at most

/** @type {WeakMap<Anchors, Map<string, Marks>>} */
const cache = new WeakMap();
let lastGrid = { key: "", dots: h("canvas") };

/**
 * What to draw for one kind of anchor. Ignored anchors are dashed, and so are positives that come
 * from the fallback.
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
  const key = JSON.stringify([grids, anchors.transform.padded_wh, anchors.scope.level]);
  if (key !== lastGrid.key) {
    lastGrid = { key, dots: dotsOf(anchors, survey(anchors, () => true, 0).cells, "#ffffff") };
  }
  return lastGrid.dots;
}

/** @type {typeof marksOf} */
function makeMarks(anchors, kind, object) {
  const { labels, thresholds } = anchors;
  const label = LABELS[kind];
  const owned = kind === "positive" ? positivesOf(anchors, object) : new Map();
  /** @param {number} index */
  const wanted = (index) => {
    if (labels[index] !== label) return false;
    if (kind === "positive") return owned.has(index);
    if (kind === "negative" || object === null) return true;
    return anchors.iou(index, object) >= (thresholds[0] ?? 1);
  };

  const most = anchors.queries ? Infinity : setup.max_outlines[kind]; // a query has no grid point
  const { cells, few } = survey(anchors, wanted, most);
  if (!few) {
    return { solid: [], dashed: [], dots: dotsOf(anchors, cells, setup.anchor_colours[kind]) };
  }
  /** @param {boolean} dashed */
  const rects = (dashed) =>
    few
      .filter((index) => (owned.get(index) ?? kind === "ignored") === dashed)
      .map((index) => anchors.rect(index));
  return { solid: rects(false), dashed: rects(true), dots: null };
}

/**
 * The positive anchors of one object or of all, each with whether it comes from the fallback.
 * @param {Anchors} anchors
 * @param {number | null} object
 */
function positivesOf({ positives }, object) {
  /** @type {Map<number, boolean>} */
  const owned = new Map();
  for (let k = 0; k < positives.anchors.length; k++) {
    if (object === null || positives.objects[k] === object) {
      owned.set(positives.anchors[k], positives.by_fallback[k] === 1);
    }
  }
  return owned;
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
  const scale = Math.min(2, DOTS_SIDE / Math.max(...anchors.transform.padded_wh));
  const [width, height] = anchors.transform.padded_wh.map((side) => Math.ceil(side * scale));
  const pixel = asPixel(rgbOf(colour));
  return rasterCanvas(width, height, (pixels) => {
    for (const [level, { origin_xy, stride_xy, stride, columns }] of anchors.levels.entries()) {
      const side = Math.max(1, Math.round(scale * Math.min(0.65 * Math.log2(stride + 1), 5)));
      for (let cell = 0; cell < cells[level].length; cell++) {
        if (!cells[level][cell]) continue;
        const centreX = origin_xy[0] + (cell % columns) * stride_xy[0];
        const centreY = origin_xy[1] + Math.floor(cell / columns) * stride_xy[1];
        const left = Math.round(centreX * scale - side / 2);
        const top = Math.round(centreY * scale - side / 2);
        for (let y = Math.max(top, 0); y < Math.min(top + side, height); y++) {
          for (let x = Math.max(left, 0); x < Math.min(left + side, width); x++) {
            pixels[y * width + x] = pixel;
          }
        }
      }
    }
  });
}
