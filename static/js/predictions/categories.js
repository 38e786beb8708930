// AP and precision against recall, for each category and for all.

import { barTable, categoryLabel } from "anchorscope/charts/bars.js";
import { placed } from "anchorscope/charts/columns.js";
import { chart, gridMark } from "anchorscope/charts/marks.js";
import { abridged, inChosenOrder } from "anchorscope/charts/parts.js";
import { colourOf } from "anchorscope/core/context.js";
import { hint, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { percent } from "anchorscope/core/format.js";
import { sum } from "anchorscope/core/numbers.js";
import { outcomeMark, scoreText } from "anchorscope/predictions/links.js";
import { measureName } from "anchorscope/predictions/sliders.js";

/** @import { CategoryResult, Evaluation } from "anchorscope/api.js" */
/** @import { Tick } from "anchorscope/charts/columns.js" */

const MOST_CURVES = 80;
const objectsOf = (/** @type {CategoryResult} */ each) => each.true_positives + each.missed;

/** @type {Record<string, [string, (a: CategoryResult, b: CategoryResult) => number]>} */
const ORDERS = {
  objects: ["Most objects", (a, b) => objectsOf(b) - objectsOf(a)],
  worst: ["Lowest AP", (a, b) => (a.ap ?? 2) - (b.ap ?? 2)],
  false: ["Most false positives", (a, b) => b.false_positives - a.false_positives],
  name: ["Name", (a, b) => a.name.localeCompare(b.name)],
};

/** @param {{precisions: number[], kind: string, colour?: string}[]} curves At even steps of recall. */
function plot(curves) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 100 100");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.ariaHidden = "true";
  for (const { precisions, kind, colour } of curves) {
    const path = svg.appendChild(document.createElementNS(namespace, "path"));
    const steps = precisions.map((value, k) => `${k} ${(100 - 100 * value).toFixed(1)}`);
    path.setAttribute("d", `M${steps.join("L")}`);
    path.classList.add(kind);
    if (colour) path.style.stroke = colour;
  }
  return svg;
}

/**
 * Precision against recall: a faint line for each category, and their mean.
 * @param {Evaluation} evaluation
 */
export function curveChart({ categories, curve_iou: iou, true_positives: hits, ...rest }) {
  const measured = categories.filter(({ ap }) => ap !== null).toSorted(ORDERS.objects[1]);
  if (!measured.length) return null;
  const mean = measured[0].precisions.map(
    (_, k) => sum(measured.map((each) => each.precisions[k])) / measured.length,
  );
  const faint = measured
    .slice(0, MOST_CURVES)
    .map(({ name, precisions }) => ({ precisions, kind: "faint", colour: colourOf(name) }));
  const objects = hits + rest.missed;
  const predicted = hits + rest.false_positives;
  const here =
    predicted > 0 &&
    gridMark(
      { outcome: ["false-positive", "missed"], mode: null },
      `At this score: precision ${percent(hits, predicted)}, recall ${percent(hits, objects)}. See the errors`,
      { class: "here", "--x": hits / objects, "--y": hits / predicted },
    );
  /** @type {Tick[]} */
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((at) => [at, `${100 * at}%`]);
  const several = measured.length > 1;
  return chart(
    "Precision against recall",
    h(
      "span",
      { class: "hint" },
      `Recall across and precision up, at an ${measureName()} of ${iou}`,
    ),
    h(
      "div",
      { class: "columns curves" },
      placed("gridline", ticks),
      placed("under", ticks),
      plot([...faint, { precisions: mean, kind: "heavy" }]),
      here,
    ),
    hint(
      several
        ? "The heavy line is the categories’ mean. The dot is all predictions together, at this score."
        : `The line is ${measured[0].name}’s, and the dot is this score.`,
    ),
  );
}

/**
 * A row for each category, with its AP, its curve and its counts.
 * @param {Evaluation} evaluation
 * @param {() => void} redraw
 */
export function categoryChart({ categories }, redraw) {
  const [ordered, menu] = inChosenOrder("ranking", ORDERS, categories);
  const [shown, more] = abridged("results", ordered, redraw, 16);
  const rows = shown.map(({ name, ap, precisions, ...counts }) => {
    const only = { category: name, supercategory: null, match: null };
    /** @type {(kind: string, content: Node | Node[] | null) => HTMLElement} */
    const narrow = (kind, content) =>
      viewLink(
        only,
        {
          class: kind,
          "aria-label": `${name}: AP ${scoreText(ap)}. Evaluate it alone`,
          "data-mark": true,
          "data-key": `${kind} ${name}`,
          "--part": 1,
        },
        content,
      );
    /** @type {Parameters<typeof barTable>[1][0]} */
    const row = [
      narrow("label", categoryLabel(name)),
      h("div", { class: "stacked", "--length": ap ?? 0 }, Boolean(ap) && narrow("fill", null)),
      scoreText(ap),
      ap !== null && narrow("spark", plot([{ precisions, kind: "heavy" }])),
      outcomeMark({ category: name, outcome: "true-positive" }, counts.true_positives),
      outcomeMark({ category: name, outcome: "false-positive" }, counts.false_positives),
      outcomeMark({ category: name, outcome: "missed" }, counts.missed),
    ];
    return row;
  });
  return chart(
    "By category",
    menu,
    h("div", { class: "wide" }, barTable(["AP", "curve", "true", "false", "missed"], rows)),
    more,
  );
}
