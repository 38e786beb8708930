// A cache that fills itself in the background.

/**
 * Loads what is wanted, in order, a few at a time, and keeps the most recently wanted.
 * @template T
 */
export class Loader {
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

  /**
   * @template S
   * @param {S[]} subjects Most urgent first.
   * @param {(subject: S) => string} keyOf
   * @param {(subject: S, signal: AbortSignal) => Promise<T>} load
   */
  want(subjects, keyOf, load) {
    const wanted = new Map(subjects.map((subject) => [keyOf(subject), subject]));
    for (const [key, controller] of this.#loading) {
      if (wanted.has(key)) continue;
      controller.abort();
      this.#loading.delete(key);
    }
    for (const [key, subject] of wanted) {
      const value = this.#loaded.get(key);
      if (value !== undefined) {
        this.#loaded.delete(key);
        this.#loaded.set(key, value);
      } else if (this.#loading.size < this.#options.parallel) {
        this.#start(key, (signal) => load(subject, signal));
      }
    }
    for (const [key, value] of this.#loaded) {
      if (this.#loaded.size <= wanted.size + this.#options.spare) break;
      this.#options.release(value);
      this.#loaded.delete(key);
    }
  }

  /** Let the keys that have failed be loaded again. */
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
