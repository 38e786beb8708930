// What the Predictions page leads with: the mAP, the other APs and ARs, and the outcomes.

import { barTable } from "anchorscope/charts/bars.js";
import { chart, gridMark } from "anchorscope/charts/marks.js";
import { headline } from "anchorscope/charts/parts.js";
import { baselineRun, dataset, state } from "anchorscope/core/context.js";
import { button, hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count, counted, percent } from "anchorscope/core/format.js";
import { term } from "anchorscope/core/tooltips.js";
import { toSuspects } from "anchorscope/findings/suspects.js";
import { familyOf, MEANINGS, outcomeName } from "anchorscope/predictions/kinds.js";
import { inWords, outcomeMark, scoreText } from "anchorscope/predictions/links.js";
import { measureName, thresholdsInWords } from "anchorscope/predictions/sliders.js";

/** @import { Changes } from "anchorscope/core/state.js" */
/** @import { Evaluation } from "anchorscope/api.js" */

const ERRORS = { outcome: ["false-positive", "missed"], mode: null };
/** @type {Record<string, string>} Where a protocol ignores a prediction. */
const IGNORED = {
  COCO: "on a crowd, or on an ignored object or region",
  LVIS: "of a category that the image was not labelled exhaustively for",
  keypoints: "on a crowd, or where no keypoint is labelled",
  VOC: "on a difficult object",
};
const MISSES = { outcome: "missed", mode: "objects", score: 0 };

/** @typedef {[about: string, leadsTo: Changes]} Figure */
/** @type {(kind: string, key: string, values: string[], filter: Changes) => Record<string, Figure>} */
const byInitial = (kind, key, values, filter) =>
  Object.fromEntries(values.map((own) => [kind + own[0], [own, { ...filter, [key]: own }]]));
const SIZES = ["small", "medium", "large"];
/** @type {Record<string, Figure>} In the order of the tiles. LVIS alone has the last three. */
const FIGURES = {
  AP: ["IoU 0.5 to 0.95", ERRORS],
  AP50: ["IoU 0.5", { ...ERRORS, iou: null }],
  AP75: ["IoU 0.75", { ...ERRORS, iou: 0.75 }],
  ...byInitial("AP", "size", SIZES, ERRORS),
  AR1: ["top 1", { ...MISSES, max_dets: 1 }],
  AR10: ["top 10", { ...MISSES, max_dets: 10 }],
  AR: ["all predictions", MISSES],
  AR50: ["IoU 0.5", { ...MISSES, iou: null }],
  AR75: ["IoU 0.75", { ...MISSES, iou: 0.75 }],
  ...byInitial("AR", "size", SIZES, MISSES),
  ...byInitial("AP", "supercategory", ["rare", "common", "frequent"], ERRORS),
};

/**
 * The headline: the mAP, and the outcomes at the present IoU and score.
 * @param {Evaluation} evaluation
 */
export function lead({ map, items, splits, score, iou, true_positives: hits, ...rest }) {
  const kind = { mask: "Mask", keypoints: "Keypoint" }[rest.overlap] ?? "Box";
  const link = (/** @type {string} */ outcome, /** @type {number} */ number) =>
    outcomeMark({ outcome }, number, {}, inWords(outcome, number));
  const listed = new Intl.ListFormat("en-GB").format(splits);
  const answer =
    map === null
      ? withoutMap(hits, rest.false_positives, rest.missed)
      : `${kind} ${rest.protocol.includes("VOC") ? "mAP50" : "mAP"} is ${scoreText(map)}`;
  return headline(
    `${baselineRun ? `${dataset.predictions?.name}: ` : ""}${answer}, on ${counted(items, "image")}${String(splits) === "all" ? "" : ` of ${listed}`}`,
    `At ${thresholdsInWords(iou, score)}`,
    score === rest.best_score && map !== null ? ", where F1 is highest: " : ": ",
    link("true-positive", hits),
    ", ",
    link("false-positive", rest.false_positives),
    " and ",
    link("missed", rest.missed),
    ".",
    rest.false_positives + rest.missed > 0 && toSuspects(),
  );
}

/**
 * The headline where there is no ground truth, or the predictions have no scores.
 * @param {number} hits
 * @param {number} wrong
 * @param {number} missed
 */
function withoutMap(hits, wrong, missed) {
  if (!hits && !missed) return `There is no ground truth${wrong ? "" : " and no prediction"}`;
  if (!hits && !wrong) return "There is no prediction";
  return `Precision is ${percent(hits, hits + wrong)} and recall ${percent(hits, hits + missed)}`;
}

/**
 * How the predictions were scored, and how their file was read.
 * @param {Evaluation} evaluation
 */
function method({ protocol, rules, beside, reading }) {
  return h(
    "div",
    { class: "method" },
    beside && h("p", {}, beside),
    hint(h("b", {}, `${protocol} protocol. `), `${rules} ${reading}`),
  );
}

/**
 * The protocol's figures, each a link to the errors behind it, and their method.
 * @param {Evaluation} evaluation
 */
export function figureTiles(evaluation) {
  const { map, figures } = evaluation;
  if (map === null) return method(evaluation);
  const tiles = Object.entries(FIGURES).map(([key, [about, filter]]) => {
    if (!(key in figures)) return null;
    const [name, value] = [
      `${key.slice(0, 2)}, ${about.replace("IoU", measureName())}`,
      scoreText(figures[key]),
    ];
    const content = [h("b", {}, value), h("span", { class: "hint" }, name)];
    if (figures[key] < 0) return h("span", { title: "There is no such object" }, content);
    const behind = key.startsWith("AP") ? "images with errors" : "objects missed at any score";
    return gridMark(filter, `${name}: ${value}. See the ${behind}`, {}, content);
  });
  const note = h("span", { class: "hint" }, "Over every score");
  return chart(
    "Average precision and recall",
    note,
    h("div", { class: "twelve" }, tiles),
    method(evaluation),
  );
}

/**
 * A bar for each outcome, and the offer of the score with the best F1.
 * @param {Evaluation} evaluation
 */
export function outcomeChart(evaluation) {
  const {
    true_positives: hits,
    false_positives: wrong,
    missed,
    kinds,
    ignored,
    best_score: best,
  } = evaluation;
  const counts = Object.entries({ "true-positive": hits, missed, ...kinds });
  const most = Math.max(...counts.map(([, number]) => number), 1);
  const bars = barTable(
    [""],
    counts.map(([outcome, number]) => {
      const bar =
        number > 0 &&
        outcomeMark({ outcome }, number, { class: `fill ${familyOf(outcome)}`, "--part": 1 }, null);
      return [
        outcomeMark(
          { outcome },
          number,
          { class: "label", title: MEANINGS[outcome] },
          outcomeName(outcome),
        ),
        h("div", { class: "stacked", "--length": number / most }, bar),
        count(number),
      ];
    }),
  );
  const share = (/** @type {number} */ rest) => (hits + rest ? percent(hits, hits + rest) : "–");
  const choose = () => state.adjust({ score: best });
  return chart(
    term("outcome", "Outcomes"),
    h("span", { class: "hint" }, `Precision ${share(wrong)} · recall ${share(missed)}`),
    bars,
    hint(
      "The last four are the kinds of false positive. ",
      ignored > 0 &&
        `${counted(ignored, "more prediction")} ${ignored > 1 ? "count" : "counts"} neither way: ${IGNORED[evaluation.overlap] ?? IGNORED[evaluation.protocol] ?? IGNORED.VOC}.`,
    ),
    evaluation.map !== null &&
      h(
        "p",
        {},
        button(`Set the score to ${best}, where F1 is highest`, choose, {
          class: "button small",
          "data-key": "best",
          "aria-disabled": evaluation.score === best,
        }),
      ),
  );
}
