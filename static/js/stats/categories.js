// The charts of categories: class balance, shares of each split, and co-occurrence.

import { barTable, categoryLabel } from "anchorscope/charts/bars.js";
import { columns } from "anchorscope/charts/columns.js";
import { heatKey } from "anchorscope/charts/heat.js";
import { chart } from "anchorscope/charts/marks.js";
import { abridged, inChosenOrder, table } from "anchorscope/charts/parts.js";
import { hasObjects, state } from "anchorscope/core/context.js";
import { hint } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, percent } from "anchorscope/core/format.js";
import { largest, sum } from "anchorscope/core/numbers.js";
import {
  bar,
  categoryCount,
  figure,
  heatCell,
  isFiltered,
  link,
  mainMark,
  times,
} from "anchorscope/stats/marks.js";

/** @import { Balance, Counted, Splits, Together } from "anchorscope/api.js" */
/** @import { Child } from "anchorscope/core/dom.js" */

const FEWEST_IN_TAIL = 15; // fewer are all in the table
const DENSE_FROM = 101; // columns
const RARE_IMAGES = 10;
const unusedList = h("details", { class: "unused" }); // it stays open while the figures change

/** @type {Record<string, [title: string, (a: Counted, b: Counted) => number]>} */
const ORDERS = {
  commonest: ["Most frequent first", (a, b) => mainMark(b).count - mainMark(a).count],
  rarest: ["Rarest first", (a, b) => mainMark(a).count - mainMark(b).count],
  name: ["By name", (a, b) => a.name.localeCompare(b.name, "en", { numeric: true })],
};

/**
 * Bars for categories or splits, with their objects and images.
 * @param {Counted[]} shown
 * @param {Counted[]} all
 * @param {(name: string) => Child} labelOf
 * @param {boolean} withShares Of the sum of all.
 */
function countTable(shown, all, labelOf, withShares) {
  const counts = all.map((each) => mainMark(each).count);
  const most = largest(counts, 1);
  const total = sum(counts);
  return barTable(
    [...(withShares ? ["share"] : []), ...(hasObjects ? ["objects"] : []), "images"],
    shown.map((entry) => {
      const { name, objects, images } = entry;
      const main = mainMark(entry);
      return [
        link(main, name, { class: "label" }, labelOf(name)),
        bar(main, name, main.count / most),
        ...(withShares ? [percent(main.count, total)] : []),
        ...(objects ? [figure(objects, name)] : []),
        figure(images, name),
      ];
    }),
  );
}

/**
 * A bar for each category that is used, and a list of those that are not.
 * @param {Balance} balance
 * @param {() => void} redraw
 */
export function balanceChart({ categories: used, unused }, redraw) {
  if (!used.length && !unused.length) return null;
  const [ordered, menu] = inChosenOrder("balance", ORDERS, used);
  const [shown, more] = abridged("balance", ordered, redraw);
  const summary = `${categoryCount(unused.length)} ${isFiltered() ? "not in this selection" : "unused"}`;
  fill(unusedList, h("summary", { "data-key": "unused" }, summary), hint(unused.join(", ")));
  return chart(
    "Class balance",
    used.length > 1 && menu,
    used.length > 0 && countTable(shown, used, categoryLabel, true),
    more,
    unused.length > 0 && unusedList,
  );
}

/**
 * The categories' counts by rank, where there are many and they differ.
 * @param {Balance} balance
 */
export function tailChart({ categories: used, ratio }) {
  if (used.length < FEWEST_IN_TAIL || ratio === 1) return null;
  const marks = used.map(mainMark);
  const ranks = [0, 0.25, 0.5, 0.75, 1].map((at) => Math.round(at * (used.length - 1)));
  const plot = columns(
    marks.map((mark) => mark.count),
    (k, length) => bar(marks[k], used[k].name, length),
    { ticks: ranks.map((k) => [(k + 0.5) / used.length, count(k + 1)]), logarithmic: true },
  );
  plot.classList.toggle("dense", used.length >= DENSE_FROM);
  const rare = used.filter(({ images }) => images.count <= RARE_IMAGES).length;
  return chart(
    "The long tail",
    hint(
      `${hasObjects ? "Objects" : "Images"} per category, most frequent first, on a log scale`,
      rare > 0 && ` · ${categoryCount(rare)} with ${RARE_IMAGES} images or fewer`,
    ),
    plot,
  );
}

/**
 * The splits' sizes, and each category's share of each.
 * @param {Splits} splits
 * @param {() => void} redraw
 */
export function splitChart(splits, redraw) {
  const { counts, overlap, categories } = splits;
  if (counts.length < 2) return null;
  return chart(
    "Splits",
    overlap && hint("Some images are in more than one split"),
    countTable(counts, counts, (name) => h("span", { class: "name" }, name), !overlap),
    categories.length > 1 && shares(splits, redraw),
  );
}

/**
 * @param {Splits} splits
 * @param {() => void} redraw
 */
function shares({ compared, categories }, redraw) {
  const [shown, more] = abridged("splits", categories, redraw, 8);
  const most = largest(
    shown.flatMap(({ counts }) => counts.map((mark, k) => mark.count / compared[k].total)),
    0,
  );
  const rows = shown.map(({ name, counts, gap }) => [
    h("span", { class: "label" }, categoryLabel(name)),
    ...counts.map((mark, k) => {
      if (!mark.count) return h("span", { class: "shape-use idle" }, h("b", {}, "absent"));
      const { name: split, total } = compared[k];
      const look = { class: "shape-use", "--part": mark.count / total / most };
      return link(mark, `${name} in ${split}`, look, percent(mark.count, total));
    }),
    (100 * gap).toFixed(1),
  ]);
  const note = `Shares of each split’s ${hasObjects ? "objects" : "images"}. The gap is in percentage points.`;
  const shared = table([...compared.map(({ name }) => name), "gap"], rows, "shares");
  shared.style.setProperty("--splits", `${compared.length}`);
  return [shared, h("div", { class: "heading" }, hint(note), more)];
}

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
