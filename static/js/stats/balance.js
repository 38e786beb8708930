// Class balance.

import { barTable, categoryLabel } from "anchorscope/charts/bars.js";
import { columns } from "anchorscope/charts/columns.js";
import { chart } from "anchorscope/charts/marks.js";
import { inChosenOrder } from "anchorscope/charts/order.js";
import { abridged } from "anchorscope/charts/parts.js";
import { hasObjects } from "anchorscope/core/context.js";
import { hint } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, percent } from "anchorscope/core/format.js";
import { largest, sum } from "anchorscope/core/numbers.js";
import { bar, figure, isFiltered, link, mainMark } from "anchorscope/stats/links.js";
import { categoryCount, times } from "anchorscope/stats/words.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Balance, Counted } from "anchorscope/api.js" */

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
export function countTable(shown, all, labelOf, withShares) {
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
export function balanceChart({ categories: used, unused, ratio }, redraw) {
  if (!used.length && !unused.length) return null;
  const [ordered, menu] = inChosenOrder("balance", ORDERS, used);
  const [shown, more] = abridged("balance", ordered, redraw);
  const summary = `${categoryCount(unused.length)} ${isFiltered() ? "not in this selection" : "unused"}`;
  fill(unusedList, h("summary", { "data-key": "unused" }, summary), hint(unused.join(", ")));
  const spread =
    ratio && ratio > 1 ? `The largest is ${times(ratio)} the smallest.` : "All are equal.";
  return chart(
    "Class balance",
    used.length > 1 && menu,
    used.length > 0 && countTable(shown, used, categoryLabel, true),
    used.length > 1 && h("div", { class: "heading" }, hint(spread), more),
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
