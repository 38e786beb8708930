// The mAP and the outcomes, or the recall, for each value of a field.

import { groupMenu } from "anchorscope/browse/field-menu.js";
import { SCHEDULE_KEYS } from "anchorscope/browse/filters.js";
import { barTable } from "anchorscope/charts/bars.js";
import { groupChart, withGrouping } from "anchorscope/charts/groups.js";
import { chart, gridMark } from "anchorscope/charts/marks.js";
import { loadedReport } from "anchorscope/charts/report.js";
import { state } from "anchorscope/core/context.js";
import { hint, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, counted } from "anchorscope/core/format.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { outcomeMark, scoreText } from "anchorscope/predictions/links.js";
import { KEY, recallRow } from "anchorscope/predictions/recall.js";

/** @import { Evaluation, GroupResult } from "anchorscope/api.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

/** These fields' groups are shown by their recall. Each has a title and a unit. */
const BY_RECALL = new Map([
  ["input_side", ["Input size", "px"]],
  ["seen_per_epoch", ["Times seen in training", "an epoch"]],
]);

/**
 * The chart of the field that the URL groups by. It may wait for a simulation, so it loads apart.
 * @param {string[]} keys Of the URL, that the evaluation reads.
 * @param {() => boolean} isShown
 */
export function byFieldReport(keys, isShown) {
  const menu = groupMenu([...BY_RECALL].map(([field, [title]]) => [field, title]));
  const ofRecipe = [...RECIPE_KEYS, ...SCHEDULE_KEYS];
  /** @type {(field: string, text: string) => HTMLElement} */
  const link = (field, text) => viewLink({ group: field }, { class: "action" }, text);
  return loadedReport({
    kind: "predictions",
    keys: [...keys, ...ofRecipe, "group"],
    isShown,
    wanted() {
      const needsRecipe = state.auditKeys.includes(state.get("group") ?? "");
      return withGrouping(state.pick([...keys, ...(needsRecipe ? ofRecipe : [])]));
    },
    instead() {
      if (state.get("group")) return null;
      const [size, seen] = [
        link("input_side", "input size"),
        link("seen_per_epoch", "times seen in training"),
      ];
      return chart("By a field", menu, hint("See the recall by ", size, " or by ", seen, "."));
    },
    draw: (evaluation, redraw) => byFieldChart(evaluation, menu, redraw),
  });
}

/**
 * @param {Evaluation} evaluation
 * @param {HTMLElement} menu
 * @param {() => void} redraw
 */
function byFieldChart({ by, by_note: assumed }, menu, redraw) {
  const [title, unit] = BY_RECALL.get(by?.field ?? "") ?? [];
  if (by && title) {
    /** @type {Parameters<typeof groupChart<GroupResult>>[2]} */
    const draw = (groups) => {
      const rows = groups.map(({ name, filter, result }) =>
        recallRow(filter, `${name} ${unit}`, `${name} ${unit}`, result.recall),
      );
      const side =
        by.field === "input_side" && "Each object’s short side, as the network gets it. ";
      return [hint(side, assumed), barTable(["recall", "of"], rows), hint(KEY)];
    };
    return groupChart(by, menu, draw, redraw, `Recall by ${title.toLowerCase()}`);
  }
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
        assumed && ` ${assumed}`,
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
