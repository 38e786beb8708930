// The reports of the Anchors page.

import { clearFilters, FILTER_KEYS, MATCHING_KEYS } from "anchorscope/browse/filters.js";
import { loadedReport } from "anchorscope/charts/report.js";
import { currentPage, hasServer, state } from "anchorscope/core/context.js";
import { button, stateMessage } from "anchorscope/core/controls.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";

/** @import { Results } from "anchorscope/core/source.js" */
/** @import { Child } from "anchorscope/core/dom.js" */

/** @type {[string, string][]} */
export const REPORTS = [
  ["audit", "Audit"],
  ["training", "Training"],
  ["compare", "Compare recipes"],
  ["sweep", "Input sizes"],
  ["fit", "Fit anchors"],
];
/** The filters that choose objects. Filters by verdict and the like are left out, as these are the reports' results. */
export const CHOOSING_KEYS = FILTER_KEYS.filter((key) => !state.auditKeys.includes(key));

export function currentReport() {
  return REPORTS.find(([name]) => hasServer && name === state.get("report"))?.[0] ?? "audit";
}

/** @param {string} title */
export function nothingSelected(title) {
  const clear = state.pick(FILTER_KEYS).size > 0 && button("Clear filters", clearFilters);
  return stateMessage(title, "There is no object in this selection.", clear);
}

/**
 * A report that is loaded for the filter and the recipe, while its tab is the one shown.
 * @template {keyof Results} K
 * @param {object} options
 * @param {string} options.name
 * @param {K} options.kind
 * @param {string[]} [options.keys] Of the URL, that it needs beside the filter and the recipe.
 * @param {() => Child | null} [options.instead] What to show while the URL asks for no work.
 * @param {(view: URLSearchParams) => void} [options.complete] Add what the URL leaves out.
 * @param {(result: Results[K], redraw: () => void) => Child} options.draw
 * @param {string[]} [options.drawnWith] Keys of the URL that change only the drawing.
 * @param {number[]} [options.estimates] As `loadedReport` takes them.
 */
export function report({ name, kind, keys = [], complete, drawnWith = [], ...rest }) {
  const asked = [...CHOOSING_KEYS, ...MATCHING_KEYS, ...RECIPE_KEYS, ...keys];
  return loadedReport({
    kind,
    keys: [...asked, ...drawnWith, "report"],
    isShown: () => currentPage() === "anchors" && currentReport() === name,
    wanted() {
      const view = state.pick(asked);
      complete?.(view);
      return view;
    },
    ...rest,
  });
}
