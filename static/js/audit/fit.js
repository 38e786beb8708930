// The Fit report: proposed anchors, judged on pictures that the search did not see.

import { presentAsVersus } from "anchorscope/audit/compare.js";
import { figureTable, table } from "anchorscope/audit/figures.js";
import { abridged, CHOOSING_KEYS, headline, report } from "anchorscope/audit/report.js";
import { categoryLabel } from "anchorscope/charts/bars.js";
import { chart, mark } from "anchorscope/charts/marks.js";
import { source, state } from "anchorscope/core/context.js";
import { button, problem, stateMessage, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count, counted, percent } from "anchorscope/core/format.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { snippetParts } from "anchorscope/lab/recipe-files.js";
import { recipeChanges } from "anchorscope/lab/recipe-state.js";

/** @import { Candidate, Fit, GroupChange } from "anchorscope/audit/types.js" */
/** @import { Child } from "anchorscope/core/dom.js" */

const FIT_KEYS = ["fit", "max_shapes"];

export function fitReport() {
  const seed = h("input", { type: "number", min: 0, max: 2 ** 32 - 1, required: true });
  const shapes = h("input", { type: "number", min: 1, max: 32, placeholder: "same" });
  const stop = button("Stop", () => state.go({ fit: null }), { class: "button stop" });
  const form = h(
    "form",
    { class: "row settings" },
    h("label", { class: "row" }, "Shapes a cell, at most", shapes),
    h("label", { class: "row" }, "Seed", seed),
    h("button", { class: "button primary" }, "Fit anchors"),
    stop,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    state.go({ fit: seed.valueAsNumber, max_shapes: shapes.value || null });
  });

  // A fit takes a while, so an edit of the recipe or the filter ends it instead of repeating it.
  const subject = () => String(state.pick([...RECIPE_KEYS, ...CHOOSING_KEYS]));
  let fitted = "";
  state.watch(FIT_KEYS, () => {
    fitted = subject();
    seed.value = state.get("fit") ?? (seed.value || "0");
    shapes.value = state.get("max_shapes") ?? "";
  });
  state.watch([...RECIPE_KEYS, ...CHOOSING_KEYS], () => {
    if (state.get("fit") !== null && subject() !== fitted) state.adjust({ fit: null });
  });

  const instead = () =>
    state.get("fit") === null &&
    stateMessage(
      "Fit anchors to this dataset",
      "The search tries sizes and ratios that the framework can express, under its real assignment. " +
        "Thresholds, input size and levels stay. A quarter of the pictures is held out to judge it.",
    );
  return [form, report({ name: "fit", kind: "fit", keys: FIT_KEYS, instead, draw })];
}

/** @param {Candidate} candidate The URL's changes that adopt it, against the present recipe. */
function adopting({ link }) {
  return { ...presentAsVersus(), ...recipeChanges(link.recipe, link.set), fit: null };
}

/**
 * @param {Fit} fit
 * @param {() => void} redraw
 */
function draw(fit, redraw) {
  const { improved, present, kmeans, fitted, further } = fit;
  /** @param {Candidate} candidate */
  const column = (candidate) => {
    const best = candidate === fitted && improved;
    const look = { class: best ? "button small primary" : "button small" };
    const use = viewLink(
      { ...adopting(candidate), report: "compare" },
      { ...look, "aria-label": `Use: ${candidate.title}` },
      "Use",
    );
    return { title: candidate.title, figures: candidate, action: candidate !== present && use };
  };
  const judged = `${counted(fit.held_out_pictures, "picture")} held out, with ${counted(present.objects, "object")}`;
  const notes =
    `The search saw ${counted(fit.fitted_pictures, "other picture")}. k-means may choose shapes that ` +
    "the framework cannot express. For a larger input or a finer level, the shapes are fitted again.";
  const figures = figureTable([present, kmeans, fitted, ...further].map(column));
  return [
    headline(fit.conclusion, problem("warning", fit.caveat)),
    chart(
      "Before and after",
      h("span", { class: "hint" }, judged),
      figures,
      h("p", { class: "hint" }, notes),
    ),
    improved &&
      h(
        "div",
        { class: "pair" },
        h("div", {}, whoLoses(fit, redraw)),
        h("div", {}, shapesChart(fit), snippetChart(fit)),
      ),
  ];
}

/**
 * @param {Fit} fit
 * @param {() => void} redraw
 */
function whoLoses({ fitted, sizes, losers }, redraw) {
  /** @type {(key: string, groups: GroupChange[], labelOf: (name: string) => Child) => HTMLElement} */
  const changes = (key, groups, labelOf) => {
    const rows = groups.map(({ name, objects, before, after }) => {
      const lost = { ...adopting(fitted), [key]: name, change: "lost" };
      const label = `${name}: the objects that the fitted anchors lose, in all pictures`;
      const title = mark(lost, label, { class: "label" }, labelOf(name));
      return [title, count(objects), percent(before, objects), percent(after, objects)];
    });
    return table(["objects", "matched before", "after"], rows);
  };
  const [shown, more] = abridged("losers", losers, redraw, 8);
  const classes = losers.length
    ? changes("category", shown, categoryLabel)
    : h("p", { class: "hint" }, "None.");
  return [
    chart(
      "By size",
      null,
      changes("size", sizes, (name) => name),
    ),
    chart("Classes that lose", null, classes, more),
  ];
}

/** @param {Fit} fit */
function shapesChart({ present, fitted }) {
  const rows = fitted.shapes.map(([stride, shapes], level) => [
    `stride ${stride}`,
    present.shapes[level][1],
    h("b", {}, shapes),
  ]);
  return chart("Fitted shapes", null, table(["present", "fitted"], rows, "fitted-shapes"));
}

/** @param {Fit} fit */
function snippetChart({ fitted: { link }, snippet }) {
  const recipe = new URLSearchParams([
    ["recipe", link.recipe],
    ...link.set.map((each) => ["set", each]),
  ]);
  const saved = { href: source.recipeUrl(recipe), download: `${link.recipe}-fitted.toml` };
  const save = h("a", { class: "button small", ...saved }, "Save as a recipe");
  return chart(`Settings for ${snippet.framework}`, save, snippetParts(snippet));
}
