// An assignment from the server, with the geometry to place any of its anchors.

import { clamp, largest } from "anchorscope/core/numbers.js";

/** @import { LevelView } from "anchorscope/api.js" */
/** @import { Assignment } from "anchorscope/core/decode.js" */
/** @import { Point, Quad, Rect } from "anchorscope/draw/rect.js" */
/** @typedef {{level: number | null, shape: number | null}} Scope */
/** @typedef {{level: number, shape: number, row: number, column: number}} Location */

export const LABELS = { positive: 1, ignored: -1, negative: 0 };

/**
 * An anchor is known by its index in the framework's order, and an object by its index in the
 * image.
 */
export class Anchors {
  /**
   * @param {Assignment} assignment
   * @param {URLSearchParams} view What it was asked for with.
   */
  constructor(assignment, view) {
    this.view = view;
    this.transform = assignment.frame;
    this.thresholds = assignment.thresholds;
    this.usesIou = assignment.uses_iou;
    this.levels = assignment.levels;
    this.labels = assignment.labels;
    this.positives = assignment.positives;
    this.objects = assignment.objects;
    this.heatmap = assignment.heatmap;
    this.heatScale = assignment.heat_scale;
    this.measures = assignment.measures;
    this.candidatesOnly = assignment.candidates_only;
    /** The boxes that the queries predict. It is empty without a model, and null for anchors. */
    this.queries = assignment.queries;
    this.warnings = assignment.warnings;
    this.recipeNotes = assignment.recipe_notes;
    this.explanation = assignment.explanation;
    /** What the framework adds to x2 − x1 for a box's side, and for the side of an overlap. */
    this.sideExtra = assignment.pixels === "continuous" ? 0 : 1;
    this.overlapExtra = assignment.pixels === "inclusive" ? 1 : 0;
    const chosen = (/** @type {string} */ key) => (view.has(key) ? Number(view.get(key)) : null);
    /** The level and the shape that the view is limited to, if any. */
    this.scope = { level: chosen("level"), shape: chosen("shape") };
  }

  /** The padded network input, in image pixels. */
  get inputRect() {
    const [width, height] = this.transform.padded_wh;
    return this.toImage([0, 0, width - this.sideExtra, height - this.sideExtra]);
  }

  /**
   * A box of the network input, in image pixels.
   * @param {Quad} box xyxy in input pixels.
   * @returns {Rect}
   */
  toImage([x1, y1, x2, y2]) {
    const { scale_xy: scale, pad_xy: pad } = this.transform;
    return {
      x: (x1 - pad[0]) / scale[0],
      y: (y1 - pad[1]) / scale[1],
      w: (x2 - x1 + this.sideExtra) / scale[0],
      h: (y2 - y1 + this.sideExtra) / scale[1],
    };
  }

  /**
   * @param {number} level
   * @param {number} shape
   * @param {Scope} scope
   */
  inScope(level, shape, scope = this.scope) {
    return (scope.level ?? level) === level && (scope.shape ?? shape) === shape;
  }

  /**
   * The index of the anchor at a location.
   * @param {Location} location
   */
  index({ level, shape, row, column }) {
    const { first, rows, columns, shapes_wh, shape_major } = this.levels[level];
    if (shape_major) return first + (shape * rows + row) * columns + column;
    return first + (row * columns + column) * shapes_wh.length + shape;
  }

  /**
   * The inverse of `index`.
   * @param {number} index
   * @returns {Location}
   */
  locate(index) {
    const level = this.levels.findLastIndex(({ first }) => first <= index);
    const { first, rows, columns, shapes_wh, shape_major } = this.levels[level];
    const offset = index - first;
    const shapes = shapes_wh.length;
    const shape = shape_major ? Math.floor(offset / (rows * columns)) : offset % shapes;
    const cell = shape_major ? offset % (rows * columns) : Math.floor(offset / shapes);
    return { level, shape, row: Math.floor(cell / columns), column: cell % columns };
  }

  /**
   * @param {number} index
   * @returns {Quad} xyxy in input pixels.
   */
  box(index) {
    if (this.queries) return /** @type {Quad} */ (this.queries[index] ?? [0, 0, 0, 0]);
    const { level, shape, row, column } = this.locate(index);
    const { origin_xy, stride_xy, shapes_wh } = this.levels[level];
    const x = origin_xy[0] + column * stride_xy[0];
    const y = origin_xy[1] + row * stride_xy[1];
    const [halfW, halfH] = shapes_wh[shape].map((side) => (side - this.sideExtra) / 2);
    return [x - halfW, y - halfH, x + halfW, y + halfH];
  }

  /**
   * An anchor in image pixels.
   * @param {number} index
   */
  rect(index) {
    return this.toImage(this.box(index));
  }

  /**
   * An anchor as a candidate of the explained object, if a model's outputs rank it among the best.
   * @param {number} index
   */
  candidate(index) {
    return this.explanation?.ranking?.candidates.find(({ anchor }) => anchor === index);
  }

  /**
   * The anchors in scope whose cell holds a point, highest IoU first.
   * @param {Point} point Image pixels.
   * @param {number | null} object See `best`.
   * @param {Scope} scope
   */
  under({ x, y }, object, scope = this.scope) {
    if (this.queries) return [];
    const { scale_xy: scale, pad_xy: pad } = this.transform;
    /** @type {(level: LevelView, axis: number, value: number, cells: number) => number} */
    const nearest = ({ origin_xy, stride_xy }, axis, value, cells) => {
      const input = value * scale[axis] + pad[axis] - this.sideExtra / 2;
      return clamp(Math.round((input - origin_xy[axis]) / stride_xy[axis]), 0, cells - 1);
    };
    const found = this.levels.flatMap((grid, level) => {
      const column = nearest(grid, 0, x, grid.columns);
      const row = nearest(grid, 1, y, grid.rows);
      return grid.shapes_wh.flatMap((_, shape) =>
        this.inScope(level, shape, scope) ? this.index({ level, shape, row, column }) : [],
      );
    });
    const ious = new Map(found.map((index) => [index, this.best(index, object).iou]));
    return found.sort((a, b) => (ious.get(b) ?? 0) - (ious.get(a) ?? 0));
  }

  /**
   * An anchor's label as a word.
   * @param {number} index
   */
  kindOf(index) {
    return /** @type {const} */ (["ignored", "negative", "positive"])[this.labels[index] + 1];
  }

  /**
   * The objects for which an anchor is positive, each once.
   * @param {number} index
   */
  pairsOf(index) {
    const { anchors, objects, by_fallback, targets } = this.positives;
    /** @type {{object: number, byFallback: boolean, target: number[]}[]} */
    const pairs = [];
    // The pairs are sorted by anchor, and a rule may repeat one.
    for (let k = anchors.indexOf(index); k >= 0 && anchors[k] === index; k++) {
      const target = [...targets.subarray(4 * k, 4 * k + 4)];
      if (pairs.at(-1)?.object === objects[k]) continue;
      pairs.push({ object: objects[k], byFallback: by_fallback[k] === 1, target });
    }
    return pairs;
  }

  /**
   * An anchor's IoU with the given object, or else with the first that overlaps it best.
   * @param {number} index
   * @param {number | null} object
   * @returns {{object: number | null, iou: number}}
   */
  best(index, object) {
    if (object !== null) return { object, iou: this.iou(index, object) };
    const ious = this.objects.map((_, number) => this.iou(index, number));
    const iou = largest(ious, 0);
    return { object: iou ? ious.indexOf(iou) : null, iou };
  }

  /**
   * An anchor's IoU with an object, for display. It can differ from the framework's float32 in the
   * seventh decimal.
   * @param {number} index
   * @param {number} object
   */
  iou(index, object) {
    const a = this.box(index);
    const b = this.objects[object]?.box_xyxy;
    if (!b) return 0;
    const w = Math.min(a[2], b[2]) - Math.max(a[0], b[0]) + this.overlapExtra;
    const h = Math.min(a[3], b[3]) - Math.max(a[1], b[1]) + this.overlapExtra;
    if (w <= 0 || h <= 0) return 0;
    return (w * h) / (this.area(a) + this.area(b) - w * h);
  }

  /** @param {Quad} box xyxy in input pixels. */
  area([x1, y1, x2, y2]) {
    return (x2 - x1 + this.sideExtra) * (y2 - y1 + this.sideExtra);
  }
}
