// What the Predictions page leads with: COCO's twelve figures, and the outcomes.

import { barTable } from "anchorscope/charts/bars.js";
import { chart, gridMark } from "anchorscope/charts/marks.js";
import { headline } from "anchorscope/charts/parts.js";
import { state } from "anchorscope/core/context.js";
import { button, hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count, counted, percent } from "anchorscope/core/format.js";
import { inWords, outcomeMark, scoreText } from "anchorscope/predictions/links.js";
import { familyOf, MEANINGS, outcomeName } from "anchorscope/predictions/outcomes.js";

/** @import { Changes } from "anchorscope/core/state.js" */
/** @import { Evaluation } from "anchorscope/predictions/types.js" */

const ERRORS = { outcome: ["false-positive", "missed"], mode: null };
const MISSES = { outcome: "missed", mode: "objects", score: 0 };
const SIZES = ["small", "medium", "large"];

/** @typedef {[name: string, about: string, leadsTo: Changes]} Figure */
/** @type {Figure[]} In COCOeval's order. */
const FIGURES = [
  ["AP", "IoU 0.5 to 0.95", ERRORS],
  ["AP", "IoU 0.5", { ...ERRORS, iou: null }],
  ["AP", "IoU 0.75", { ...ERRORS, iou: 0.75 }],
  ...SIZES.map((size) => /** @type {Figure} */ (["AP", size, { ...ERRORS, size }])),
  ...[1, 10, 100].map((most) => /** @type {Figure} */ (["AR", `top ${most}`, MISSES])),
  ...SIZES.map((size) => /** @type {Figure} */ (["AR", size, { ...MISSES, size }])),
];

/**
 * The headline: the AP, and the outcomes at the present IoU and score.
 * @param {Evaluation} evaluation
 */
export function lead({ stats, items, splits, score, iou, true_positives: hits, ...rest }) {
  const kind = state.get("overlap") === "mask" ? "Mask" : "Box";
  const link = (/** @type {string} */ outcome, /** @type {number} */ number) =>
    outcomeMark({ outcome }, number, {}, inWords(outcome, number));
  return headline(
    `${kind} AP is ${scoreText(stats[0])}, on ${counted(items, "image")} of ${splits.join(" and ")}`,
    `At an IoU of ${iou} and ${score ? `scores from ${score}` : "any score"}`,
    score === rest.best_score ? ", where F1 is highest: " : ": ",
    link("true-positive", hits),
    ", ",
    link("false-positive", rest.false_positives),
    " and ",
    link("missed", rest.missed),
    ".",
  );
}

/**
 * COCOeval's twelve figures, each a link to the errors behind it.
 * @param {Evaluation} evaluation
 */
export function twelveFigures({ stats }) {
  const tiles = FIGURES.map(([name, about, filter], k) => {
    const content = [
      h("b", {}, scoreText(stats[k])),
      h("span", { class: "hint" }, `${name}, ${about}`),
    ];
    if (stats[k] < 0) return h("span", { title: "There is no such object" }, content);
    const behind = name === "AP" ? "images with errors" : "objects missed at any score";
    return gridMark(
      filter,
      `${name}, ${about}: ${scoreText(stats[k])}. See the ${behind}`,
      {},
      content,
    );
  });
  const note = h("span", { class: "hint" }, "Precision and recall over every score");
  return chart("COCO’s twelve figures", note, h("div", { class: "twelve" }, tiles));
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
  const choose = () => state.adjust({ score: best });
  return chart(
    "Outcomes",
    h(
      "span",
      { class: "hint" },
      `Precision ${percent(hits, hits + wrong)} · recall ${percent(hits, hits + missed)}`,
    ),
    bars,
    hint(
      "The last four are the kinds of false positive. ",
      ignored > 0 &&
        `${counted(ignored, "prediction")} in crowds, or past a category’s 100, count neither way.`,
    ),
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
