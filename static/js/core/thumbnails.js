// Thumbnails that are asked for together share a request, which costs more than they do.

/** @import { Stop } from "anchorscope/core/types.js" */
/** @typedef {{stop: Stop, size: number, signal?: AbortSignal, settle: (file: Promise<Blob>) => void}} Wish */

const MOST_STOPS = 16;
const MOST_CHARACTERS = 3000; // proxies refuse long addresses

export class ThumbnailQueue {
  /** @type {Wish[]} */
  #waiting = [];
  #fetch;

  /** @param {(stops: string, size: number, signal: AbortSignal) => Promise<Response>} fetch */
  constructor(fetch) {
    this.#fetch = fetch;
  }

  /**
   * @param {Stop} stop
   * @param {number} size
   * @param {AbortSignal} [signal]
   * @returns {Promise<Blob>}
   */
  file({ item, object, prediction }, size, signal) {
    const stop = { item, object, prediction };
    const [first] = this.#waiting;
    const length = encodeURIComponent(stopsText([...this.#waiting, { stop }])).length;
    const full = this.#waiting.length === MOST_STOPS || length > MOST_CHARACTERS;
    if (full || first?.size !== size) this.#send();
    if (!this.#waiting.length) queueMicrotask(() => this.#send());
    return new Promise((settle) => this.#waiting.push({ stop, size, signal, settle }));
  }

  /** The request is abandoned once all of its thumbnails are. */
  #send() {
    const wishes = this.#waiting.splice(0);
    if (!wishes.length) return;
    const controller = new AbortController();
    const form = this.#fetch(stopsText(wishes), wishes[0].size, controller.signal);
    const files = form.then(async (response) => (await response.formData()).getAll("image"));
    for (const [place, { signal, settle }] of wishes.entries()) {
      signal?.addEventListener("abort", () => {
        if (wishes.every((wish) => wish.signal?.aborted)) controller.abort();
      });
      settle(files.then((all) => /** @type {File} */ (all[place])));
    }
  }
}

/** @param {{stop: Stop}[]} wishes */
function stopsText(wishes) {
  return JSON.stringify(
    wishes.map(({ stop }) => stop),
    (_, value) => value ?? undefined,
  );
}
