// Bars and columns of objects, stacked by verdict or by how training treats them.

import { columns } from "anchorscope/charts/columns.js";
import { mark } from "anchorscope/charts/marks.js";
import { colourOf } from "anchorscope/core/context.js";
import { swatch } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, count, counted, percent } from "anchorscope/core/format.js";
import { VERDICTS } from "anchorscope/lab/verdict.js";
import {
  countedResult,
  resultAdjective,
  resultMeaning,
  resultName,
  resultTerm,
  TRAINING,
} from "anchorscope/recipe/results.js";
import { queryCount } from "anchorscope/recipe/state.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */
/** @import { Tick } from "anchorscope/charts/columns.js" */
/** @typedef {Record<string, number>} Tally Objects by the values of a field. */
/** @typedef {Record<string, Tally>} Breakdown By the value of a filter. */
/** @typedef {{name: string, filter: Changes, tally: Tally, by?: string}} Group `by` is the tally's field, if not `verdict`. */

/** @type {Record<string, string[]>} */
const VALUES = { verdict: VERDICTS, training: TRAINING };
/** The verdicts that a model with queries never gives. */
const OF_ANCHORS = ["rescued", "unreachable"];

/** @param {Tally} tally */
export function total(tally) {
  return Object.values(tally).reduce((a, b) => a + b, 0);
}

/** @param {string} name */
export function categoryLabel(name) {
  return [swatch(colourOf(name) ?? "gray"), h("span", { class: "name" }, name)];
}

/**
 * @param {Group} group
 * @param {number} length Of the whole stack, from 0 to 1.
 */
export function stack({ name, filter, tally, by = "verdict" }, length = 1) {
  const all = total(tally);
  const present = VALUES[by].filter((value) => tally[value]);
  const parts = present.map((value) => {
    const part = tally[value];
    const label = `${name && `${name}: `}${countedResult(part, value)} (${percent(part, all)})`;
    return mark({ ...filter, [by]: value }, label, {
      class: `fill ${value}`,
      "--part": part / all,
    });
  });
  return h("div", { class: "stacked", "--length": length }, parts);
}

export function fillKey(by = "verdict") {
  const values = VALUES[by].filter((value) => !(queryCount() && OF_ANCHORS.includes(value)));
  const keys = values.map((value) =>
    h("span", {}, h("span", { class: `key fill ${value}` }), resultTerm(value)),
  );
  return h("p", { class: "fill-key hint" }, keys);
}

/**
 * One bar of all the objects, and a row for each of its values.
 * @param {string} by
 * @param {Tally} tally
 */
export function resultRows(by, tally) {
  const rows = VALUES[by]
    .filter((value) => value in tally)
    .map((value) => {
      const content = [
        h("span", { class: `key fill ${value}` }),
        h("b", {}, resultName(value)),
        tally[value] > 0 && h("span", { class: "hint" }, resultMeaning(value)),
        h("b", { class: "number" }, percent(tally[value], total(tally))),
        h("span", { class: "number" }, count(tally[value])),
      ];
      const look = { class: `${by}-row`, "data-key": value };
      return tally[value]
        ? mark({ [by]: value }, countedResult(tally[value], value), look, content)
        : h("div", { class: `${by}-row none`, title: resultMeaning(value) }, content);
    });
  return [
    h("div", { class: "whole" }, stack({ name: "", filter: {}, tally, by })),
    h("div", {}, rows),
  ];
}

/**
 * A link to all of a group's objects.
 * @param {Group} group
 * @param {Child} content
 */
export function groupLabel({ name, filter, tally }, content = name) {
  if (!total(tally)) return h("span", { class: "label" }, content);
  return mark(filter, `${name}: ${counted(total(tally), "object")}`, { class: "label" }, content);
}

/**
 * A table with a bar in each row. The bar's column takes the room that the others leave.
 * @param {string[]} titles Of the columns after the bar.
 * @param {[label: Child, bar: Child, ...figures: Child[]][]} rows
 */
export function barTable(titles, rows) {
  const head = ["", "", ...titles].map((title) => h(title ? "th" : "td", {}, title));
  const lines = rows.map(([label, bar, ...figures]) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, label),
      h("td", { class: "bar" }, bar),
      figures.map((figure) => h("td", {}, figure)),
    ),
  );
  return h("table", { class: "bars" }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, lines));
}

/**
 * @param {Group[]} groups
 * @param {(group: Group) => Child} labelOf
 */
export function verdictBars(groups, labelOf = ({ name }) => name) {
  return barTable(
    [resultAdjective("matched"), "objects"],
    groups.map((group) => [
      groupLabel(group, labelOf(group)),
      stack(group),
      total(group.tally) ? percent(group.tally.matched, total(group.tally)) : "–",
      compact(total(group.tally)),
    ]),
  );
}

/**
 * A histogram.
 * @param {Group[]} groups
 * @param {Tick[]} ticks
 * @param {Tick[]} rules
 */
export function verdictColumns(groups, ticks, rules = []) {
  const totals = groups.map(({ tally }) => total(tally));
  return columns(totals, (k, length) => stack(groups[k], length), { ticks, rules });
}
