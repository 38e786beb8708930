// The Fit report: proposed anchors, validated on images that the search did not see.

import { figureTable, presentAsVersus } from "anchorscope/audit/compare.js";
import { CHOOSING_KEYS, report } from "anchorscope/audit/report.js";
import { SCHEDULE_KEYS } from "anchorscope/browse/filters.js";
import { categoryLabel } from "anchorscope/charts/bars.js";
import { chart, mark } from "anchorscope/charts/marks.js";
import { abridged, headline, table } from "anchorscope/charts/parts.js";
import { setup, source, state } from "anchorscope/core/context.js";
import { button, hint, problem, stateMessage, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count, counted, percent } from "anchorscope/core/format.js";
import { cleared, RECIPE_KEYS } from "anchorscope/core/state.js";
import { snippetParts } from "anchorscope/recipe/files.js";
import { queryCount, recipeChanges, recipeTables } from "anchorscope/recipe/state.js";

/** @import { CandidateView, FitView, GroupChange } from "anchorscope/api.js" */
/** @import { Child } from "anchorscope/core/dom.js" */

export const FIT_KEYS = ["fit", "max_shapes", "augmented"];
const AUGMENTED_TOOLTIP = "Fit to training samples, with the recipe’s augmentation and tiles";
const USE_TOOLTIP =
  "Switch to these anchors, and compare them with the current ones on all images. " +
  "They were fitted on most of those images, so they will look better there.";

/**
 * The form that starts a fit, above the report. The URL's `fit` is the seed, and asks for the work.
 */
export function fitReport() {
  const seed = h("input", { type: "number", min: 0, max: 2 ** 32 - 1, required: true });
  const shapes = h("input", { type: "number", min: 1, max: 32, placeholder: "same" });
  const augmented = h("input", { type: "checkbox" });
  const begin = h("button", { class: "button primary" }, "Start the search");
  const end = () => {
    state.go({ fit: null });
    begin.focus();
  };
  const stop = button("Stop", end, { class: "button stop" });
  const form = h(
    "form",
    { class: "row settings" },
    h("label", { class: "row" }, "Max. anchors per grid point", shapes),
    h("label", { class: "row" }, "Seed", seed),
    h("label", { class: "row", title: AUGMENTED_TOOLTIP }, augmented, "Under the augmentation"),
    begin,
    stop,
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    state.go({
      fit: seed.valueAsNumber,
      max_shapes: shapes.value || null,
      augmented: augmented.checked ? "true" : null,
    });
  });

  // A fit takes a while, so an edit of the recipe or the filter ends it instead of repeating it.
  const subject = () => String(state.pick([...RECIPE_KEYS, ...CHOOSING_KEYS]));
  let fitted = "";
  state.watch(FIT_KEYS, () => {
    fitted = subject();
    seed.value = state.get("fit") ?? (seed.value || "0");
    shapes.value = state.get("max_shapes") ?? "";
    augmented.checked = state.get("augmented") !== null;
  });
  state.watch([...RECIPE_KEYS, ...CHOOSING_KEYS], () => {
    if (state.get("fit") !== null && subject() !== fitted) state.adjust({ fit: null });
    form.hidden = setup.point_rules.includes(recipeTables().matching.rule);
  });

  const instead = () => {
    if (form.hidden) return nothingToFit();
    return state.get("fit") === null && invitation();
  };
  return [
    form,
    report({ name: "fit", kind: "fit", keys: [...FIT_KEYS, ...SCHEDULE_KEYS], instead, draw }),
  ];
}

function nothingToFit() {
  if (queryCount()) {
    return stateMessage(
      "This recipe has queries, and no anchors",
      "There is nothing to fit. The audit shows whether any image has more objects than queries.",
      viewLink({ report: null, fit: null }, { class: "button" }, "See the audit"),
    );
  }
  return stateMessage(
    "This recipe is anchor-free",
    "Its assigner uses grid points, so there are no anchor boxes to fit. Training weighs what you can change instead, such as the input size.",
    viewLink({ report: "training", fit: null }, { class: "button" }, "See what to change"),
  );
}

function invitation() {
  return stateMessage(
    "Fit anchors to this dataset",
    "The search tries anchor sizes and aspect ratios that the framework supports, and scores them with its assigner. " +
      "Thresholds, input size and levels do not change. A quarter of the images is held out for validation.",
  );
}

/**
 * The URL's changes that adopt a candidate, with the current recipe to compare it with.
 * @param {CandidateView} candidate
 */
function adopting({ link }) {
  return { ...presentAsVersus(), ...recipeChanges(link.recipe, link.set), fit: null };
}

/**
 * @param {FitView} fit
 * @param {() => void} redraw
 */
function draw(fit, redraw) {
  const { improved, present, kmeans, fitted, further } = fit;
  /** @param {CandidateView} candidate */
  const column = (candidate) => {
    const best = candidate === fitted && fit.clear;
    const look = { class: best ? "button small primary" : "button small" };
    const use = viewLink(
      { ...adopting(candidate), report: fit.augmented ? "training" : "compare" },
      { ...look, "aria-label": `Use: ${candidate.title}`, title: USE_TOOLTIP },
      "Use",
    );
    return { title: candidate.title, figures: candidate, action: candidate !== present && use };
  };
  const judged = `${counted(fit.held_out_images, "image")} held out, with ${counted(present.objects, "object")}`;
  const notes =
    `The anchors were fitted on ${counted(fit.fitted_images, "other image")}. ` +
    "For a larger input or a finer level, they are fitted again.";
  const [answer, ...more] = fit.conclusion.split(/(?<=\.) /);
  const figures = figureTable([present, fitted, kmeans, ...further].map(column));
  return [
    headline(answer, more.join(" ")),
    problem("warning", fit.caveat),
    chart(
      "Before and after",
      h("span", { class: "hint" }, judged),
      figures,
      hint([notes, ...fit.notes].join(" ")),
    ),
    improved &&
      h(
        "div",
        { class: "pair" },
        h("div", {}, shapesChart(fit), changesByGroup(fit, redraw)),
        h("div", {}, snippetChart(fit)),
      ),
  ];
}

/**
 * @param {FitView} fit
 * @param {() => void} redraw
 */
function changesByGroup({ fitted, sizes, losers }, redraw) {
  /** @type {(key: string, groups: GroupChange[], labelOf: (name: string) => Child) => HTMLElement} */
  const changes = (key, groups, labelOf) => {
    const rows = groups.map(({ name, objects, before, after }) => {
      const lost = { ...cleared(CHOOSING_KEYS), ...adopting(fitted), [key]: name, change: "lost" };
      const label = `${name}: the objects in all images that are matched only before the fit`;
      const title = h("span", { class: "label" }, labelOf(name));
      const shares = [before, after].map((matched) => percent(matched, objects));
      return [
        title,
        count(objects),
        ...shares,
        mark(lost, label, { class: "action" }, "show lost objects"),
      ];
    });
    return table(["held-out objects", "matched before", "after", ""], rows);
  };
  const [shown, more] = abridged("losers", losers, redraw, 8);
  const losing = losers.length ? changes("category", shown, categoryLabel) : hint("None.");
  return [
    chart(
      "By size",
      null,
      changes("size", sizes, (name) => name),
    ),
    chart("Categories that get worse", null, losing, more),
  ];
}

/** @param {FitView} fit */
function shapesChart({ present, fitted }) {
  const inLines = (/** @type {string} */ shapes) => shapes.replace(" · ", "\n");
  const rows = fitted.shapes.map(([stride, shapes], level) => [
    `stride ${stride}`,
    inLines(present.shapes[level][1]),
    h("b", {}, inLines(shapes)),
  ]);
  return chart("Fitted anchors", null, table(["current", "fitted"], rows, "fitted-shapes"));
}

/** @param {FitView} fit */
function snippetChart({ fitted: { link }, snippet }) {
  const recipe = new URLSearchParams([
    ["recipe", link.recipe],
    ...link.set.map((each) => ["set", each]),
  ]);
  const saved = { href: source.recipeUrl(recipe), download: `${link.recipe}-fitted.toml` };
  const save = h("a", { class: "button small", ...saved }, "Save as a recipe");
  return chart("Config for the fitted anchors", save, snippetParts(snippet));
}
