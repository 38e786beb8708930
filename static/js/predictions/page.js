// The Predictions page: a model's scores, its errors, and whether they follow the anchors.

import { objectAttributes } from "anchorscope/browse/field-menu.js";
import { FILTER_KEYS, MATCHING_KEYS, SCHEDULE_KEYS } from "anchorscope/browse/filters.js";
import { filterBar } from "anchorscope/charts/filter-bar.js";
import { followedMark } from "anchorscope/charts/marks.js";
import { loadedReport } from "anchorscope/charts/report.js";
import { baselineRun, currentPage, dataset, setup, state } from "anchorscope/core/context.js";
import { problem, stateMessage } from "anchorscope/core/controls.js";
import { toast } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { fieldOf, fieldTitle, NOT } from "anchorscope/core/query.js";
import { cleared, RECIPE_KEYS } from "anchorscope/core/state.js";
import { categoryChart, curveChart } from "anchorscope/predictions/categories.js";
import { comparisonReport } from "anchorscope/predictions/comparison.js";
import { confusionChart } from "anchorscope/predictions/confusion.js";
import { costChart } from "anchorscope/predictions/costs.js";
import { chooseButton, fileMenu, listenForResults } from "anchorscope/predictions/files.js";
import { byFieldReport } from "anchorscope/predictions/groups.js";
import { recallChart } from "anchorscope/predictions/recall.js";
import { thresholds } from "anchorscope/predictions/sliders.js";
import { figureTiles, lead, outcomeChart } from "anchorscope/predictions/summary.js";
import { waitForModel } from "anchorscope/shell/model.js";

/** @import { Evaluation } from "anchorscope/api.js" */

/** An evaluation is of whole images and categories. */
const SCOPE_KEYS = FILTER_KEYS.filter((key) => !setup.object_keys.includes(key));
const ASKED_KEYS = [...SCOPE_KEYS, ...MATCHING_KEYS, ...SCHEDULE_KEYS];
const isShown = () => currentPage() === "predictions";

/**
 * Build the page in `root` when it is first shown.
 * @param {HTMLElement} root
 */
export function mountPredictions(root) {
  const reports = h("div", { class: "reports", tabindex: -1 });
  listenForResults();
  state.watchQuery(["page"], setAsideObjectAttributes);
  state.watch(["page", "ranking", "changes", "group"], () => {
    if (!isShown() || root.hasChildNodes()) return;
    const comparison = dataset.predictions && baselineRun && comparisonReport(ASKED_KEYS, isShown);
    fill(
      reports,
      comparison,
      dataset.predictions ? evaluationReport() : h("div", {}, invitation()),
    );
    if (!dataset.predictions) return fill(root, reports);
    const tools = h("div", { class: "row results-file" }, fileMenu(), chooseButton());
    fill(root, h("div", { class: "toolbar" }, tools, thresholds(), filterBar(SCOPE_KEYS)), reports);
  });
  return { focus: () => (followedMark(reports) ?? reports).focus({ preventScroll: true }) };
}

/** `shell/inapplicable-filters.js` does this for the filters that every dataset has. */
function setAsideObjectAttributes() {
  const keys = [...state.pick(objectAttributes().flatMap((name) => [name, name + NOT])).keys()];
  if (!isShown() || !dataset.predictions || !keys.length) return;
  const field = fieldOf(keys[0]);
  state.adjust({ ...cleared(keys), group: field });
  toast(`AP is of whole images and categories, so ${fieldTitle(field)} is now a grouping.`);
}

function invitation() {
  if (dataset.has_model) return waitForModel();
  const text =
    "Drop the model on this page as an ONNX file, or its results: a COCO results file, Ultralytics’ predictions.json, or its text files. You will see what your model finds and misses, and whether the anchors explain its false negatives.\nOr start anchorscope with --predictions PATH.";
  return stateMessage(
    "See a model’s predictions",
    text,
    chooseButton("button primary"),
    fileMenu(),
  );
}

function evaluationReport() {
  // It waits for an audit, so it loads apart from the rest.
  const recall = loadedReport({
    kind: "predictions/recall",
    keys: [...ASKED_KEYS, ...RECIPE_KEYS],
    isShown,
    wanted: () => state.pick([...ASKED_KEYS, ...RECIPE_KEYS]),
    draw: recallChart,
  });
  const byField = !baselineRun && byFieldReport(ASKED_KEYS, isShown);
  // A link without a score starts where F1 is highest under its own filter.
  const { opening } = state;
  let needsScore = opening.get("page") === "predictions" && !opening.has("score");
  const firstScore = state.get("score");
  /** @param {Evaluation} evaluation */
  const movesScore = ({ best_score: best, score }) => {
    const moves = needsScore && best !== score && state.get("score") === firstScore;
    needsScore = false;
    if (moves) state.adjust({ score: best });
    return moves;
  };
  return loadedReport({
    kind: "predictions",
    keys: [...ASKED_KEYS, "ranking"],
    isShown,
    wanted: () => state.pick(ASKED_KEYS),
    draw: (evaluation, redraw) =>
      !movesScore(evaluation) && [
        lead(evaluation),
        ...evaluation.findings.map(({ severity, message }) => problem(severity, message)),
        figureTiles(evaluation),
        !baselineRun && costChart([evaluation.error_costs], evaluation.iou),
        byField,
        recall,
        h("div", { class: "pair" }, outcomeChart(evaluation), curveChart(evaluation)),
        h(
          "div",
          { class: "pair by-category" },
          categoryChart(evaluation, redraw),
          confusionChart(evaluation, redraw),
        ),
      ],
  });
}
