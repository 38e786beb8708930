// Which categories occur in the same images.

import { barTable, categoryLabel } from "anchorscope/charts/bars.js";
import { heatKey } from "anchorscope/charts/heat.js";
import { chart } from "anchorscope/charts/marks.js";
import { abridged } from "anchorscope/charts/parts.js";
import { state } from "anchorscope/core/context.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { percent } from "anchorscope/core/format.js";
import { heatCell } from "anchorscope/stats/heat-grid.js";
import { bar, figure, link } from "anchorscope/stats/links.js";
import { categoryCount, times } from "anchorscope/stats/words.js";

/** @import { Together } from "anchorscope/api.js" */

/**
 * For the commonest categories, the share of each one's images that have each other one.
 * @param {Together} together
 */
export function matrixChart({ names, matrix, pairs }) {
  if (names.length < 2) return null;
  if (!pairs.length) return chart("Co-occurrence", null, hint("No image has two categories."));
  const rows = names.flatMap((name, row) => {
    const own = matrix[row][row];
    const cells = matrix[row].map((mark, column) => {
      if (column === row) return h("span", { class: "diagonal" });
      const share = mark.count / own.count;
      const said = `${percent(mark.count, own.count)} of the images with ${name} have ${names[column]}`;
      return heatCell(mark, said, share, Math.round(100 * share) || "<1");
    });
    return [link(own, `With ${name}`, { class: "label" }, categoryLabel(name)), ...cells];
  });
  const head = names.map((name) => h("span", { class: "name upright", title: name }, name));
  return chart(
    "Co-occurrence",
    hint("The categories that are in the most images"),
    h("div", { class: "together sparse", "--columns": names.length }, h("span"), head, rows),
    heatKey("Share of the row’s images that also have the column’s category", ["0%", "100%"]),
    state.pick(["category", "supercategory"]).size > 0 &&
      hint("Every category in the selected images counts here, not only the filter’s."),
  );
}

/**
 * The pairs of categories that share the most images.
 * @param {Together} together
 * @param {() => void} redraw
 */
export function pairChart({ pairs, left_out: leftOut }, redraw) {
  if (!pairs.length) return null;
  const [shown, more] = abridged("pairs", pairs, redraw, 18);
  const bars = barTable(
    ["lift", "images"],
    shown.map(({ names, images, lift }) => {
      const name = names.join(" and ");
      return [
        link(images, name, { class: "label two" }, ...names.map(categoryLabel)),
        bar(images, name, images.count / pairs[0].images.count),
        times(lift),
        figure(images, name),
      ];
    }),
  );
  return chart(
    "Top pairs",
    hint("Lift: how many times more often than by chance"),
    bars,
    more,
    leftOut > 0 && hint(`Not shown: the rarest ${categoryCount(leftOut)}.`),
  );
}
