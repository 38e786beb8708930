// The Training report: how often each object is seen and matched under augmentation and tiling.

import { optionsReport } from "anchorscope/audit/options.js";
import { nothingSelected, report } from "anchorscope/audit/report.js";
import { groupMenu } from "anchorscope/browse/field-menu.js";
import { SCHEDULE_KEYS } from "anchorscope/browse/filters.js";
import {
  barTable,
  categoryLabel,
  fillKey,
  groupLabel,
  resultRows,
  stack,
} from "anchorscope/charts/bars.js";
import { groupChart, withGrouping } from "anchorscope/charts/groups.js";
import { chart, mark } from "anchorscope/charts/marks.js";
import { abridged, inChosenOrder, linkedHeadline, withMargin } from "anchorscope/charts/parts.js";
import { setup, state } from "anchorscope/core/context.js";
import { hint, problem } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, count, counted, percent, range } from "anchorscope/core/format.js";
import { usesModel } from "anchorscope/core/model.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { term } from "anchorscope/core/tooltips.js";
import { countedResult, LOSSES, resultAdjective, resultName } from "anchorscope/recipe/results.js";

/** @import { GroupFigures, SimulationView } from "anchorscope/api.js" */
/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */
/** @typedef {{name: string, filter: Changes, result: GroupFigures}} Row */

/** The objects in each estimate that comes before the whole result. The options share the last. */
const ESTIMATES = [2500, 25_000];

/** @type {(row: Row) => number} */
const lost = ({ result: { training } }) => training["never-seen"] + training["seldom-matched"];

/** @type {Record<string, [title: string, (a: Row, b: Row) => number]>} */
const RANKINGS = {
  missed: ["Most lost", (a, b) => lost(b) - lost(a)],
  share: ["Highest share lost", (a, b) => lost(b) / b.result.objects - lost(a) / a.result.objects],
  name: ["By name", (a, b) => a.name.localeCompare(b.name)],
};

/** The report, and under it the fields for the epochs and the seed. */
export function trainingReport() {
  const [options, fields] = [optionsReport(), groupMenu()];
  return [
    outputsToggle(),
    report({
      name: "training",
      kind: "simulation",
      keys: ["group", ...SCHEDULE_KEYS],
      complete: withGrouping,
      drawnWith: ["rank"],
      estimates: ESTIMATES,
      draw(view, redraw) {
        if (!view.objects) return nothingSelected("Nothing to simulate");
        const own = groupChart(view.by, fields, (rows) => groupBars(view, rows), redraw);
        return [
          ...lead(view),
          h("div", { class: "pair" }, trainingChart(view), sizeChart(view)),
          options,
          h(
            "div",
            { class: "pair" },
            h("div", {}, lossChart(view)),
            h("div", {}, own, categoryChart(view, redraw)),
          ),
        ];
      },
    }),
    h(
      "div",
      { class: "row settings last" },
      setting("Epochs to simulate", "epochs", 10, { min: 1, max: 10_000 }),
      setting("Seed", "simulation_seed", 0, { min: 0, max: 2 ** 32 - 1 }),
    ),
  ];
}

/**
 * @param {string} label
 * @param {string} key Of the URL.
 * @param {number} usual
 * @param {{min: number, max: number}} limits
 */
function setting(label, key, usual, limits) {
  const input = h("input", { type: "number", required: true, ...limits });
  input.addEventListener("change", () => {
    const value = input.valueAsNumber;
    if (input.reportValidity()) state.go({ [key]: value === usual ? null : value });
  });
  state.watch([key], () => {
    input.value = state.get(key) ?? String(usual);
  });
  return h("label", { class: "row" }, label, input);
}

function outputsToggle() {
  const box = h("input", { type: "checkbox" });
  box.addEventListener("change", () =>
    state.go({ simulation_outputs: box.checked ? "true" : null }),
  );
  const title =
    "This gives the real positives. Each epoch takes as long as a pass over the dataset";
  const label = h("label", { class: "row settings", title }, box, "Run the model on every sample");
  state.watch(["simulation_outputs", ...RECIPE_KEYS], () => {
    box.checked = state.get("simulation_outputs") === "true";
    label.hidden = !usesModel() && !box.checked;
  });
  return label;
}

/** @param {SimulationView} view */
function lead({ headline, training, shares, estimated_from: images, items, not_modelled, notes }) {
  /** @type {(value: string) => (text: string) => Child} */
  const link = (value) => (text) =>
    mark({ training: value }, countedResult(training[value], value), {}, text);
  const margins = ["never-seen", "seldom-matched"].map((value) => shares[value].margin ?? 0);
  const estimate =
    images !== null &&
    ` This is an estimate from ${count(images)} of ${counted(items, "image")}, within ${(100 * Math.max(...margins)).toFixed(1)} points.`;
  const links = { "never seen": link("never-seen"), "under half the time": link("seldom-matched") };
  return [
    linkedHeadline(headline, links, estimate),
    not_modelled.length > 0 && problem("warning", notes[0]),
  ];
}

/** @param {SimulationView} view */
function trainingChart({ training, augmentation, epochs, not_modelled, notes }) {
  return chart(
    "How training treats the objects",
    h("span", { class: "hint" }, `Objects, over ${counted(epochs, "epoch")}`),
    ...resultRows("training", training),
    hint(
      `Augmentation: ${augmentation.join(", ") || "none"}. `,
      notes.slice(not_modelled.length ? 1 : 0).join(" "),
    ),
  );
}

/**
 * Each group's objects by how training treats them, and how often it sees and matches one.
 * @param {SimulationView} view
 * @param {Row[]} rows
 * @param {(name: string) => Child} labelOf
 */
function groupBars({ losses, candidates_only: candidates }, rows, labelOf = (name) => name) {
  // Where whatever is seen has candidates, a second column would repeat the first.
  const rates = /** @type {const} */ (["seen", "matched"]).slice(
    0,
    candidates && !losses["no-anchor"] ? 1 : 2,
  );
  const table = barTable(
    [...rates.map((rate) => resultAdjective(rate)), "objects"],
    rows.map(({ name, filter, result }) => {
      const group = { name, filter, tally: result.training, by: "training" };
      return [
        groupLabel(group, labelOf(name)),
        stack(group),
        ...rates.map((rate) => withMargin(result[rate])),
        compact(result.objects),
      ];
    }),
  );
  return h("div", { class: "wide" }, table);
}

/** @param {SimulationView} view */
function sizeChart(view) {
  const rows = Object.entries(view.input_sides).map(([value, result]) => ({
    name: `${range(value)} px`,
    filter: { input_side: value },
    result,
  }));
  return chart(
    "By short side in the input",
    h("span", { class: "hint" }, "Times ", term("seen"), " in an epoch, with 95% intervals"),
    groupBars(view, rows),
    fillKey("training"),
  );
}

/**
 * @param {SimulationView} view
 * @param {() => void} redraw
 */
function categoryChart(view, redraw) {
  const rows = Object.entries(view.categories).map(([name, result]) => ({
    name,
    filter: { category: name },
    result,
  }));
  const [ranked, menu] = inChosenOrder("rank", RANKINGS, rows);
  const [shown, more] = abridged("trained categories", ranked, redraw, 8);
  return chart("By category", rows.length > 1 && menu, groupBars(view, shown, categoryLabel), more);
}

/** @param {SimulationView} view */
function lossChart({ offered, matched, losses, main_losses: objects }) {
  const happen = LOSSES.filter((loss) => losses[loss]);
  /** @type {(field: string, times: number, look: string, main: Child) => [Child, Child, ...Child[]]} */
  const row = (field, times, look, main) => {
    const filter = { [field.replace("-", "_")]: "1.." };
    const label = `${resultName(field)}, at least once`;
    const bar = mark(filter, label, { class: `fill ${look}`, "--part": 1, "data-key": null });
    return [
      mark(filter, label, { class: "label" }, resultName(field)),
      h("div", { class: "stacked", "--length": times / offered }, times > 0 && bar),
      percent(times, offered),
      main,
    ];
  };
  const rows = happen.map((loss) => {
    const label = `${counted(objects[loss], "object")} lost mainly as ${resultName(loss)}`;
    const main = objects[loss] ? mark({ loss }, label, {}, counted(objects[loss], "object")) : "–";
    return row(loss, losses[loss], loss.endsWith("-out") ? "dropped" : "unreachable", main);
  });
  const meanings = happen.flatMap((loss) => [
    h("dt", {}, resultName(loss)),
    h("dd", {}, setup.loss_meanings[loss]),
  ]);
  return chart(
    "Where objects are lost",
    h(
      "span",
      { class: "hint" },
      "Each is ",
      term("offered"),
      ` ${offered.toFixed(1)} times in an epoch`,
    ),
    barTable(
      ["of those times", "main cause for"],
      [...rows, row("matched", matched.value, "matched", "")],
    ),
    h("div", { class: "glossary" }, h("dl", {}, meanings)),
    happen.some((loss) => loss.endsWith("-out")) &&
      hint(
        "A crop or a tile cuts off objects of any size, so each is judged by the times that it is ",
        term("in view"),
        ".",
      ),
  );
}
