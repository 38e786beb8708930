// One report of the Anchors page: it asks for its figures, shows their progress, and draws them.

import { clearFilters, FILTER_KEYS } from "anchorscope/browse/filters.js";
import { progressBar } from "anchorscope/charts/parts.js";
import { currentPage, hasServer, source, state } from "anchorscope/core/context.js";
import { button, stateMessage } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { superseding } from "anchorscope/core/timing.js";

/** @import { Results } from "anchorscope/audit/types.js" */
/** @import { Child } from "anchorscope/core/dom.js" */

/** @type {[string, string][]} */
export const REPORTS = [
  ["audit", "Audit"],
  ["compare", "Compare"],
  ["sweep", "Sweep"],
  ["fit", "Fit"],
];
/** The filters that choose objects. Those about anchors would only echo themselves here. */
export const CHOOSING_KEYS = FILTER_KEYS.filter((key) => !state.auditKeys.includes(key));
const QUIET_MS = 250; // quick work shows no progress, which would only flicker

export function currentReport() {
  return REPORTS.find(([name]) => hasServer && name === state.get("report"))?.[0] ?? "audit";
}

/**
 * @template {keyof Results} K
 * @param {object} options
 * @param {string} options.name
 * @param {K} options.kind
 * @param {string[]} [options.keys] Of the URL, that it needs beside the filter and the recipe.
 * @param {() => Child | null} [options.instead] What to show while the URL asks for no work.
 * @param {(view: URLSearchParams) => void} [options.complete] Add what the URL leaves out.
 * @param {(result: Results[K], redraw: () => void) => Child} options.draw
 * @param {string[]} [options.drawnWith] Keys of the URL that change only the drawing.
 */
export function report({ name, kind, keys = [], instead, complete, draw, drawnWith = [] }) {
  const [body, progress] = [h("div", { class: "figures" }), progressBar()];
  const element = h("div", { class: "report" }, progress.element, body);
  const asked = [...CHOOSING_KEYS, ...RECIPE_KEYS, ...keys];
  /** @type {{view: string, result: Results[K]} | null} */
  let loaded = null;
  const redraw = () => loaded && fill(body, draw(loaded.result, redraw));

  /** @type {string | null} The view whose figures are on their way. */
  let loading = null;

  function wanted() {
    const view = state.pick(asked);
    complete?.(view);
    return view;
  }

  /** @param {AbortSignal} signal */
  async function load(signal) {
    if (currentPage() !== "anchors" || currentReport() !== name) return;
    const [view, idle] = [wanted(), instead?.()];
    if (idle) {
      loaded = null;
      return fill(body, idle);
    }
    try {
      if (loaded?.view !== String(view)) {
        loading = String(view);
        const result = await source.work(kind, view, { signal, progress: progress.show });
        loaded = { view: String(view), result };
      }
      redraw();
    } catch (thrown) {
      if (signal.aborted) return;
      const error = /** @type {Error} */ (thrown);
      loaded = null;
      const filtered = state.pick(CHOOSING_KEYS).size > 0;
      const actions = [
        button("Try again", update),
        filtered && button("Clear filters", clearFilters),
      ];
      fill(body, stateMessage("This cannot be worked out", error.message, actions));
    } finally {
      loading = null;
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
  state.watch([...asked, ...drawnWith, "page", "report"], update);
  return element;
}
