// Several recipes' figures, side by side.

import { h } from "anchorscope/core/dom.js";
import { count, percent } from "anchorscope/core/format.js";
import { VERDICTS } from "anchorscope/lab/verdict.js";

/** @import { Figures } from "anchorscope/audit/types.js" */
/** @import { Child } from "anchorscope/core/dom.js" */

/**
 * @typedef {object} Column
 * @property {Child} title
 * @property {Figures} figures
 * @property {(verdict: string, text: string) => Child} [link] To the objects with a verdict.
 * @property {Child} [action]
 */

/** @type {[string, (figures: Figures) => number | null, (value: number) => string][]} */
const MEANS = [
  ["Positives per object", (figures) => figures.mean_positives, (value) => value.toFixed(1)],
  ["Mean best IoU", (figures) => figures.mean_best_iou, (value) => value.toFixed(2)],
  ["Anchors per picture", (figures) => figures.anchors_per_picture, count],
  ["Input megapixels", (figures) => figures.pixels_per_picture / 1e6, (value) => value.toFixed(2)],
];

/** @param {Column[]} columns Each after the first also shows how it differs from the first. */
export function figureTable(columns) {
  const base = columns[0].figures;
  /** @type {(title: Child, cell: (column: Column) => [Child, string]) => HTMLElement} */
  const line = (title, cell) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, title),
      columns.map((column, place) => {
        const [value, change] = cell(column);
        return h("td", {}, value, h("span", { class: "change" }, place > 0 && change));
      }),
    );
  const verdicts = VERDICTS.map((verdict) =>
    line([h("span", { class: `key fill ${verdict}` }), verdict], ({ figures, link }) => {
      const [part, { objects }] = [figures.verdicts[verdict], figures];
      const points = (100 * (part - base.verdicts[verdict])) / objects;
      const text = percent(part, objects);
      const change =
        Math.abs(points) >= 0.05 ? `${points > 0 ? "+" : "−"}${Math.abs(points).toFixed(1)}` : "";
      return [link && part ? link(verdict, text) : text, change];
    }),
  );
  const means = MEANS.map(([title, read, show]) =>
    line(title, ({ figures }) => {
      const [value, first] = [read(figures), read(base)];
      const times = value !== null && first ? (value / first).toFixed(2) : "1.00";
      return [value === null ? "–" : show(value), times === "1.00" ? "" : `×${times}`];
    }),
  );
  const head = h(
    "tr",
    {},
    h("td"),
    columns.map(({ title }) => h("th", {}, title)),
  );
  const actions =
    columns.some(({ action }) => action) &&
    h(
      "tr",
      { class: "actions" },
      h("td"),
      columns.map(({ action }) => h("td", {}, action)),
    );
  const table = h(
    "table",
    { class: "side-by-side" },
    h("thead", {}, head),
    h("tbody", {}, verdicts, means, actions),
  );
  return h("div", { class: "wide" }, table);
}
