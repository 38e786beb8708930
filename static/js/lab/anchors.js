// An assignment from the server, with the geometry to place any of its anchors.

/** @import { Assignment, Level, Point, Quad, Rect, Scope } from "anchorscope/core/types.js" */
/** @typedef {{level: number, shape: number, row: number, column: number}} Location */

export const LABELS = { positive: 1, ignored: -1, negative: 0 };

export class Anchors {
  /** 1 where a side is x2 − x1 + 1. */
  #reach;

  /**
   * @param {Assignment} assignment
   * @param {URLSearchParams} view What it was asked for with.
   */
  constructor(assignment, view) {
    this.view = view;
    this.frame = assignment.frame;
    this.pixels = assignment.pixels;
    this.thresholds = assignment.thresholds;
    this.levels = assignment.levels;
    this.labels = assignment.labels;
    this.positives = assignment.positives;
    this.objects = assignment.objects;
    this.heatmap = assignment.heatmap;
    this.warnings = assignment.warnings;
    this.recipeNotes = assignment.recipe_notes;
    this.explanation = assignment.explanation;
    this.#reach = this.pixels === "continuous" ? 0 : 1;
    const [level, shape] = ["level", "shape"].map((key) =>
      view.has(key) ? Number(view.get(key)) : null,
    );
    this.scope = { level, shape };
  }

  get usesIou() {
    return this.thresholds.length > 0 || this.objects.some(({ best_iou }) => best_iou !== null);
  }

  /** The padded network input, in image pixels. */
  get inputRect() {
    const [width, height] = this.frame.padded_wh;
    return this.toImage([0, 0, width - this.#reach, height - this.#reach]);
  }

  /**
   * @param {Quad} box xyxy in input pixels.
   * @returns {Rect}
   */
  toImage([x1, y1, x2, y2]) {
    const { scale_xy: scale, pad_xy: pad } = this.frame;
    return {
      x: (x1 - pad[0]) / scale[0],
      y: (y1 - pad[1]) / scale[1],
      w: (x2 - x1 + this.#reach) / scale[0],
      h: (y2 - y1 + this.#reach) / scale[1],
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

  /** @param {Location} location */
  index({ level, shape, row, column }) {
    const { first, rows, columns, shapes_wh, shape_major } = this.levels[level];
    if (shape_major) return first + (shape * rows + row) * columns + column;
    return first + (row * columns + column) * shapes_wh.length + shape;
  }

  /**
   * @param {number} index
   * @returns {Location}
   */
  locate(index) {
    const level = this.levels.findLastIndex(({ first }) => first <= index);
    const { first, rows, columns, shapes_wh, shape_major } = this.levels[level];
    const [own, shapes] = [index - first, shapes_wh.length];
    const shape = shape_major ? Math.floor(own / (rows * columns)) : own % shapes;
    const cell = shape_major ? own % (rows * columns) : Math.floor(own / shapes);
    return { level, shape, row: Math.floor(cell / columns), column: cell % columns };
  }

  /**
   * @param {number} index
   * @returns {Quad} xyxy in input pixels.
   */
  box(index) {
    const { level, shape, row, column } = this.locate(index);
    const { origin_xy, stride_xy, shapes_wh } = this.levels[level];
    const [x, y] = [origin_xy[0] + column * stride_xy[0], origin_xy[1] + row * stride_xy[1]];
    const [halfW, halfH] = shapes_wh[shape].map((side) => (side - this.#reach) / 2);
    return [x - halfW, y - halfH, x + halfW, y + halfH];
  }

  /**
   * The anchors in scope whose cell holds a point, highest IoU first.
   * @param {Point} point Image pixels.
   * @param {number | null} object See `best`.
   * @param {Scope} scope
   */
  under({ x, y }, object, scope = this.scope) {
    const { scale_xy: scale, pad_xy: pad } = this.frame;
    /** @type {(level: Level, axis: number, value: number, cells: number) => number} */
    const nearest = ({ origin_xy, stride_xy }, axis, value, cells) => {
      const input = value * scale[axis] + pad[axis] - this.#reach / 2;
      return Math.min(
        Math.max(Math.round((input - origin_xy[axis]) / stride_xy[axis]), 0),
        cells - 1,
      );
    };
    const found = this.levels.flatMap((own, level) => {
      const [column, row] = [nearest(own, 0, x, own.columns), nearest(own, 1, y, own.rows)];
      return own.shapes_wh.flatMap((_, shape) =>
        this.inScope(level, shape, scope) ? this.index({ level, shape, row, column }) : [],
      );
    });
    const ious = new Map(found.map((index) => [index, this.best(index, object).iou]));
    return found.sort((a, b) => (ious.get(b) ?? 0) - (ious.get(a) ?? 0));
  }

  /** @param {number} index */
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
    const iou = ious.reduce((a, b) => Math.max(a, b), 0);
    return { object: iou ? ious.indexOf(iou) : null, iou };
  }

  /**
   * For display: it can differ from the framework's float32 in the seventh decimal.
   * @param {number} index
   * @param {number} object
   */
  iou(index, object) {
    const [a, b] = [this.box(index), this.objects[object]?.box_xyxy];
    if (!b) return 0;
    const extra = this.pixels === "inclusive" ? 1 : 0;
    const [w, h] = [0, 1].map((k) =>
      Math.max(Math.min(a[k + 2], b[k + 2]) - Math.max(a[k], b[k]) + extra, 0),
    );
    const [areaA, areaB] = [a, b].map(
      ([x1, y1, x2, y2]) => (x2 - x1 + this.#reach) * (y2 - y1 + this.#reach),
    );
    return w * h && (w * h) / (areaA + areaB - w * h);
  }
}
