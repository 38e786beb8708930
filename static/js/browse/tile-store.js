// The tiles near the viewport and their pixels. What scrolls away is abandoned, then forgotten.

import { dataset, setup, source } from "anchorscope/core/context.js";

/** @import { Rect, Tile } from "anchorscope/core/types.js" */
/** @typedef {{tiles: Tile[], sheet: ImageBitmap | null}} Batch */
/** @typedef {{bitmap: ImageBitmap, from: Rect}} Pixels */

/**
 * Loads what is wanted, in order, a few at a time, and keeps the most recently wanted.
 * @template T
 */
class Loader {
  /** @type {Map<string, T>} */
  #loaded = new Map();
  /** @type {Map<string, AbortController>} */
  #loading = new Map();
  /** @type {Set<string>} */
  #failed = new Set();
  #options;

  /**
   * @param {object} options
   * @param {number} options.parallel
   * @param {number} options.spare How many values to keep beyond those wanted.
   * @param {(value: T) => void} options.release
   * @param {(error?: Error) => void} options.settled
   */
  constructor(options) {
    this.#options = options;
  }

  get busy() {
    return this.#loading.size > 0;
  }

  /** @param {string} key */
  get(key) {
    return this.#loaded.get(key);
  }

  /** @param {Map<string, (signal: AbortSignal) => Promise<T>>} wanted Most urgent first. */
  want(wanted) {
    for (const [key, controller] of this.#loading) {
      if (wanted.has(key)) continue;
      controller.abort();
      this.#loading.delete(key);
    }
    for (const [key, load] of wanted) {
      const value = this.#loaded.get(key);
      if (value !== undefined) {
        this.#loaded.delete(key);
        this.#loaded.set(key, value);
      } else if (this.#loading.size < this.#options.parallel) {
        this.#start(key, load);
      }
    }
    for (const [key, value] of this.#loaded) {
      if (this.#loaded.size <= wanted.size + this.#options.spare) break;
      this.#options.release(value);
      this.#loaded.delete(key);
    }
  }

  retry() {
    this.#failed.clear();
  }

  /**
   * @param {string} key
   * @param {(signal: AbortSignal) => Promise<T>} load
   */
  async #start(key, load) {
    if (this.#loading.has(key) || this.#failed.has(key)) return;
    const controller = new AbortController();
    this.#loading.set(key, controller);
    let failure;
    try {
      const value = await load(controller.signal);
      if (controller.signal.aborted) return this.#options.release(value);
      this.#loaded.set(key, value);
    } catch (error) {
      if (controller.signal.aborted) return;
      this.#failed.add(key);
      failure = /** @type {Error} */ (error);
    }
    this.#loading.delete(key);
    this.#options.settled(failure);
  }
}

export class TileStore {
  #batchSize = dataset.packed_shape ? 512 : setup.tile_batch;
  #query = new URLSearchParams();
  #mode = "images";
  #listing = "";
  #revision = 0;
  #thumbnailSize = 256;
  /** @type {number[]} */
  #wanted = [];
  /** @type {Loader<Batch>} */
  #batches;
  /** @type {Loader<ImageBitmap>} */
  #thumbnails;

  /** @param {(error?: Error) => void} settled Called whenever something arrives or fails. */
  constructor(settled) {
    this.#batches = new Loader({
      parallel: 2,
      spare: 24,
      release: (batch) => batch.sheet?.close(),
      settled: (error) => {
        this.want(this.#wanted); // their thumbnails need not wait for the next frame
        settled(error);
      },
    });
    this.#thumbnails = new Loader({ parallel: 48, spare: 200, release: (b) => b.close(), settled });
  }

  get busy() {
    return this.#batches.busy || this.#thumbnails.busy;
  }

  /**
   * @param {URLSearchParams} query
   * @param {string} mode
   */
  list(query, mode) {
    [this.#query, this.#mode, this.#listing] = [query, mode, `${this.#revision} ${mode}?${query}`];
    this.retry();
  }

  /** Their flags have changed. The next `list` asks for them again. */
  forgetTiles() {
    this.#revision += 1;
  }

  /**
   * @param {string} mode
   * @param {number} height A tile's, in device pixels.
   */
  setSize(mode, height) {
    const side = mode === "objects" ? height : height * 1.5;
    // `check` prepares two of these: GRID_SIZES in `app/dataset/thumbnails.py`.
    this.#thumbnailSize = [96, 192, 288, 448, 704].find((size) => size >= side) ?? 1024;
  }

  retry() {
    this.#batches.retry();
    this.#thumbnails.retry();
  }

  /** @param {number[]} indices Most urgent first. */
  want(indices) {
    this.#wanted = indices;
    const [query, mode, count, size] = [
      this.#query,
      this.#mode,
      this.#batchSize,
      this.#thumbnailSize,
    ];
    /** @type {Map<string, (signal: AbortSignal) => Promise<Batch>>} */
    const batches = new Map();
    for (const start of new Set(indices.map((index) => index - (index % count)))) {
      batches.set(this.#batchKey(start), async (signal) => {
        const [tiles, sheet] = await Promise.all([
          source.tiles(query, { mode, start, count }, signal),
          dataset.packed_shape && source.sheet(query, { start, count }, signal),
        ]);
        return { tiles, sheet };
      });
    }
    this.#batches.want(batches);
    if (dataset.packed_shape) return;

    /** @type {Map<string, (signal: AbortSignal) => Promise<ImageBitmap>>} */
    const thumbnails = new Map();
    for (const tile of indices.map((index) => this.tile(index))) {
      if (tile)
        thumbnails.set(this.#thumbnailKey(tile), (signal) => source.thumbnail(tile, size, signal));
    }
    this.#thumbnails.want(thumbnails);
  }

  /**
   * @param {number} index
   * @returns {Tile | undefined}
   */
  tile(index) {
    return this.#batches.get(this.#batchKey(index))?.tiles[index % this.#batchSize];
  }

  /**
   * @param {number} index
   * @returns {Pixels | undefined}
   */
  pixels(index) {
    const tile = this.tile(index);
    if (!tile) return undefined;
    const sheet = this.#batches.get(this.#batchKey(index))?.sheet;
    if (sheet) {
      const [place, [, , w, h]] = [index % this.#batchSize, tile.window];
      const [x, y] = [
        (place % setup.sheet_columns) * w,
        Math.floor(place / setup.sheet_columns) * h,
      ];
      return { bitmap: sheet, from: { x, y, w, h } };
    }
    const bitmap = this.#thumbnails.get(this.#thumbnailKey(tile));
    return bitmap && { bitmap, from: { x: 0, y: 0, w: bitmap.width, h: bitmap.height } };
  }

  /** @param {number} index */
  #batchKey(index) {
    return `${Math.floor(index / this.#batchSize)} ${this.#listing}`;
  }

  /** @param {Tile} tile */
  #thumbnailKey({ item, object, prediction }) {
    return JSON.stringify([item, object, prediction, this.#thumbnailSize]);
  }
}
