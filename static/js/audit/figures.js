// Several recipes' results, side by side.

import { table } from "anchorscope/charts/table.js";
import { h } from "anchorscope/core/dom.js";
import { count, percent } from "anchorscope/core/format.js";
import { term } from "anchorscope/core/tooltips.js";
import { VERDICTS } from "anchorscope/lab/verdict.js";

/** @import { Figures } from "anchorscope/api.js" */
/** @import { Child, Leaf } from "anchorscope/core/dom.js" */

/**
 * @typedef {object} Column
 * @property {Child} title
 * @property {Figures} figures
 * @property {(verdict: string, text: string) => Node} [link] To the objects with a verdict.
 * @property {Leaf} [action]
 */

/** @type {[string, (figures: Figures) => number | null, (value: number) => string][]} */
const MEANS = [
  ["Positives per object", (figures) => figures.mean_positives, (value) => value.toFixed(1)],
  ["Mean best IoU", (figures) => figures.mean_best_iou, (value) => value.toFixed(2)],
  ["Anchors per image", (figures) => figures.anchors_per_image, count],
  ["Input megapixels", (figures) => figures.pixels_per_image / 1e6, (value) => value.toFixed(2)],
];

/**
 * A column for each recipe. Each after the first also shows how it differs from the first.
 * @param {Column[]} columns
 */
export function figureTable(columns) {
  const base = columns[0].figures;
  /** @type {(value: Leaf, change: string) => Child} */
  const cell = (value, change) => [value, h("span", { class: "change" }, change)];
  const verdicts = VERDICTS.map((verdict) => [
    [h("span", { class: `key fill ${verdict}` }), term(verdict)],
    ...columns.map(({ figures: { verdicts, objects }, link }) => {
      // The difference of the shares as they are shown.
      const [now, first] = [verdicts, base.verdicts].map((own) =>
        Number(((100 * own[verdict]) / objects).toFixed(1)),
      );
      const points = now - first;
      const change = `${points > 0 ? "+" : "−"}${Math.abs(points).toFixed(1)}`;
      const text = percent(verdicts[verdict], objects);
      return cell(
        link && verdicts[verdict] ? link(verdict, text) : text,
        Math.abs(points) >= 0.05 ? change : "",
      );
    }),
  ]);
  const known = MEANS.filter(([, read]) => columns.some(({ figures }) => read(figures) !== null));
  const means = known.map(([title, read, show]) => [
    title,
    ...columns.map(({ figures }) => {
      const value = read(figures);
      const first = read(base);
      const times = value !== null && first ? (value / first).toFixed(2) : "1.00";
      return cell(value === null ? "–" : show(value), times === "1.00" ? "" : `×${times}`);
    }),
  ]);
  const actions = columns.some(({ action }) => action)
    ? [["", ...columns.map(({ action }) => cell(action, ""))]]
    : [];
  return table(
    columns.map(({ title }) => title),
    [...verdicts, ...means, ...actions],
    "side-by-side",
  );
}
