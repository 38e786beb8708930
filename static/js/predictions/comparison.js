// A run beside its baseline: whether it is better, and where.

import { groupMenu } from "anchorscope/browse/field-menu.js";
import { SCHEDULE_KEYS } from "anchorscope/browse/filters.js";
import { barTable, categoryLabel } from "anchorscope/charts/bars.js";
import { groupChart, withGrouping } from "anchorscope/charts/groups.js";
import { chart, gridMark } from "anchorscope/charts/marks.js";
import { abridged, headline, inChosenOrder } from "anchorscope/charts/parts.js";
import { loadedReport } from "anchorscope/charts/report.js";
import { state } from "anchorscope/core/context.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, count } from "anchorscope/core/format.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { costChart } from "anchorscope/predictions/costs.js";
import { CHANGES } from "anchorscope/predictions/kinds.js";
import { inWords, outcomeMark, scoreText } from "anchorscope/predictions/links.js";
import { thresholdsInWords } from "anchorscope/predictions/sliders.js";

/** @import { GroupComparison, MapChange, RunComparison } from "anchorscope/api.js" */
/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */
/** @typedef {{name: string, label?: Child, filter: Changes, result: GroupComparison}} Group */

const BY_HINT = "See the change for each value of any field, such as one of your own attributes.";

/** How many widths of its interval a change is from 0. */
const clarity = (/** @type {Group} */ { result: { map } }) =>
  map.change && map.high !== null && map.low !== null
    ? Math.abs(map.change) / (map.high - map.low)
    : 0;
/** @type {Record<string, [string, (a: Group, b: Group) => number]>} */
const ORDERS = {
  clearest: ["Clearest change", (a, b) => clarity(b) - clarity(a) || ORDERS.objects[1](a, b)],
  fall: ["Largest fall", (a, b) => (a.result.map.change ?? 2) - (b.result.map.change ?? 2)],
  rise: ["Largest rise", (a, b) => (b.result.map.change ?? -2) - (a.result.map.change ?? -2)],
  objects: ["Most objects", (a, b) => b.result.objects - a.result.objects],
  name: ["Name", (a, b) => a.name.localeCompare(b.name)],
};

/**
 * The report that the page leads with while there is a baseline.
 * @param {string[]} keys Of the URL, that the comparison reads.
 * @param {() => boolean} isShown
 */
export function comparisonReport(keys, isShown) {
  const menu = groupMenu([
    ["input_side", "Input size"],
    ["seen_per_epoch", "Times seen in training"],
  ]);
  const ofRecipe = [...RECIPE_KEYS, ...SCHEDULE_KEYS];
  // It may wait for a simulation, so it loads apart.
  const byField = loadedReport({
    kind: "predictions/comparison",
    keys: [...keys, ...ofRecipe, "group"],
    isShown,
    wanted: () => withGrouping(state.pick([...keys, ...ofRecipe])),
    instead: () => (state.get("group") ? null : chart("By a field", menu, hint(BY_HINT))),
    draw: ({ by }, redraw) => groupChart(by, menu, changeTable, redraw),
  });
  return loadedReport({
    kind: "predictions/comparison",
    keys: [...keys, "changes"],
    isShown,
    wanted: () => state.pick(keys),
    draw: (comparison, redraw) => [
      lead(comparison),
      sizeChart(comparison),
      byField,
      categoryChart(comparison, redraw),
      costChart(comparison.error_costs, comparison.iou, [comparison.baseline, comparison.run]),
    ],
  });
}

/** @param {RunComparison} comparison */
function lead({ headline: answer, explanation, iou, score, false_positives: wrong, ...counts }) {
  const link = (/** @type {string} */ outcome, /** @type {number} */ number) =>
    outcomeMark({ outcome }, number, {}, inWords(outcome, number));
  return headline(
    answer,
    explanation,
    h("br"),
    `At ${thresholdsInWords(iou, score)}: `,
    link("fixed", counts.fixed),
    ", ",
    link("broken", counts.broken),
    " and ",
    link("new-false-positive", counts.new_false_positives),
    `. In all, false positives go from ${count(wrong[0])} to ${count(wrong[1])}.`,
  );
}

/** @param {RunComparison} comparison */
function sizeChart({ sizes, categories, resamples, ...whole }) {
  const objects = Object.values(categories).reduce((sum, each) => sum + each.objects, 0);
  const groups = Object.entries(sizes).map(([name, result]) => ({
    name,
    filter: { size: name },
    result,
  }));
  const all = { name: "all", label: h("b", {}, "All"), filter: {}, result: { ...whole, objects } };
  return chart(
    "Change in mAP",
    h("span", { class: "hint" }, "Over every score, for all objects and for each size"),
    changeTable([all, ...groups]),
    resamples > 0 &&
      hint(
        `The intervals come from a paired bootstrap of ${count(resamples)} resamples of the images. `,
        "A change is in bold where its interval does not cross 0. Training again with another seed adds noise that they do not show.",
      ),
  );
}

/**
 * @param {RunComparison} comparison
 * @param {() => void} redraw
 */
function categoryChart({ categories }, redraw) {
  /** @type {Group[]} */
  const groups = Object.entries(categories).map(([name, result]) => ({
    name,
    label: categoryLabel(name),
    filter: { category: name },
    result,
  }));
  const [ordered, menu] = inChosenOrder("changes", ORDERS, groups);
  const [shown, more] = abridged("changes", ordered, redraw, 10);
  const tested = groups.filter(({ result }) => result.map.low !== null);
  const clear = tested.filter(({ result }) => result.map.beyond_noise);
  return chart(
    "Change by category",
    menu,
    changeTable(shown),
    more,
    tested.length > 1 &&
      hint(
        `The change is beyond noise for ${count(clear.length)} of the ${count(tested.length)} categories that have an interval. Chance alone does that for about one in 20.`,
      ),
  );
}

/**
 * A row for each group, with its change and interval on one scale.
 * @param {Group[]} groups
 */
function changeTable(groups) {
  const ends = groups.flatMap(({ result: { map } }) => [map.change, map.low, map.high]);
  const reach = Math.ceil(100 * Math.max(0.01, ...ends.map((end) => Math.abs(end ?? 0)))) / 100;
  const rows = groups.map(({ name, label = name, filter, result: { map, ...counts } }) => {
    // The mAP also changes with tighter boxes and a better ranking, and then no outcome has to.
    const hasChanges = counts.fixed + counts.broken + counts.new_false_positives > 0;
    const behind = hasChanges ? "what changed" : "the images";
    const said = `${name}: ${changeText(map.change)}, ${intervalText(map)}. See ${behind}`;
    /** @type {(kind: string, content: Child) => HTMLElement} */
    const changed = (kind, content) =>
      gridMark(
        { ...filter, outcome: hasChanges ? Object.keys(CHANGES) : null, mode: null },
        said,
        { class: kind, "data-key": `${kind} ${name}` },
        content,
      );
    /** @type {Parameters<typeof barTable>[1][0]} */
    const row = [
      changed("label", label),
      intervalPlot(map, reach),
      changed(`change ${direction(map)}`, changeText(map.change)),
      h("span", { class: "hint" }, map.change !== null && intervalText(map)),
      map.change === null ? "–" : `${scoreText(map.before)} → ${scoreText(map.after)}`,
      compact(counts.objects),
      outcomeMark({ ...filter, outcome: "fixed" }, counts.fixed),
      outcomeMark({ ...filter, outcome: "broken" }, counts.broken),
      outcomeMark({ ...filter, outcome: "new-false-positive" }, counts.new_false_positives),
    ];
    return row;
  });
  const titles = ["change", "95% interval", "mAP", "objects", "fixed", "broken", "new FP"];
  const table = barTable(titles, rows);
  const scale = [changeText(-reach), "0", changeText(reach)].map((text) => h("span", {}, text));
  table.rows[0].cells[1].append(h("div", { class: "change-scale", "aria-hidden": true }, scale));
  return h("div", { class: "wide map-changes" }, table);
}

/**
 * @param {MapChange} map
 * @param {number} reach The change at each end of the scale.
 */
function intervalPlot(map, reach) {
  const place = (/** @type {number | null} */ value) => 0.5 + (value ?? 0) / (2 * reach);
  const look = { "--at": place(map.change), "--low": place(map.low), "--high": place(map.high) };
  return h(
    "div",
    { class: `interval ${direction(map)}`, ...look },
    map.low !== null && h("span", { class: "change-line" }),
    map.change !== null && h("span", { class: "change-dot" }),
  );
}

/** @param {MapChange} map */
function direction({ change, beyond_noise: isClear }) {
  return isClear ? ((change ?? 0) > 0 ? "gained" : "lost") : "unclear";
}

/** @param {MapChange} map */
function intervalText({ low, high }) {
  return low === null ? "too few images" : `${changeText(low)} to ${changeText(high)}`;
}

/** @param {number | null} change From -1 to 1. */
function changeText(change) {
  if (change === null) return "–";
  const text = scoreText(Math.abs(change));
  return text === "0.0" ? text : `${change > 0 ? "+" : "−"}${text}`;
}
