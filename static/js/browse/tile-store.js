// The tiles near the viewport and their pixels. What scrolls away is abandoned, then forgotten.

import { Loader } from "anchorscope/browse/loader.js";
import { tileSize } from "anchorscope/browse/tile-size.js";
import { dataset, firstTiles, setup, source, state } from "anchorscope/core/context.js";
import { catchUpWith } from "anchorscope/saved/store.js";

/** @import { Tile } from "anchorscope/api.js" */
/** @import { Rect } from "anchorscope/draw/rect.js" */
/** @typedef {{tiles: Tile[], sheet: ImageBitmap | null}} Batch */
/** @typedef {{bitmap: ImageBitmap, from: Rect}} Pixels */

const SHEET_BATCH = 512; // images of CIFAR or MNIST in one request
// `check` prepares two of these sizes: GRID_SIZES in `app/render/thumbnails.py`.
const THUMBNAIL_SIZES = [96, 192, 288, 448, 704];
const LARGEST_THUMBNAIL = 1024;
const USUAL_ASPECT = 1.5; // of a photo, whose longer side a thumbnail's size limits

/** Tiles by their index in the listing. They come in batches, and then their thumbnails do. */
export class TileStore {
  #batchSize = dataset.packed_shape ? SHEET_BATCH : setup.tile_batch;
  /** @type {{query: URLSearchParams, mode: string, caption: string | null, key: string}} */
  #listed = { query: new URLSearchParams(), mode: "images", caption: null, key: "" };
  /** Raise it to have the next `list` ask for the tiles again, as when their flags have changed. */
  revision = 0;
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
    this.#thumbnails = new Loader({
      parallel: 48,
      spare: 200,
      release: (bitmap) => bitmap.close(),
      settled,
    });
  }

  get busy() {
    return this.#batches.busy || this.#thumbnails.busy;
  }

  /**
   * Change the listing, take the smallest thumbnails that suit its tiles, and try again whatever
   * has failed.
   * @param {URLSearchParams} query
   * @param {string} mode
   */
  list(query, mode) {
    const caption = state.get("caption");
    this.#listed = { query, mode, caption, key: `${this.revision} ${caption} ${mode}?${query}` };
    const side = tileSize().size * devicePixelRatio * (mode === "objects" ? 1 : USUAL_ASPECT);
    this.#thumbnailSize = THUMBNAIL_SIZES.find((size) => size >= side) ?? LARGEST_THUMBNAIL;
    this.#batches.retry();
    this.#thumbnails.retry();
  }

  /**
   * Load these tiles and their pixels, and abandon any others.
   * @param {number[]} indices Most urgent first.
   */
  want(indices) {
    this.#wanted = indices;
    const { query, mode, caption } = this.#listed;
    const [count, size] = [this.#batchSize, this.#thumbnailSize];
    const starts = [...new Set(indices.map((index) => index - (index % count)))];
    this.#batches.want(starts, this.#batchKey, async (start, signal) => {
      const [tiles, sheet] = await Promise.all([
        source.tiles(query, { mode, start, count, caption }, signal),
        dataset.packed_shape && source.sheet(query, { start, count }, signal),
      ]);
      await catchUpWith(tiles.flatMap((tile) => [tile, ...tile.shapes, ...tile.specks]));
      return { tiles, sheet };
    });
    if (dataset.packed_shape) return;
    const likely = query.size || mode !== "images" || this.revision ? [] : firstTiles;
    const tiles = indices.flatMap((index) => this.tile(index) ?? likely[index] ?? []);
    this.#thumbnails.want(tiles, this.#thumbnailKey, (tile, signal) =>
      source.thumbnail(tile, size, signal),
    );
  }

  /**
   * @param {number} index
   * @returns {Tile | undefined}
   */
  tile(index) {
    return this.#batches.get(this.#batchKey(index))?.tiles[index % this.#batchSize];
  }

  /**
   * A tile's bitmap and its place in it, if they have arrived.
   * @param {number} index
   * @returns {Pixels | undefined}
   */
  pixels(index) {
    const tile = this.tile(index);
    if (!tile) return undefined;
    const sheet = this.#batches.get(this.#batchKey(index))?.sheet;
    if (sheet) {
      const place = index % this.#batchSize;
      const [, , w, h] = tile.window;
      const x = (place % setup.sheet_columns) * w;
      const y = Math.floor(place / setup.sheet_columns) * h;
      return { bitmap: sheet, from: { x, y, w, h } };
    }
    const bitmap = this.#thumbnails.get(this.#thumbnailKey(tile));
    return bitmap && { bitmap, from: { x: 0, y: 0, w: bitmap.width, h: bitmap.height } };
  }

  /** @param {number} index */
  #batchKey = (index) => `${Math.floor(index / this.#batchSize)} ${this.#listed.key}`;

  /** @param {Tile} tile */
  #thumbnailKey = ({ item, object, prediction, window }) =>
    JSON.stringify([item, object, prediction, window, this.#thumbnailSize]);
}
