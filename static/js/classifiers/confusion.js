// Which classes are taken for which. Of many classes, the matrix lists a part, beside an overview.

import { barTable, categoryLabel } from "anchorscope/charts/bars.js";
import { chart } from "anchorscope/charts/marks.js";
import { abridged } from "anchorscope/charts/parts.js";
import { imagesMark, MISTAKES } from "anchorscope/classifiers/summary.js";
import { share } from "anchorscope/classifiers/words.js";
import { state } from "anchorscope/core/context.js";
import { hint } from "anchorscope/core/controls.js";
import { context2d, fill, h } from "anchorscope/core/dom.js";
import { compact, count } from "anchorscope/core/format.js";
import { largest, sum } from "anchorscope/core/numbers.js";

/** @import { Changes } from "anchorscope/core/state.js" */
/** @import { ClassConfusion, ClassifierEvaluation } from "anchorscope/api.js" */

const MOST_CLASSES = 20;
const MISTAKE_RGB = "232 62 70"; // on the canvas, in both themes
const MOST_MISTAKES = 200;
const OVERVIEW_PIXELS = 1000; // at least, along a side
const LEAST_DOT = 5; // of those pixels

/** @type {(truth: string, predicted: string) => string} */
const about = (truth, predicted) => `${truth}, predicted as ${predicted}`;

/**
 * @param {ClassConfusion} confusion
 * @param {Parameters<typeof imagesMark>[3]} content
 * @param {Parameters<typeof imagesMark>[4]} attributes
 */
function confusionMark({ truth, predicted, count: number }, content, attributes) {
  const filter = { ...MISTAKES, wrong: null, category: truth, predicted };
  return imagesMark(filter, number, about(truth, predicted), content, attributes);
}

/**
 * The classes that the matrix lists. Of many, they are the pairs that are confused most, or those
 * that the chosen class is confused with. The two of a pair stand together.
 * @param {ClassifierEvaluation} result
 * @param {string | undefined} around
 */
function listedClasses({ categories, confusions }, around) {
  if (categories.length <= MOST_CLASSES) return categories;
  const pairs = confusions.map(({ truth, predicted }) => [truth, predicted]);
  const chosen = around ? [around, ...pairs.filter((pair) => pair.includes(around))] : pairs;
  const names = [...new Set(chosen.flat())].slice(0, MOST_CLASSES);
  if (!names.length) return categories.slice(0, MOST_CLASSES);
  return names.flatMap((name) => categories.find((each) => each.name === name) ?? []);
}

/**
 * Rows are the labels, and columns the predictions. Colour is spent on the mistakes.
 * @param {ClassifierEvaluation} result
 */
export function confusionChart(result) {
  const { categories, confusions } = result;
  const around = categories.find(({ name }) => name === state.get("around"))?.name;
  const listed = listedClasses(result, around);
  const names = listed.map(({ name }) => name);
  const isPart = listed.length < categories.length;
  const cells = new Map(
    confusions
      .filter(({ truth, predicted }) => names.includes(truth) && names.includes(predicted))
      .map((each) => [JSON.stringify([each.truth, each.predicted]), each.count]),
  );
  /** @type {(truth: string, predicted: string) => number} */
  const countOf = (truth, predicted) => cells.get(JSON.stringify([truth, predicted])) ?? 0;
  const most = largest([confusions[0]?.count ?? 0], 2);
  const heatOf = (/** @type {number} */ number) => Math.log(number) / Math.log(most);
  /** @type {(filter: Changes, number: number, said: string, kind: string) => HTMLElement} */
  const plain = (filter, number, said, kind) =>
    imagesMark(filter, number, said, number > 0 && compact(number), { class: `heat-cell ${kind}` });

  const elsewhere = listed.map(
    ({ name, items, correct }) => items - correct - sum(names.map((own) => countOf(name, own))),
  );
  const hasOthers = isPart || elsewhere.some(Boolean);
  const rows = listed.flatMap(({ name: truth, correct }, row) => [
    h("span", { class: "label", title: truth }, categoryLabel(truth)),
    ...names.map((predicted) => {
      if (predicted === truth) {
        return plain({ category: truth, wrong: "false" }, correct, `${truth}, right`, "right");
      }
      const number = countOf(truth, predicted);
      if (!number) return h("span", { class: "heat-cell" });
      const confusion = { truth, predicted, count: number };
      return confusionMark(confusion, compact(number), {
        class: "heat-cell mistaken",
        "--part": heatOf(number),
      });
    }),
    hasOthers &&
      plain(
        { ...MISTAKES, category: truth, "predicted!": names },
        elsewhere[row],
        about(truth, "another class"),
        "others",
      ),
  ]);
  const lastRow = listed.map(({ name, predicted, correct }) =>
    plain(
      { ...MISTAKES, "category!": [...state.all("category!"), ...names], predicted: name },
      predicted - correct - sum(names.map((own) => countOf(own, name))),
      about("Another class", name),
      "others",
    ),
  );
  const longest = largest(
    names.map((name) => name.length),
    isPart ? "others".length : 1,
  );
  const heading = longest <= 3 ? "name across" : "name upright";
  const matrix = h(
    "div",
    { class: "together", "--letters": longest, "--columns": names.length + Number(hasOthers) },
    h("span"),
    names.map((name) => h("span", { class: heading, title: name }, name)),
    hasOthers && h("b", { class: heading }, "others"),
    rows,
    isPart && [h("b", { class: "label" }, "others"), ...lastRow],
  );
  const part = around
    ? `${around}, and the classes that it is confused with.`
    : `The ${names.length} of ${count(categories.length)} classes that are confused most.`;
  return chart(
    "Confusion matrix",
    isPart && classSearch(result, around),
    hint(isPart && `${part} `, "Labels run down, and predictions across."),
    h(
      "div",
      { class: "matrices" },
      h("div", { class: "wide" }, matrix),
      isPart && overview(result, heatOf),
    ),
    hint("A deeper red is a more common mistake. A cell opens its images."),
  );
}

/**
 * @param {ClassifierEvaluation} result
 * @param {string | undefined} around
 */
function classSearch({ categories }, around) {
  const names = categories.map(({ name }) => name);
  const input = h("input", {
    type: "search",
    list: "confused-classes",
    placeholder: "Find a class",
    "aria-label": "Find a class",
    "data-key": "around",
    value: around,
  });
  const choose = () => {
    const typed = input.value.toLowerCase();
    const found = typed && names.find((name) => name.toLowerCase().includes(typed));
    state.adjust({ around: names.includes(input.value) ? input.value : found || null });
  };
  input.addEventListener("change", choose);
  input.addEventListener("input", () => input.value || choose());
  const options = names.map((value) => h("option", { value }));
  return h("span", {}, input, h("datalist", { id: "confused-classes" }, options));
}

/**
 * The whole matrix, in the dataset's order. The mistake that is nearest the pointer is a link.
 * @param {ClassifierEvaluation} result
 * @param {(count: number) => number} heatOf
 */
function overview({ categories, confusions }, heatOf) {
  const size = categories.length;
  const places = new Map(categories.map(({ name }, k) => [name, (k + 0.5) / size]));
  const dots = confusions.map((confusion) => ({
    confusion,
    x: places.get(confusion.predicted) ?? 0,
    y: places.get(confusion.truth) ?? 0,
  }));
  const side = size > OVERVIEW_PIXELS ? OVERVIEW_PIXELS : Math.ceil(OVERVIEW_PIXELS / size) * size;
  const dot = Math.max(side / size, LEAST_DOT);
  const canvas = h("canvas", { width: side, height: side, "aria-hidden": true });
  const ctx = context2d(canvas);
  /** @type {(x: number, y: number, colour: string) => void} */
  const paint = (x, y, colour) => {
    ctx.fillStyle = colour;
    ctx.fillRect(Math.round(x * side - dot / 2), Math.round(y * side - dot / 2), dot, dot);
  };
  for (const place of places.values()) paint(place, place, "rgb(128 132 142 / 0.35)");
  for (const { x, y, confusion } of dots.toReversed()) {
    paint(x, y, `rgb(${MISTAKE_RGB} / ${0.5 + 0.5 * heatOf(confusion.count)})`);
  }

  const pointed = h("div", { class: "pointed" });
  const element = h("div", { class: "overview" }, canvas, pointed);
  /** @type {(typeof dots)[0] | undefined} */
  let shown;
  /** @param {PointerEvent} event */
  const point = ({ clientX, clientY }) => {
    const { left, top, width } = canvas.getBoundingClientRect();
    const distance = (/** @type {{x: number, y: number}} */ { x, y }) =>
      (left + x * width - clientX) ** 2 + (top + y * width - clientY) ** 2;
    const nearest = dots.reduce((a, b) => (distance(b) < distance(a) ? b : a), dots[0]);
    if (nearest === shown) return;
    shown = nearest;
    const look = { "--x": nearest.x, "--y": nearest.y, tabindex: -1 };
    fill(pointed, confusionMark(nearest.confusion, null, look));
  };
  element.addEventListener("pointermove", point);
  element.addEventListener("pointerdown", point);
  return h("figure", {}, element, hint(`All ${count(size)} classes, in the dataset’s order`));
}

/**
 * The largest cells of the matrix, as a list.
 * @param {ClassifierEvaluation} result
 * @param {() => void} redraw
 */
export function mistakesChart({ confusions, categories }, redraw) {
  if (!confusions.length) return null;
  const sizes = new Map(categories.map(({ name, items }) => [name, items]));
  const [shown, more] = abridged("mistakes", confusions.slice(0, MOST_MISTAKES), redraw, 8);
  const rows = shown.map((own) => {
    const name = h("span", { class: "name" }, `${own.truth} → ${own.predicted}`);
    const bar = confusionMark(own, null, { class: "fill false-positive", "--part": 1 });
    /** @type {Parameters<typeof barTable>[1][0]} */
    const row = [
      confusionMark(own, name, { class: "label pair-name" }),
      h("div", { class: "stacked", "--length": own.count / confusions[0].count }, bar),
      compact(own.count),
      share(own.count / (sizes.get(own.truth) ?? own.count)),
    ];
    return row;
  });
  return chart(
    "Most common mistakes",
    h("span", { class: "hint" }, "Label → prediction"),
    barTable(["images", "of the label"], rows),
    more,
    shown.length === MOST_MISTAKES &&
      confusions.length > MOST_MISTAKES &&
      hint(`The matrix has ${count(confusions.length - MOST_MISTAKES)} rarer ones.`),
  );
}
