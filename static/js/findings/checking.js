// Running the checks, one depth after another, and their count on the masthead's Findings tab.

import { checked, currentPage, dataset, hasObjects, source } from "anchorscope/core/context.js";
import { fill, h } from "anchorscope/core/dom.js";
import { compact, counted } from "anchorscope/core/format.js";
import { messageOf } from "anchorscope/core/http.js";
import { onEditsChange } from "anchorscope/saved/store.js";

/** How far the checks can go. Each depth includes those before it. */
export const DEPTHS = ["reading", "annotations", "images"];
const MOST_UNASKED = 100_000; // labels that are compared with their neighbours without a click
const RECHECK_AFTER_MS = 600; // the edit is shown first
export const tally = h("span", { hidden: true });
let shownDepth = 0;

/**
 * Show the count of the highest severity, unless deeper checks have given theirs.
 * @param {{depth: string, counts: Record<string, number>}} result
 */
export function showTally({ depth, counts }) {
  if (DEPTHS.indexOf(depth) < shownDepth) return;
  shownDepth = DEPTHS.indexOf(depth);
  const severity = ["error", "warning"].find((name) => counts[name]);
  tally.hidden = !severity;
  if (!severity) return;
  tally.className = `pill ${severity}`;
  tally.title = counted(counts[severity], severity);
  fill(tally, compact(counts[severity]));
}

/**
 * Repeat the checks that were made before this page was loaded, since files may have changed.
 * Returns whether there were any.
 */
export async function recheck(depth = checked?.depth ?? DEPTHS[0]) {
  if (depth === DEPTHS[0]) return false;
  const params = new URLSearchParams({ depth, count: "1" });
  // The Findings page says why, if they fail.
  await source.call("GET", "findings/kinds", { params }).then(showTally, () => {});
  return true;
}

if (checked) showTally(checked);

let rechecking = 0;
// The Findings page counts for itself. A large dataset is checked again only there.
onEditsChange(() => {
  clearTimeout(rechecking);
  if (currentPage() === "findings") return;
  if (Math.max(dataset.objects, dataset.items) > MOST_UNASKED) shownDepth = 0;
  showTally({ depth: DEPTHS[0], counts: dataset.findings });
  rechecking = setTimeout(() => recheck(DEPTHS[shownDepth]), RECHECK_AFTER_MS);
});

export class Checking {
  /** The deepest that is done. */
  depth = DEPTHS[0];
  /** Whether the labels have been ranked, which comes after the deepest checks. */
  hasRanked = false;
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

  /**
   * Go on from where the checks stand. When they are done, look at the images again.
   * @param {boolean} ranks Whether to rank the labels, however long that takes.
   */
  async start(ranks = false) {
    const again = this.isDone && !ranks;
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
      const hasRun = dataset.predictions || dataset.classifier;
      if (ranks || hasRun || (hasObjects ? dataset.objects : dataset.items) <= MOST_UNASKED) {
        this.#changed();
        await source.work("findings/suspects", new URLSearchParams({ count: "1" }), watcher);
        this.hasRanked = true;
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
