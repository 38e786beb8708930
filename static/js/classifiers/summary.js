// What a classifier's page leads with: its accuracy, or its change from the baseline.

import { chart, gridMark } from "anchorscope/charts/marks.js";
import { headline } from "anchorscope/charts/parts.js";
import { direction, points, share } from "anchorscope/classifiers/words.js";
import { dataset } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";
import { compact, count, counted } from "anchorscope/core/format.js";
import { toSuspects } from "anchorscope/findings/suspects.js";

/** @import { Attributes, Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */
/** @import { AccuracyChange, ClassifierEvaluation, ClassifierFigures } from "anchorscope/api.js" */

/** Mistakes are listed with the most confident first, since those are the most telling. */
export const MISTAKES = {
  wrong: "true",
  ...(dataset.classifier?.fields.includes("confidence") && { sort: "-confidence" }),
};

/**
 * A link to the images that it counts, unless there are none.
 * @param {Changes} filter
 * @param {number} number
 * @param {string} about
 * @param {Child} content
 * @param {Attributes} attributes
 */
export function imagesMark(filter, number, about, content = compact(number), attributes = {}) {
  if (!number) return h("span", attributes, content);
  const key = `${attributes.class ?? ""} ${about}`;
  const label = `${about}: ${counted(number, "image")}`;
  return gridMark(filter, label, { "data-key": key, ...attributes }, content);
}

/** @param {ClassifierEvaluation} result */
export function lead({ accuracy, interval, items, splits, wrong, unlabelled, versus, ...names }) {
  const listed = new Intl.ListFormat("en-GB").format(splits);
  const images = counted(items, "image") + (listed === "all" ? "" : ` of ${listed}`);
  const uncounted =
    unlabelled > 0 && ` That leaves out ${counted(unlabelled, "image")} with no label.`;
  if (accuracy === null || !interval) {
    const why = unlabelled
      ? "The images that it has predictions for have no labels. Browse shows the predictions."
      : `${names.name} has no prediction for any of the selected images.`;
    return headline("There is no accuracy", why);
  }
  const mistakes = imagesMark(MISTAKES, wrong, "Wrong", counted(wrong, "image"));
  if (!versus) {
    return headline(
      `Accuracy is ${share(accuracy, 2)}, on ${images}`,
      "It is wrong about ",
      mistakes,
      `. The 95% interval is ${share(interval[0], 2)} to ${share(interval[1], 2)}.`,
      uncounted,
      names.baseline && ` It has no image in common with ${names.baseline}.`,
      wrong > 0 && toSuspects(),
    );
  }
  const { before, change, fixed, broken } = versus;
  const verdicts = { gained: "better than", lost: "worse than", "": "not clearly different from" };
  const [low, high] = versus.interval.map((end) => points(end, 2));
  return headline(
    `${names.name} is ${verdicts[direction(versus) ?? ""]} ${names.baseline}`,
    `Accuracy goes from ${share(before, 2)} to ${share(before + change, 2)} on `,
    versus.items < items ? `the ${counted(versus.items, "image")} that both have` : images,
    `: ${points(change, 2)} points, with a paired 95% interval of ${low} to ${high}. It `,
    imagesMark({ outcome: "fixed" }, fixed, "Fixed", `fixed ${count(fixed)}`),
    ", ",
    imagesMark({ outcome: "broken" }, broken, "Broken", `broke ${count(broken)}`),
    ", and is wrong about ",
    mistakes,
    ".",
    uncounted,
  );
}

/**
 * A change in a table, as a link to the images that changed. It is coloured only if it is clear.
 * @param {Changes} filter
 * @param {string} name
 * @param {AccuracyChange | null} versus
 */
export function changeMark(filter, name, versus) {
  if (!versus) return "–";
  const [low, high] = versus.interval.map((end) => points(end));
  return imagesMark(
    { ...filter, outcome: ["fixed", "broken"] },
    versus.fixed + versus.broken,
    `${name}: 95% interval ${low} to ${high}. ${count(versus.fixed)} fixed and ${count(versus.broken)} broken`,
    points(versus.change),
    { class: direction(versus) ?? "unclear" },
  );
}

/**
 * The figures, each a link to the mistakes behind it, and with the baseline's below it.
 * @param {ClassifierEvaluation} result
 */
export function figureTiles(result) {
  const mistakes = result.wrong > 0 && MISTAKES;
  /**
   * @param {string} name
   * @param {(figures: ClassifierFigures) => string} textOf
   * @param {Changes | false} leadsTo
   */
  const tile = (name, textOf, leadsTo = mistakes, what = "the mistakes") => {
    const [value, before] = [textOf(result), result.baseline_figures];
    if (value === "–") return null;
    const content = [
      h("b", {}, value),
      h("span", { class: "hint" }, name),
      before && h("span", { class: "hint" }, `baseline ${textOf(before)}`),
    ];
    if (!leadsTo) return h("span", {}, content);
    return gridMark(leadsTo, `${name}: ${value}. See ${what}`, {}, content);
  };
  const k = [5, 3].find((each) => each in result.top_k) ?? 2;
  const tiles = [
    tile("Accuracy", (own) => share(own.accuracy, 2)),
    tile(
      `Top-${k} accuracy`,
      (own) => share(own.top_k[k] ?? null, 2),
      result.top_k[k] < 1 && { label_rank: `${k + 1}..`, sort: "-label_rank" },
      `the images whose label is not in the top ${k}`,
    ),
    tile("Balanced accuracy", (own) => share(own.balanced_accuracy, 2)),
    tile("Macro F1", (own) => share(own.macro_f1, 2)),
    tile(
      "Log loss",
      (own) => own.log_loss?.toFixed(3) ?? "–",
      { sort: "label_probability" },
      "the highest losses first",
    ),
    tile("Calibration error", (own) => share(own.calibration?.ece ?? null, 2)),
  ];
  return chart(result.name, null, h("div", { class: "twelve" }, tiles));
}
