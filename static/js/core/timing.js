// Keeping up with a user who is faster than the network or the screen.

/** Runs loads of which only the newest counts. */
export class Latest {
  #controller = new AbortController();

  /**
   * @template T
   * @param {(signal: AbortSignal) => Promise<T>} load
   * @param {(value: T) => void} done
   * @param {(error: Error) => void} failed
   */
  run(load, done, failed) {
    this.cancel();
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    load(signal).then(
      (value) => signal.aborted || done(value),
      (error) => signal.aborted || failed(error),
    );
  }

  cancel() {
    this.#controller.abort();
  }
}

/**
 * A function that runs `work` once before the next frame, however often it is called.
 * @param {() => void} work
 */
export function oncePerFrame(work) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      work();
    });
  };
}

/**
 * A function that runs `work` one call at a time. Calls made meanwhile become a single further
 * run, so a moving slider gets every answer that the server has time for, and the last one.
 * @param {() => Promise<void>} work
 */
export function oneAtATime(work) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = false;
    }
  };
}
