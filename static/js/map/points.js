// The map's points, sorted into a grid of cells so that only those in view are visited.
//
// They are painted straight into pixels, which needs no graphics card.

import { clamp } from "anchorscope/core/numbers.js";

/** @import { Point, Rect } from "anchorscope/draw/rect.js" */
/** @typedef {{row: number, count: number, column: number, line: number, distance: number}} Cell */

/** The map's side in its own units, as `lasso` takes them. */
export const EXTENT = 1000;
/** The place of a point without an embedding, and the group of one without a value. */
export const NOWHERE = 0xffff;
const UNIT = EXTENT / (NOWHERE - 1);
const CELL_BITS = 8;
const CELLS = 1 << (16 - CELL_BITS);
const SCATTER = 2_147_483_647; // a prime, whose multiples visit the rows in no order
const [SQUARES, SAMPLED, MOST_NAMED] = [12, 30_000, 24]; // for naming groups on the map
const CLUSTER = (2 * EXTENT) / SQUARES; // how far one reaches from its densest square

/** Some of the rows, by cell, each with its place and its pixel. */
class Layer {
  /**
   * @param {Uint16Array} places
   * @param {Int32Array} pixels Each row's. Only the rows for which `takes` holds are in the layer.
   * @param {(pixel: number) => boolean} takes
   */
  constructor(places, pixels, takes) {
    const total = pixels.length;
    /** @param {number} row */
    const has = (row) => places[2 * row] !== NOWHERE && takes(pixels[row]);
    /** @param {number} row */
    const cellOf = (row) =>
      (places[2 * row + 1] >> CELL_BITS) * CELLS + (places[2 * row] >> CELL_BITS);
    this.starts = new Uint32Array(CELLS * CELLS + 1);
    for (let row = 0; row < total; row++) if (has(row)) this.starts[cellOf(row) + 1]++;
    for (let cell = 0; cell < CELLS * CELLS; cell++) this.starts[cell + 1] += this.starts[cell];
    this.count = this.starts[CELLS * CELLS];
    this.rows = new Uint32Array(this.count);
    this.xs = new Uint16Array(this.count);
    this.ys = new Uint16Array(this.count);
    this.colours = new Int32Array(this.count);
    // In file order, the last split or category would be painted over all the others.
    const [next, stride] = [this.starts.slice(), SCATTER % total];
    for (let k = 0, row = 0; k < total && this.count; k++, row = (row + stride) % total) {
      if (!has(row)) continue;
      const at = next[cellOf(row)]++;
      this.rows[at] = row;
      this.xs[at] = places[2 * row];
      this.ys[at] = places[2 * row + 1];
      this.colours[at] = pixels[row];
    }
  }

  /**
   * The runs of points in the cells that a rectangle touches.
   * @param {Rect} rect
   */
  spans({ x, y, w, h }) {
    const [left, right, top, bottom] = [x, x + w, y, y + h].map(
      (edge) => clamp(edge / UNIT, 0, NOWHERE) >> CELL_BITS,
    );
    return Array.from({ length: bottom - top + 1 }, (_, k) => [
      this.starts[(top + k) * CELLS + left],
      this.starts[(top + k) * CELLS + right + 1],
    ]);
  }
}

export class Points {
  #places;
  #dimmed;
  #selected;

  /**
   * @param {Uint16Array} places Each row's x and y.
   * @param {(row: number) => number} pixelOf Gives 0 for a row that the filter leaves out.
   */
  constructor(places, pixelOf) {
    const pixels = new Int32Array(places.length / 2);
    let [right, bottom] = [0, 0];
    for (let row = 0; row < pixels.length; row++) {
      if (places[2 * row] === NOWHERE) continue;
      pixels[row] = pixelOf(row);
      right = Math.max(right, places[2 * row]);
      bottom = Math.max(bottom, places[2 * row + 1]);
    }
    this.#places = places;
    this.#dimmed = new Layer(places, pixels, (pixel) => pixel === 0);
    this.#selected = new Layer(places, pixels, (pixel) => pixel !== 0);
    /** The size of the box around the points, which is centred on the map. */
    this.size = { w: 2 * right * UNIT - EXTENT, h: 2 * bottom * UNIT - EXTENT };
    this.selected = this.#selected.count;
    this.count = this.selected + this.#dimmed.count;
  }

  /** @param {number} row */
  placeOf(row) {
    return { x: this.#places[2 * row] * UNIT, y: this.#places[2 * row + 1] * UNIT };
  }

  /**
   * About how many points are in a rectangle.
   * @param {Rect} rect
   */
  countIn(rect) {
    const spans = [this.#dimmed, this.#selected].flatMap((layer) => layer.spans(rect));
    return spans.reduce((total, [from, to]) => total + to - from, 0);
  }

  /**
   * Paint the points of a part of the map over a whole image, those that are left out first.
   * @param {ImageData} image
   * @param {Point} corner The image's, in whole pixels from the map's.
   * @param {number} scale Pixels for each unit of the map.
   * @param {{dimmed: number, opacity: number, radius: number}} style
   */
  paint({ data, width, height }, { x: left, y: top }, scale, { dimmed, opacity, radius }) {
    const pixels = new Int32Array(data.buffer);
    const view = { x: left / scale, y: top / scale, w: width / scale, h: height / scale };
    const { offsets, weights, reach } = disc(radius, width, opacity);
    const step = UNIT * scale;
    for (const layer of [this.#dimmed, this.#selected]) {
      const { xs, ys, colours } = layer;
      for (const [from, to] of layer.spans(view)) {
        for (let at = from; at < to; at++) {
          const x = ((xs[at] * step) | 0) - left;
          const y = ((ys[at] * step) | 0) - top;
          if (x <= reach || y <= reach || x >= width - reach || y >= height - reach) continue;
          const colour = colours[at] || dimmed;
          for (let k = 0, centre = y * width + x; k < offsets.length; k++) {
            pixels[centre + offsets[k]] = blend(pixels[centre + offsets[k]], colour, weights[k]);
          }
        }
      }
    }
  }

  /**
   * Divide the map into squares. For each that touches the view and has selected points, give the
   * one nearest to its centre.
   * @param {Rect} view
   * @param {number} side
   */
  mosaic({ x, y, w, h }, side) {
    /** @type {Map<number, Cell>} */
    const cells = new Map();
    const [first, top] = [Math.floor(x / side), Math.floor(y / side)];
    const columns = Math.floor((x + w) / side) - first + 1;
    const lines = Math.floor((y + h) / side) - top + 1;
    const around = { x: first * side, y: top * side, w: columns * side, h: lines * side };
    this.#visit(around, (row, px, py) => {
      const [column, line] = [Math.floor(px / side), Math.floor(py / side)];
      const distance = Math.hypot(px / side - column - 0.5, py / side - line - 0.5);
      const key = (line - top) * columns + column - first;
      const cell = cells.get(key) ?? { row, count: 0, column, line, distance };
      if (distance < cell.distance) Object.assign(cell, { row, distance });
      if (!cell.count++) cells.set(key, cell);
    });
    return [...cells.values()];
  }

  /**
   * The middle of each large group's main cluster, for those that are most of the points somewhere.
   * @param {Uint16Array} codes Each row's group.
   */
  centres(codes) {
    /** @type {Map<number, {code: number, square: number, count: number, x: number, y: number}>} */
    const tallies = new Map();
    const totals = new Uint32Array(SQUARES * SQUARES);
    const { xs, ys, rows } = this.#selected;
    for (let at = 0; at < rows.length; at += Math.ceil(rows.length / SAMPLED)) {
      const [x, y, code] = [xs[at] * UNIT, ys[at] * UNIT, codes[rows[at]]];
      const square = ((ys[at] * SQUARES) >> 16) * SQUARES + ((xs[at] * SQUARES) >> 16);
      const key = code * totals.length + square;
      const own = tallies.get(key) ?? { code, square, count: 0, x: 0, y: 0 };
      tallies.set(key, { code, square, count: own.count + 1, x: own.x + x, y: own.y + y });
      totals[square]++;
    }
    const leading = [...tallies.values()]
      .filter(({ code, square, count }) => code !== NOWHERE && count > 10 + totals[square] / 2)
      .sort((a, b) => b.count - a.count);
    return [...Map.groupBy(leading, ({ code }) => code).values()]
      .slice(0, MOST_NAMED)
      .map((squares) => {
        const [{ code, count, x, y }] = squares;
        const near = squares.filter(
          (own) =>
            Math.hypot(own.x / own.count - x / count, own.y / own.count - y / count) < CLUSTER,
        );
        /** @param {"x" | "y" | "count"} key */
        const sum = (key) => near.reduce((total, own) => total + own[key], 0);
        return { code, x: sum("x") / sum("count"), y: sum("y") / sum("count") };
      });
  }

  /**
   * The row of the nearest selected point within a distance, or null.
   * @param {Point} place
   * @param {number} reach
   * @returns {number | null}
   */
  nearest({ x, y }, reach) {
    let [best, least] = [-1, reach * reach];
    this.#visit({ x: x - reach, y: y - reach, w: 2 * reach, h: 2 * reach }, (row, px, py) => {
      const squared = (px - x) ** 2 + (py - y) ** 2;
      if (squared < least) [best, least] = [row, squared];
    });
    return best < 0 ? null : best;
  }

  /**
   * @param {Rect} rect
   * @param {(row: number, x: number, y: number) => void} callback For each selected point in it.
   */
  #visit(rect, callback) {
    const { xs, ys, rows } = this.#selected;
    for (const [from, to] of this.#selected.spans(rect)) {
      for (let at = from; at < to; at++) {
        const x = xs[at] * UNIT;
        const y = ys[at] * UNIT;
        const isIn = x >= rect.x && x < rect.x + rect.w && y >= rect.y && y < rect.y + rect.h;
        if (isIn) callback(rows[at], x, y);
      }
    }
  }
}

/**
 * The pixels of a dot with a soft edge, as offsets in an image, and weights out of 256.
 * @param {number} radius
 * @param {number} width The image's.
 * @param {number} opacity
 */
function disc(radius, width, opacity) {
  const reach = Math.floor(radius + 0.35);
  const [offsets, weights] = /** @type {number[][]} */ ([[], []]);
  for (let y = -reach; y <= reach; y++) {
    for (let x = -reach; x <= reach; x++) {
      const cover = Math.min(radius + 0.5 - Math.hypot(x, y), 1);
      if (cover < 0.15) continue;
      offsets.push(y * width + x);
      weights.push(256 * cover * opacity);
    }
  }
  return { offsets: Int32Array.from(offsets), weights: Int32Array.from(weights), reach };
}

/**
 * Mix two opaque pixels, two channels at a time.
 * @param {number} under
 * @param {number} over
 * @param {number} weight Of `over`, out of 256.
 */
function blend(under, over, weight) {
  const outer = Math.imul(over & 0xff00ff, weight) + Math.imul(under & 0xff00ff, 256 - weight);
  const middle = Math.imul(over & 0xff00, weight) + Math.imul(under & 0xff00, 256 - weight);
  return 0xff000000 | ((outer >>> 8) & 0xff00ff) | ((middle >>> 8) & 0xff00);
}
