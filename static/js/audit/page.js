// The Anchors page: the recipe beside a report on the whole selection.

import { compareReport } from "anchorscope/audit/compare.js";
import { FIT_KEYS, fitReport } from "anchorscope/audit/fit.js";
import { drawAudit } from "anchorscope/audit/overview.js";
import { CHOOSING_KEYS, currentReport, REPORTS, report } from "anchorscope/audit/report.js";
import { sweepReport } from "anchorscope/audit/sweep.js";
import { trainingReport } from "anchorscope/audit/training.js";
import { filterBar } from "anchorscope/charts/filter-bar.js";
import { withGrouping } from "anchorscope/charts/groups.js";
import { followedMark } from "anchorscope/charts/marks.js";
import { currentPage, hasServer, source, state } from "anchorscope/core/context.js";
import { button, segmented } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted, size } from "anchorscope/core/format.js";
import { ARROW_KEYS, shortcut } from "anchorscope/core/keys.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { recipePanel } from "anchorscope/recipe/panel.js";
import {
  currentRecipeTitle,
  namedRecipe,
  presetName,
  queryCount,
  recipeEdits,
  recipeTables,
} from "anchorscope/recipe/state.js";

/**
 * Build the page in `root` when it is first shown.
 * @param {HTMLElement} root
 */
export function mountAnchors(root) {
  const reports = h("div", { class: "reports", tabindex: -1 });
  state.watch(["page", "report", "rank", "group", ...FIT_KEYS], () => {
    if (currentPage() === "anchors" && !root.hasChildNodes()) build(root, reports);
  });
  if (hasServer) {
    shortcut("Anchors", ["1", "2", "3", "4", "5"], "Go to a report", (key) => {
      const [name] = REPORTS[Number(key) - 1];
      openReport(name);
    });
  }
  shortcut("Anchors", ["e"], "Edit the recipe", () => {
    root.querySelector(".recipe-toggle[aria-expanded=false]")?.dispatchEvent(new Event("click"));
    root.querySelector("select")?.focus();
  });
  shortcut("Anchors", ARROW_KEYS, "Move in a chart");
  return { focus: () => (followedMark(reports) ?? reports).focus({ preventScroll: true }) };
}

/**
 * Go to a report. An edited recipe is compared with its preset, unless another is chosen.
 * @param {string} name
 */
function openReport(name) {
  const versus = name === "compare" && recipeEdits().length ? presetName() : null;
  state.go({ report: name === "audit" ? null : name, versus: state.get("versus") ?? versus });
}

/**
 * @param {HTMLElement} root
 * @param {HTMLElement} reports
 */
function build(root, reports) {
  const audit = report({
    name: "audit",
    kind: "audit",
    keys: ["group"],
    complete: withGrouping,
    drawnWith: ["rank"],
    draw: drawAudit,
  });
  const parts = [
    audit,
    ...(hasServer ? [trainingReport(), compareReport(), sweepReport(), fitReport()] : []),
  ].map((part) => h("div", {}, part));
  fill(reports, parts);
  const tabs = segmented("Report", REPORTS, openReport);
  state.watch(["report"], () => {
    tabs.press(currentReport());
    for (const [k, part] of parts.entries()) part.hidden = REPORTS[k][0] !== currentReport();
    reports.scrollTo(0, 0);
  });

  /** @param {boolean} shown In a narrow window, the recipe is a drawer. */
  const edit = (shown) => {
    toggle.ariaExpanded = String(root.classList.toggle("editing", shown));
  };
  const name = h("span", { class: "name" });
  const toggle = button(name, () => edit(toggle.ariaExpanded !== "true"), {
    class: "button narrow-only recipe-toggle",
    "aria-expanded": false,
  });
  state.watch(RECIPE_KEYS, () => fill(name, `Recipe: ${currentRecipeTitle()}`));
  root.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    edit(false);
    reports.focus({ preventScroll: true });
  });

  const { head, editor } = recipeSide();
  const whole = h("p", { class: "summary" }, "Anchor assignment for all objects in this file");
  fill(
    root,
    h("aside", { class: "sidebar", "aria-label": "Recipe and its settings" }, head, editor),
    h(
      "div",
      { class: "toolbar" },
      hasServer ? [tabs.element, toggle, ...filterBar(CHOOSING_KEYS)] : [whole, toggle],
    ),
    reports,
  );
}

function recipeSide() {
  const panel = recipePanel();
  const describe = oneAtATime(async () => {
    if (currentPage() !== "anchors") return;
    const { resize, levels } = recipeTables();
    panel.head.ariaBusy = "true";
    await source
      .snippet(namedRecipe())
      .then(
        ({ unhonoured }) =>
          panel.show(
            `${queryCount() ? counted(queryCount(), "query") : counted(levels.strides.length, "level")} with an input size of up to ${size(resize.long, resize.short)}`,
            unhonoured,
          ),
        panel.refuse,
      );
    panel.head.ariaBusy = "false";
  });
  state.watch([...RECIPE_KEYS, "page"], describe);
  return panel;
}
