// Thumbnails that are asked for together share a request, which costs more than they do.

import { request } from "anchorscope/core/http.js";

/** @import { TileId } from "anchorscope/api.js" */
/** @typedef {{tile: TileId, size: number, signal?: AbortSignal, settle: (file: Promise<Blob>) => void}} Pending */

const MOST_TILES = 16;
const MOST_CHARACTERS = 3000; // proxies refuse long addresses

/** Gathers the thumbnails that are asked for in one task into requests of `MOST_TILES`. */
export class ThumbnailQueue {
  /** @type {Pending[]} */
  #waiting = [];
  #urlOf;

  /** @param {(tiles: string, size: number) => string} urlOf */
  constructor(urlOf) {
    this.#urlOf = urlOf;
  }

  /**
   * A thumbnail's encoded file.
   * @param {TileId} tile
   * @param {number} size
   * @param {AbortSignal} [signal]
   * @returns {Promise<Blob>}
   */
  file({ item, object, prediction, box }, size, signal) {
    const tile = { item, object, prediction, box };
    const [first] = this.#waiting;
    const length = encodeURIComponent(tilesText([...this.#waiting, { tile }])).length;
    const full = this.#waiting.length === MOST_TILES || length > MOST_CHARACTERS;
    if (full || first?.size !== size) this.#send();
    if (!this.#waiting.length) queueMicrotask(() => this.#send());
    return new Promise((settle) => this.#waiting.push({ tile, size, signal, settle }));
  }

  /** The request is abandoned once all of its thumbnails are. */
  #send() {
    const batch = this.#waiting.splice(0);
    if (!batch.length) return;
    const controller = new AbortController();
    const url = this.#urlOf(tilesText(batch), batch[0].size);
    const files = request(url, { signal: controller.signal }, async (response) =>
      (await response.formData()).getAll("image"),
    );
    for (const [place, { signal, settle }] of batch.entries()) {
      signal?.addEventListener("abort", () => {
        if (batch.every((each) => each.signal?.aborted)) controller.abort();
      });
      settle(files.then((all) => /** @type {File} */ (all[place])));
    }
  }
}

/** @param {{tile: TileId}[]} batch */
function tilesText(batch) {
  return JSON.stringify(
    batch.map(({ tile }) => tile),
    (_, value) => value ?? undefined,
  );
}
