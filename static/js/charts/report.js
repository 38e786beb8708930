// A report on the whole selection: it asks for its figures, shows their progress, and draws them.

import { clearFilters, FILTER_KEYS } from "anchorscope/browse/filters.js";
import { progressBar } from "anchorscope/charts/parts.js";
import { source, state } from "anchorscope/core/context.js";
import { button, stateMessage } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { superseding } from "anchorscope/core/timing.js";
import { inEditorWords } from "anchorscope/recipe/state.js";
import { onEditsChange, onSavedChange } from "anchorscope/saved/store.js";

/** @import { Results } from "anchorscope/core/source.js" */
/** @import { Child } from "anchorscope/core/dom.js" */

const QUIET_MS = 250; // quick work shows no progress, which would only flicker

/**
 * @template {keyof Results} K
 * @param {object} options
 * @param {K} options.kind
 * @param {string[]} options.keys Of the URL, that any of the following read.
 * @param {() => boolean} options.isShown
 * @param {() => URLSearchParams} options.wanted What to ask the server for.
 * @param {() => Child | null} [options.instead] What to show while the URL asks for no work.
 * @param {(result: Results[K], redraw: () => void) => Child} options.draw
 * @param {number[]} [options.estimates] The sizes of the samples whose results are shown first.
 */
export function loadedReport({ kind, keys, isShown, wanted, instead, draw, estimates = [] }) {
  const [body, progress] = [h("div", { class: "figures" }), progressBar()];
  const element = h("div", { class: "report" }, progress.element, body);
  /** @type {{view: string | null, result: Results[K]} | null} An estimate is of no view. */
  let loaded = null;
  const redraw = () => loaded && fill(body, draw(loaded.result, redraw));

  /** @type {string | null} The view whose figures are on their way. */
  let loading = null;
  let dataChanges = 0;

  /** @param {AbortSignal} signal */
  async function load(signal) {
    if (!isShown()) return;
    const [view, idle] = [wanted(), instead?.()];
    if (idle) {
      loaded = null;
      return fill(body, idle);
    }
    try {
      if (loaded?.view !== String(view)) {
        loading = String(view);
        const before = dataChanges;
        for (const estimate of [...estimates, null]) {
          const asked = new URLSearchParams(view);
          if (estimate) asked.set("estimate", String(estimate));
          const result = await source.work(kind, asked, { signal, progress: progress.show });
          if (before !== dataChanges) return;
          const isRough = estimate && Object(result).estimated_from;
          loaded = { view: isRough ? null : String(view), result };
          if (!isRough) break;
          element.classList.add("refining");
          redraw();
        }
      }
      redraw();
    } catch (thrown) {
      if (signal.aborted) return;
      const error = /** @type {Error} */ (thrown);
      loaded = null;
      const filtered = FILTER_KEYS.some((key) => view.has(key));
      const actions = [
        button("Try again", update),
        filtered && button("Clear filters", clearFilters),
      ];
      fill(body, stateMessage("This report cannot be computed", inEditorWords(error), actions));
    } finally {
      loading = null;
      element.classList.remove("refining");
    }
  }

  const run = superseding(load);
  let waiting = 0;
  async function update() {
    // Work goes on while the user looks elsewhere, for as long as it is the work that is wanted.
    if (!waiting || loading !== String(wanted())) await start();
  }
  async function start() {
    element.ariaBusy = "true";
    loading = null;
    waiting += 1;
    const timer = setTimeout(() => element.classList.add("working"), QUIET_MS);
    await run();
    clearTimeout(timer);
    waiting -= 1;
    if (waiting) return;
    element.ariaBusy = "false";
    element.classList.remove("working");
    progress.show("starting", 0);
  }
  state.watch([...keys, "page"], update);
  const startAgain = () => {
    dataChanges += 1;
    loaded = null;
    start();
  };
  onEditsChange(startAgain);
  onSavedChange(() => {
    const views = [loaded?.view, loading];
    if (views.some((view) => new URLSearchParams(view ?? "").has("flag"))) startAgain();
  });
  return element;
}
