// A reliability diagram: whether a classifier is right as often as it is confident.

import { placed } from "anchorscope/charts/columns.js";
import { chart } from "anchorscope/charts/marks.js";
import { imagesMark } from "anchorscope/classifiers/summary.js";
import { share } from "anchorscope/classifiers/words.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, range } from "anchorscope/core/format.js";
import { sum } from "anchorscope/core/numbers.js";

/** @import { Calibration, ClassifierEvaluation } from "anchorscope/api.js" */
/** @import { Tick } from "anchorscope/charts/columns.js" */

const FEW_IMAGES = 20; // a bin with fewer is drawn faintly
const CLOSE = 0.01;
const QUARTERS = [0, 0.25, 0.5, 0.75, 1];

/** @param {ClassifierEvaluation} result */
export function calibrationChart({ calibration }) {
  if (!calibration) return null;
  const columns = calibration.bins.map(({ range: band, items, accuracy, confidence }) =>
    imagesMark(
      { confidence: band, wrong: ["false", "true"], sort: "-wrong" },
      items,
      `Confidence ${range(band)}, right ${share(accuracy)} of the time`,
      [h("span", { class: "fill share" }), h("span", { class: "tally" }, compact(items))],
      {
        class: items < FEW_IMAGES ? "bin few" : "bin",
        "--at": Number.parseFloat(band),
        "--accuracy": accuracy,
        "--confidence": confidence,
      },
    ),
  );
  /** @type {Tick[][]} */
  const [up, across] = [
    QUARTERS.map((at) => [at, `${100 * at}%`]),
    [0, 0.2, 0.4, 0.6, 0.8, 1].map((at) => [at, String(at)]),
  ];
  return chart(
    "Calibration",
    h(
      "span",
      { class: "hint" },
      `ECE ${share(calibration.ece, 2)}. Confidence across, accuracy up`,
    ),
    h("p", {}, verdict(calibration)),
    h(
      "div",
      { class: "columns reliability" },
      placed("gridline", up),
      placed("under", across),
      columns,
    ),
    hint("Each bar should reach its line, the mean confidence. The numbers above count images."),
  );
}

/** @param {Calibration} calibration */
function verdict({ bins, confidence, ece }) {
  const accuracy = sum(bins.map((bin) => bin.correct)) / sum(bins.map((bin) => bin.items));
  const figures = `its mean confidence is ${share(confidence)}, and it is right ${share(accuracy)} of the time.`;
  // By chance alone, a bin's accuracy is this far from its confidence.
  const spreads = bins.map((bin) => Math.sqrt(bin.items * bin.confidence * (1 - bin.confidence)));
  const noise = (2 * sum(spreads)) / sum(bins.map((bin) => bin.items));
  if (ece <= CLOSE) return `It is well calibrated: ${figures}`;
  if (ece <= noise) return `It is calibrated, as far as so few images show: ${figures}`;
  if (Math.abs(confidence - accuracy) < ece / 2) return `It errs both ways, although ${figures}`;
  return `It is ${confidence > accuracy ? "over" : "under"}confident: ${figures}`;
}
