// Running the checks, one depth after another, for as long as the tab is open.

import { source } from "anchorscope/core/context.js";
import { messageOf } from "anchorscope/core/http.js";
import { DEPTHS, showTally } from "anchorscope/findings/tally.js";

export class Checking {
  /** The deepest that is done. */
  depth = DEPTHS[0];
  /** @type {string | null} Why the checks ended early. */
  failure = null;
  /** @type {AbortController | null} */
  #running = null;
  #changed;
  #progress;

  /**
   * @param {() => void} changed
   * @param {(step: string, done: number) => void} progress
   */
  constructor(changed, progress) {
    this.#changed = changed;
    this.#progress = progress;
  }

  get isRunning() {
    return this.#running !== null;
  }

  get isDone() {
    return this.depth === DEPTHS.at(-1);
  }

  /** Go on from where the checks stand. When they are done, look at the images again. */
  async start() {
    const again = this.isDone;
    if (again) this.depth = DEPTHS[1];
    this.#running = new AbortController();
    this.failure = null;
    const watcher = { signal: this.#running.signal, progress: this.#progress };
    this.#progress("starting", 0);
    try {
      for (const depth of DEPTHS.slice(DEPTHS.indexOf(this.depth) + 1)) {
        this.#changed();
        const view = new URLSearchParams({ depth, count: "1", again: String(again) });
        showTally(await source.work("findings/kinds", view, watcher));
        this.depth = depth;
      }
    } catch (error) {
      if (!watcher.signal.aborted) this.failure = messageOf(error);
    }
    this.#running = null;
    this.#changed();
  }

  stop() {
    this.#running?.abort();
  }
}
