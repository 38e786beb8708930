// The report on a range of input sizes: the verdicts at each, and the objects whose verdict changes.

import { changeMark, presentAsVersus } from "anchorscope/audit/compare.js";
import { report } from "anchorscope/audit/report.js";
import { barTable, categoryLabel, fillKey, stack } from "anchorscope/charts/bars.js";
import { chart, mark } from "anchorscope/charts/marks.js";
import { abridged, headline, nextStep } from "anchorscope/charts/parts.js";
import { state } from "anchorscope/core/context.js";
import { stateMessage, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, counted, percent } from "anchorscope/core/format.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { term } from "anchorscope/core/tooltips.js";
import { namesCandidates, resultAdjective } from "anchorscope/recipe/results.js";
import {
  editedRecipe,
  queryCount,
  recipeTables,
  SSD_LEAST_SIDE,
} from "anchorscope/recipe/state.js";

/** @import { SweepView } from "anchorscope/api.js" */

const STEP = 32;

/** The range of sizes to sweep: the URL's, or else a fifth either side of the recipe's own size. */
export function sweptSizes() {
  const { resize, levels } = recipeTables();
  const short = Number(resize.short) || 800;
  const reach = STEP * Math.max(1, Math.round(short / 5 / STEP));
  const least = levels.grid === "ssd-vgg16" ? SSD_LEAST_SIDE : STEP;
  return state.get("sweep") || `${Math.max(least, short - reach)}..${short + reach}`;
}

/** The fields for the range of sizes, above the report. */
export function sweepReport() {
  const inputs = ["From", "To", "Step"].map((name) =>
    h("input", { type: "number", min: 1, max: 16384, required: true, "aria-label": name }),
  );
  const [from, to, step] = inputs;
  for (const input of inputs) {
    input.addEventListener("change", () => {
      if (!inputs.every((each) => each.reportValidity())) return;
      const [low, high] = [from, to].map((each) => each.valueAsNumber).sort((a, b) => a - b);
      state.go({ sweep: `${low}..${high}${step.valueAsNumber === STEP ? "" : `:${step.value}`}` });
    });
  }
  state.watch(["sweep", ...RECIPE_KEYS], () => {
    const [sizes, by] = sweptSizes().split(":");
    const ends = sizes.split(/\.\.|,/);
    from.value = ends[0];
    to.value = ends.at(-1) ?? "";
    step.value = by ?? String(STEP);
  });
  const complete = (/** @type {URLSearchParams} */ view) => view.set("sweep", sweptSizes());
  const settings = h(
    "div",
    { class: "row settings" },
    h("span", { class: "row" }, "Input size from", from, "to", to, "px"),
    h("span", { class: "row" }, "in steps of", step),
  );
  state.watch(RECIPE_KEYS, () => {
    settings.hidden = queryCount() > 0;
  });
  const instead = () =>
    queryCount() > 0 &&
    stateMessage(
      "The input size changes no verdict here",
      "An object gets a query whatever its size. Training shows how large the objects are at other input sizes.",
      viewLink({ report: "training" }, { class: "button" }, "See what training gets"),
    );
  return [
    settings,
    report({ name: "sweep", kind: "audit/sweep", keys: ["sweep"], complete, instead, draw }),
  ];
}

/**
 * @param {SweepView} sweep
 * @param {() => void} redraw
 */
function draw(sweep, redraw) {
  const { objects, varies, always_matched: always } = sweep;
  const changing = counted(varies, "object");
  const answer = varies
    ? [
        "The ",
        term("verdict"),
        " changes with the input size for ",
        mark({ varies: "true", sweep: sweptSizes() }, changing, {}, changing),
      ]
    : ["No object’s ", term("verdict"), " changes with the input size"];
  const [best] = sweep.sizes.toSorted((a, b) => b.verdicts.matched - a.verdicts.matched);
  const { short, long, fit } = recipeTables().resize;
  const are = namesCandidates() ? "have candidates" : "are matched";
  const shares = [
    varies > 0 && `That is ${percent(varies, objects)} of the objects, and `,
    `${percent(always, objects)} ${are} at every size. `,
    varies > 0 &&
      `The most ${are} at ${best.size} px: ${percent(best.verdicts.matched, objects)}. `,
    short !== long &&
      fit !== "stretch" &&
      `The input size is the image’s short side. The long side is at most ${long} px. `,
    namesCandidates() &&
      nextStep({ report: "training" }, "See what a larger input gains in training"),
  ];
  return [
    headline(answer, shares),
    h("div", { class: "pair" }, sizeChart(sweep), categoryChart(sweep, redraw)),
  ];
}

/** @param {SweepView} sweep */
function sizeChart({ objects, sizes }) {
  const table = barTable(
    [resultAdjective("matched"), "lost", "gained"],
    sizes.map(({ size, changes, verdicts, gained, lost }) => {
      const name = `${size} px`;
      const filter = editedRecipe(changes);
      const against = { ...filter, ...presentAsVersus() };
      return [
        h("span", { class: size === recipeTables().resize.short ? "label own" : "label" }, name),
        stack({ name, filter, tally: verdicts }),
        percent(verdicts.matched, objects),
        changeMark("lost", lost, against, name),
        changeMark("gained", gained, against, name),
      ];
    }),
  );
  const own = `Lost and gained: compared with ${recipeTables().resize.short} px`;
  return chart("By input size", h("span", { class: "hint" }, own), table, fillKey());
}

/**
 * @param {SweepView} sweep
 * @param {() => void} redraw
 */
function categoryChart({ categories }, redraw) {
  const ranked = Object.entries(categories).sort(([, a], [, b]) => b[0] - a[0]);
  if (!ranked.length) return null;
  const [shown, more] = abridged("varying", ranked, redraw);
  const table = barTable(
    ["objects", "of its objects"],
    shown.map(([category, [varies, all]]) => {
      const label = `${category}: the verdict changes for ${counted(varies, "object")}`;
      const bar = mark({ category, varies: "true", sweep: sweptSizes() }, label, {
        class: "fill plain",
        "--part": 1,
      });
      return [
        h("span", { class: "label" }, categoryLabel(category)),
        h("div", { class: "stacked", "--length": varies / ranked[0][1][0] }, bar),
        compact(varies),
        percent(varies, all),
      ];
    }),
  );
  return chart("Changing verdicts, by category", null, table, more);
}
