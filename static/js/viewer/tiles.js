// A large image comes shrunk. The tiles that are in view bring its detail and its true values.

import { dataset, hasServer, source } from "anchorscope/core/context.js";
import { ALL_CHANNELS, Pixels, SERVED_EXACT_PIXELS } from "anchorscope/viewer/pixels.js";

/** @import { ItemView } from "anchorscope/api.js" */
/** @import { Point } from "anchorscope/draw/rect.js" */
/** @import { Viewport } from "anchorscope/viewer/pixels.js" */
/** @typedef {Pick<ItemView, "id" | "width" | "height">} Item */
/** @typedef {{column: number, row: number, step: number}} Tile It is shrunk `step` times. */

// These two repeat `app/render/thumbnails.py`.
const SIDE = 512;
const MAX_WHOLE_SIDE = 8192;
const MOST_KEPT = 160; // tiles, of 1 MB each
const MOST_LOADING = 3; // which leaves the browser connections for the panels

/** @param {Tile} tile */
const keyOf = ({ column, row, step }) => `${column} ${row} ${step}`;

/** @param {Item} item */
export function hasTiles({ width, height }) {
  const isLarge = width * height > SERVED_EXACT_PIXELS || Math.max(width, height) > MAX_WHOLE_SIDE;
  return hasServer && isLarge && !dataset.packed_shape;
}

export class TiledPixels extends Pixels {
  #item;
  #onload;
  /** @type {Map<string, Pixels | null>} The least recently used first; null if it is unreadable. */
  #loaded = new Map();
  /** @type {Set<string>} */
  #loading = new Set();
  /** @type {Tile[]} Those of the last frame, from its middle outwards. */
  #inView = [];
  /** @type {Tile[]} The one whose values were last asked for. */
  #pointedAt = [];
  #closed = new AbortController();

  /**
   * @param {ImageBitmap} bitmap The whole image, shrunk.
   * @param {Item} item
   * @param {(load: Promise<void>) => void} onload Hears of each tile that starts to load.
   */
  constructor(bitmap, item, onload) {
    super(bitmap);
    this.#item = item;
    this.#onload = onload;
  }

  get exact() {
    return true;
  }

  covers() {
    return true;
  }

  /** @param {Point} point There are no values until its tile has come. */
  at({ x, y }) {
    if (x < 0 || y < 0 || x >= this.#item.width || y >= this.#item.height) return [];
    const tile = { column: Math.floor(x / SIDE), row: Math.floor(y / SIDE), step: 1 };
    this.#pointedAt = [tile];
    this.#loadMore();
    return this.#loaded.get(keyOf(tile))?.at({ x: x % SIDE, y: y % SIDE }) ?? [];
  }

  /** @type {Pixels["draw"]} */
  draw(ctx, camera, rect, channel) {
    const step = 2 ** Math.max(0, Math.round(-Math.log2(camera.zoom * devicePixelRatio)));
    const isFinerThanWhole = rect.w / step > 1.25 * this.image(ALL_CHANNELS).width;
    this.#inView = isFinerThanWhole || step === 1 ? this.#tilesIn(camera, step) : [];
    this.#loadMore();
    super.draw(ctx, camera, rect, channel);
    for (const tile of this.#inView) {
      const pixels = this.#loaded.get(keyOf(tile));
      if (!pixels) continue;
      this.#loaded.delete(keyOf(tile));
      this.#loaded.set(keyOf(tile), pixels);
      const side = SIDE * step;
      const [x, y] = [tile.column * side, tile.row * side];
      const [w, h] = [Math.min(side, rect.w - x), Math.min(side, rect.h - y)];
      pixels.draw(ctx, camera, { x, y, w, h }, channel);
    }
  }

  close() {
    this.#closed.abort();
  }

  /**
   * @param {Viewport} camera
   * @param {number} step
   */
  #tilesIn(camera, step) {
    const side = SIDE * step;
    const from = camera.toImage({ x: 0, y: 0 });
    const to = camera.toImage({ x: camera.screen.w, y: camera.screen.h });
    /** @type {Tile[]} */
    const tiles = [];
    const first = (/** @type {number} */ start) => Math.max(0, Math.floor(start / side));
    for (let row = first(from.y); row * side < Math.min(to.y, this.#item.height); row++) {
      for (let column = first(from.x); column * side < Math.min(to.x, this.#item.width); column++) {
        tiles.push({ column, row, step });
      }
    }
    const [x, y] = [(from.x + to.x) / 2, (from.y + to.y) / 2];
    const distance = (/** @type {Tile} */ { column, row }) =>
      Math.hypot((column + 0.5) * side - x, (row + 0.5) * side - y);
    return tiles.sort((a, b) => distance(a) - distance(b));
  }

  #loadMore() {
    for (const tile of [...this.#pointedAt, ...this.#inView]) {
      const key = keyOf(tile);
      if (this.#loading.size >= MOST_LOADING || this.#closed.signal.aborted) return;
      if (!this.#loaded.has(key) && !this.#loading.has(key)) this.#onload(this.#load(tile));
    }
  }

  /** @param {Tile} tile If the connection fails, the next frame asks again. */
  async #load(tile) {
    const key = keyOf(tile);
    this.#loading.add(key);
    try {
      const bitmap = await source.imageTile(this.#item.id, tile, this.#closed.signal);
      this.#loaded.set(key, bitmap && new Pixels(bitmap));
    } finally {
      this.#loading.delete(key);
    }
    const [oldest] = this.#loaded.keys();
    if (this.#loaded.size > MOST_KEPT + this.#inView.length) this.#loaded.delete(oldest);
    this.#loadMore();
  }
}
