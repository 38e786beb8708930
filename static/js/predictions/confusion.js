// Which categories are taken for which.

import { categoryLabel } from "anchorscope/charts/bars.js";
import { heatKey, heatLook } from "anchorscope/charts/heat.js";
import { chart, mark } from "anchorscope/charts/marks.js";
import { abridged } from "anchorscope/charts/parts.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, counted } from "anchorscope/core/format.js";
import { largest, sum } from "anchorscope/core/numbers.js";
import { FALSE_KINDS } from "anchorscope/predictions/kinds.js";

/** @import { Changes } from "anchorscope/core/state.js" */
/** @import { Evaluation } from "anchorscope/api.js" */

const MOST_CATEGORIES = 100;
const OTHER_KINDS = Object.keys(FALSE_KINDS).filter((kind) => kind !== "wrong-class");

/**
 * Rows are the truth, and columns what was predicted. The most confused categories come first.
 * @param {Evaluation} evaluation
 * @param {() => void} redraw
 */
export function confusionChart({ categories, confusions }, redraw) {
  const results = new Map(categories.map((each) => [each.name, each]));
  const cells = new Map(
    confusions.map((each) => [JSON.stringify([each.truth, each.predicted]), each.count]),
  );
  const wrong = Map.groupBy(confusions, ({ predicted }) => predicted);
  const weight = (/** @type {string} */ name) =>
    (results.get(name)?.true_positives ?? 0) + (results.get(name)?.missed ?? 0);
  const ranked = new Set([
    ...confusions.flatMap(({ truth, predicted }) => [truth, predicted]),
    ...[...results.keys()].sort((a, b) => weight(b) - weight(a)),
  ]);
  if (!ranked.size) return null;
  const [names, more] = abridged("confusion", [...ranked].slice(0, MOST_CATEGORIES), redraw, 14);
  const most = largest(
    categories.flatMap((each) => [each.true_positives, each.false_positives, each.missed]),
    2,
  );

  /** @type {(number: number | undefined, filter: Changes, said: string) => HTMLElement} */
  const cell = (number, filter, said) =>
    number
      ? mark(
          filter,
          `${said}: ${compact(number)}`,
          heatLook(Math.log(number) / Math.log(most)),
          compact(number),
        )
      : h("span", { class: "heat-cell" });
  const rows = names.flatMap((truth) => [
    h("span", { class: "label" }, categoryLabel(truth)),
    ...names.map((category) =>
      category === truth
        ? cell(
            results.get(truth)?.true_positives,
            { category, outcome: "true-positive" },
            `${truth}, found`,
          )
        : cell(
            cells.get(JSON.stringify([truth, category])),
            { category, outcome: "wrong-class", truth },
            `${truth}, predicted as ${category}`,
          ),
    ),
    cell(results.get(truth)?.missed, { category: truth, outcome: "missed" }, `${truth}, missed`),
  ]);
  const others = names.map((category) => {
    const confused = sum((wrong.get(category) ?? []).map((each) => each.count));
    // A category outside the filter is here only for its confusions with those in it.
    const number = (results.get(category)?.false_positives ?? confused) - confused;
    return cell(number, { category, outcome: OTHER_KINDS }, `${category}, other false positives`);
  });
  const head = [...names, "missed"].map((name, k) =>
    h(k < names.length ? "span" : "b", { class: "name upright", title: name }, name),
  );
  const grid = {
    class: `together sparse ${names.length > 16 ? "large" : ""}`,
    "--columns": names.length + 1,
  };
  return chart(
    "Confusion",
    h("span", { class: "hint" }, "The truth down, and the prediction across"),
    h(
      "div",
      { class: "wide" },
      h("div", grid, h("span"), head, rows, h("b", { class: "label" }, "other false"), others),
    ),
    hint(
      "An object that is found only under the wrong category counts here twice: under that, and as missed.",
    ),
    heatKey("Count, on a log scale", ["1", compact(most)]),
    ranked.size > MOST_CATEGORIES &&
      hint(`Filter to see the other ${counted(ranked.size - MOST_CATEGORIES, "name")}.`),
    more,
  );
}
