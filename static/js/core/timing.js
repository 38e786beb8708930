// Keeping up with a user who is faster than the network or the screen.

const PATIENCE_MS = 350; // how long a run may take before a newer call aborts it

/** Runs loads of which only the newest counts. */
export class Latest {
  #controller = new AbortController();

  /**
   * Start a load, and abort the one before. An aborted load calls nothing back.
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
 * Each call settles when no run is left.
 * @param {() => Promise<void>} work
 */
export function oneAtATime(work) {
  /** @type {Promise<void> | null} */
  let running = null;
  let again = false;
  async function drain() {
    try {
      await null; // the first run starts once `running` is set, and the view has settled
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = null;
    }
  }
  return () => {
    again = true;
    running ??= drain();
    return running;
  };
}

/**
 * As `oneAtATime`, but a run that a newer call is waiting for is aborted once it is no longer
 * quick. A moving slider gets every quick answer, and never queues behind a slow one.
 * @param {(signal: AbortSignal) => Promise<void>} work
 */
export function superseding(work) {
  let controller = new AbortController();
  let started = 0;
  const run = oneAtATime(() => {
    controller = new AbortController();
    started = performance.now();
    return work(controller.signal);
  });
  return () => {
    const earlier = controller;
    setTimeout(() => earlier.abort(), started + PATIENCE_MS - performance.now());
    return run();
  };
}

/** @param {number} milliseconds */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}
