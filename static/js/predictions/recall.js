// Recall by anchor verdict and by best anchor IoU, within each size.

import { barTable } from "anchorscope/charts/bars.js";
import { chart, mark } from "anchorscope/charts/marks.js";
import { state } from "anchorscope/core/context.js";
import { hint, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { capitalised, compact, count, counted, percent, range } from "anchorscope/core/format.js";
import { verdictBadge } from "anchorscope/lab/verdict.js";
import { awaitsRecipe, modelRecipeMenu } from "anchorscope/predictions/recipe.js";
import { resultAdjective } from "anchorscope/recipe/results.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */
/** @import { Recall, SizeRecall } from "anchorscope/api.js" */

export const KEY =
  "Each bar has the objects found in blue, and those missed in grey. Its whisker is a 95% interval.";

/**
 * For each size, how many objects were found, by their verdict and their best anchor IoU.
 * @param {Record<string, SizeRecall>} sizes
 */
export function recallChart(sizes) {
  const menu = [h("span", { class: "hint" }, "The model’s recipe"), modelRecipeMenu()];
  if (awaitsRecipe()) {
    const rows = Object.entries(sizes).map(([size, own]) =>
      row(size, "size", size, size, own.overall),
    );
    return chart(
      "Recall by size",
      h("span", { class: "row" }, menu),
      barTable(["recall", "of"], rows),
      hint(
        `${KEY} If the model has anchors, choose its recipe to see whether the misses follow them.`,
      ),
    );
  }
  const changes = state.all("set").length;
  const edit = viewLink(
    { page: "anchors" },
    { class: "action" },
    changes ? `with ${counted(changes, "change")}` : "Edit",
  );
  const all = Object.values(sizes);
  /** @type {(table: "by_verdict" | "by_best_iou") => string[]} */
  const used = (table) =>
    Object.keys(all[0][table]).filter((key) => all.some((own) => own[table][key].objects));

  const columns = Object.entries(sizes).map(([size, own]) => {
    const { found, objects } = own.overall;
    const verdicts = used("by_verdict").map((key) =>
      row(size, "verdict", key, verdictBadge(key), own.by_verdict[key]),
    );
    const bands = used("by_best_iou").map((key) =>
      row(size, "best_iou", key, range(key), own.by_best_iou[key]),
    );
    return h(
      "div",
      {},
      h(
        "h3",
        {},
        h("b", {}, capitalised(size)),
        objects > 0 && ` · ${percent(found, objects)} of ${count(objects)} found`,
      ),
      h("p", { class: "answer" }, objects ? own.answer : "There is no such object."),
      objects > 0 && h("div", {}, hint("By verdict"), barTable(["recall", "of"], verdicts)),
      objects > 0 &&
        bands.length > 0 &&
        h("div", {}, hint("By best anchor IoU"), barTable(["recall", "of"], bands)),
    );
  });
  return chart(
    "Are the misses the anchors’ fault?",
    h("span", { class: "row" }, menu, edit),
    h("div", { class: "recall" }, columns),
    hint(KEY),
  );
}

/**
 * @param {string} size
 * @param {string} key Of the filter.
 * @param {string} value
 * @param {Child} title
 * @param {Recall} recall
 * @returns {Parameters<typeof barTable>[1][0]}
 */
function row(size, key, value, title, recall) {
  const band = key === "best_iou" ? `best IoU ${range(value)}` : resultAdjective(value);
  const group = key === "size" ? size : `${size}, ${band}`;
  return recallRow({ size, [key]: value }, group, title, recall);
}

/**
 * A group's objects that are found and missed, as a row of a bar table.
 * @param {Changes} filter
 * @param {string} group Its name, for the links.
 * @param {Child} title
 * @param {Recall} recall
 * @returns {Parameters<typeof barTable>[1][0]}
 */
export function recallRow(filter, group, title, { objects, found, low, high }) {
  if (!objects) return [h("span", { class: "label" }, title), null, "–", 0];
  /** @type {(outcome: string, number: number, word: string) => Child} */
  const part = (outcome, number, word) =>
    number > 0 &&
    mark({ ...filter, outcome }, `${group}: ${counted(number, "object")} ${word}`, {
      class: outcome === "missed" ? "fill rest" : "fill share",
      "--part": number / objects,
    });
  const whisker = h("span", { class: "whisker", "--low": low, "--high": high });
  const bar = h(
    "div",
    { class: "stacked", "--length": 1 },
    part("true-positive", found, "found"),
    part("missed", objects - found, "missed"),
  );
  return [
    mark(
      { ...filter, outcome: ["true-positive", "missed"] },
      `${group}: ${counted(objects, "object")}`,
      { class: "label" },
      title,
    ),
    h("div", { class: "whiskered" }, bar, whisker),
    `${Math.round((100 * found) / objects)}%`,
    compact(objects),
  ];
}
