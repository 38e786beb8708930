// The mAP and the outcomes for each value of a field.

import { barTable } from "anchorscope/charts/bars.js";
import { groupChart } from "anchorscope/charts/groups.js";
import { gridMark } from "anchorscope/charts/marks.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, counted } from "anchorscope/core/format.js";
import { outcomeMark, scoreText } from "anchorscope/predictions/links.js";

/** @import { Evaluation, GroupResult } from "anchorscope/api.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

/**
 * @param {Evaluation} evaluation
 * @param {HTMLElement} menu
 * @param {() => void} redraw
 */
export function byFieldChart({ by }, menu, redraw) {
  const note =
    by?.level === "object" &&
    " A group’s mAP ignores the other groups’ objects, as COCO’s AP by size does.";
  const titles = ["mAP", "images", "TP", "FP", "FN"];
  return groupChart(
    by,
    menu,
    (rows) => [
      h("div", { class: "wide" }, barTable(titles, rows.map(row))),
      hint(
        "TP, FP and FN count true positives, false positives and false negatives (missed objects).",
        note,
      ),
    ],
    redraw,
  );
}

/**
 * @param {{name: string, filter: Changes, result: GroupResult}} group
 * @returns {Parameters<typeof barTable>[1][0]}
 */
function row({ name, filter, result: { map, items, ...counts } }) {
  /** @type {(kind: string | null, content: string | null) => HTMLElement} */
  const images = (kind, content) =>
    gridMark(
      { ...filter, mode: null },
      `${name}: mAP ${scoreText(map)}, on ${counted(items, "image")}`,
      { class: kind, "data-key": `${kind} ${name}`, "--part": 1 },
      content,
    );
  return [
    images("label", name),
    h("div", { class: "stacked", "--length": map ?? 0 }, Boolean(map) && images("fill", null)),
    scoreText(map),
    images(null, compact(items)),
    outcomeMark({ ...filter, outcome: "true-positive" }, counts.true_positives),
    outcomeMark({ ...filter, outcome: "false-positive" }, counts.false_positives),
    outcomeMark({ ...filter, outcome: "missed" }, counts.missed),
  ];
}
