// The Predictions page of a dataset with one label an image.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { filterBar } from "anchorscope/charts/filter-bar.js";
import { withGrouping } from "anchorscope/charts/groups.js";
import { followedMark } from "anchorscope/charts/marks.js";
import { loadedReport } from "anchorscope/charts/report.js";
import { byFieldChart, classChart, fieldsMenu } from "anchorscope/classifiers/breakdowns.js";
import { calibrationChart } from "anchorscope/classifiers/calibration.js";
import { confusionChart, mistakesChart } from "anchorscope/classifiers/confusion.js";
import { figureTiles, lead } from "anchorscope/classifiers/summary.js";
import { RUN_FIELDS } from "anchorscope/classifiers/words.js";
import { currentPage, dataset, state } from "anchorscope/core/context.js";
import { hint, problem, stateMessage } from "anchorscope/core/controls.js";
import { toast } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { fieldOf, fieldTitle } from "anchorscope/core/query.js";
import { cleared } from "anchorscope/core/state.js";
import { chooseButton, fileMenu, listenForResults } from "anchorscope/predictions/files.js";
import { waitForModel } from "anchorscope/shell/model.js";

/** @import { ClassifierEvaluation } from "anchorscope/api.js" */

const NARROW_MATRIX = 12; // classes, up to which the matrix takes half of the page
const RUN_KEYS = FILTER_KEYS.filter((key) => fieldOf(key) in RUN_FIELDS);
const SCOPE_KEYS = FILTER_KEYS.filter((key) => !RUN_KEYS.includes(key));
const isShown = () => currentPage() === "predictions";

/**
 * Build the page in `root` when it is first shown.
 * @param {HTMLElement} root
 */
export function mountClassifier(root) {
  const reports = h("div", { class: "reports classifier", tabindex: -1 });
  listenForResults();
  state.watchQuery(["page"], removeRunFilters);
  state.watch(["page"], () => {
    if (!isShown() || root.hasChildNodes()) return;
    fill(reports, dataset.classifier ? report() : h("div", {}, invitation()));
    if (!dataset.classifier) return fill(root, reports);
    const tools = h("div", { class: "row results-file" }, fileMenu(), chooseButton());
    fill(root, h("div", { class: "toolbar" }, tools, filterBar(SCOPE_KEYS)), reports);
  });
  return { focus: () => (followedMark(reports) ?? reports).focus({ preventScroll: true }) };
}

/** Among the images that a run gets wrong, its accuracy would say nothing. */
function removeRunFilters() {
  const keys = [...new Set(state.pick(RUN_KEYS).keys())];
  if (!isShown() || !keys.length) return;
  state.adjust(cleared(keys));
  const names = keys.map((key) => `“${fieldTitle(fieldOf(key))}”`).join(" and ");
  toast(`This page counts right and wrong predictions, so the filter by ${names} was removed.`);
}

function invitation() {
  if (dataset.has_model) return waitForModel();
  const text =
    "Drop the model on this page as an ONNX file, or its probabilities, logits or predicted labels as a .npy, .npz, CSV or Parquet file with a row for each image of a split. You will see its accuracy, and the images that it gets wrong.\nOr start anchorscope with --predictions PATH, or with --model model.onnx.";
  const actions = [chooseButton("button primary"), fileMenu()];
  return stateMessage("See a classifier’s predictions", text, actions);
}

function report() {
  const menu = fieldsMenu();
  /** @type {(result: ClassifierEvaluation, redraw: () => void) => HTMLElement[]} */
  const charts = (result, redraw) => {
    const isWide = result.categories.length > NARROW_MATRIX;
    const matrix = confusionChart(result);
    const [classes, groups] = [classChart(result, redraw), byFieldChart(result, menu, redraw)];
    const [mistakes, calibration] = [mistakesChart(result, redraw), calibrationChart(result)];
    const columns = [
      h("div", {}, isWide ? classes : [matrix, classes]),
      h("div", {}, mistakes, calibration, groups),
    ];
    return [figureTiles(result), ...(isWide ? [matrix] : []), h("div", { class: "pair" }, columns)];
  };
  return loadedReport({
    kind: "classifier",
    keys: [...SCOPE_KEYS, "ranking", "group", "around"],
    isShown,
    wanted: () => withGrouping(state.pick(SCOPE_KEYS)),
    draw: (result, redraw) => [
      lead(result),
      ...result.findings.map(({ severity, message }) => problem(severity, message)),
      ...(result.items ? charts(result, redraw) : []),
      hint(`${result.name}: ${result.reading}`),
    ],
  });
}
