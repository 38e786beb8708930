// The Anchors page: the recipe beside a report on the whole selection.

import { compareReport } from "anchorscope/audit/compare.js";
import { fitReport } from "anchorscope/audit/fit.js";
import { drawAudit } from "anchorscope/audit/overview.js";
import { CHOOSING_KEYS, currentReport, REPORTS, report } from "anchorscope/audit/report.js";
import { sweepReport } from "anchorscope/audit/sweep.js";
import { chips } from "anchorscope/browse/chips.js";
import { filterValues } from "anchorscope/browse/filters.js";
import { showTips } from "anchorscope/charts/marks.js";
import { currentPage, dataset, source, state } from "anchorscope/core/context.js";
import { button, segmented, select } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted, size } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { recipePanel } from "anchorscope/lab/recipe-panel.js";
import { presetName, recipeTables } from "anchorscope/lab/recipe-state.js";

/** @param {HTMLElement} root */
export function mountAnchors(root) {
  const [recipe, summary] = [recipeSide(), h("p", { class: "summary" })];
  state.watch(
    [...RECIPE_KEYS, ...CHOOSING_KEYS],
    () => currentReport() === "audit" || fill(summary),
  );
  const audit = report({
    name: "audit",
    kind: "audit",
    drawnWith: ["rank"],
    draw(result, redraw) {
      const { objects, items, anchors_per_picture: anchors } = result;
      fill(
        summary,
        `${counted(objects, "object")} in ${counted(items, "image")} · ${counted(anchors, "anchor")} an image`,
      );
      return drawAudit(result, redraw);
    },
    failed: () => fill(summary),
  });
  const parts = [audit, compareReport(), sweepReport(), fitReport()].map((part) =>
    h("div", {}, part),
  );
  const reports = h("div", { class: "reports", tabindex: -1 }, parts);

  /** @param {string} name */
  const open = (name) => {
    const versus = name === "compare" && state.all("set").length ? presetName() : null;
    state.go({ report: name === "audit" ? null : name, versus: state.get("versus") ?? versus });
  };
  const tabs = segmented("Report", REPORTS, open);
  state.watch(["report"], () => {
    tabs.press(currentReport());
    for (const [k, part] of parts.entries()) part.hidden = REPORTS[k][0] !== currentReport();
    reports.scrollTo(0, 0);
  });
  shortcut("Anchors", ["1", "2", "3", "4"], "Audit, Compare, Sweep or Fit", (k) =>
    open(REPORTS[k][0]),
  );
  shortcut("Anchors", ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"], "Move in a chart");

  const toggle = button("Recipe", () => root.classList.toggle("editing"), {
    class: "button narrow-only",
  });
  const selected = h("div", { class: "row selected" }, summary, chips(CHOOSING_KEYS));
  fill(
    root,
    h("aside", { class: "sidebar", "aria-label": "Recipe" }, recipe.head, recipe.editor),
    h("div", { class: "toolbar" }, toggle, tabs.element, selected, splitMenu()),
    reports,
  );
  showTips(reports);
  return { focus: () => reports.focus({ preventScroll: true }) };
}

function recipeSide() {
  const panel = recipePanel();
  const describe = oneAtATime(async () => {
    if (currentPage() !== "anchors") return;
    const { resize, levels } = recipeTables();
    await source
      .snippet(state.pick(RECIPE_KEYS))
      .then(
        ({ unhonoured }) =>
          panel.show(
            `${counted(levels.strides.length, "level")} on an input of up to ${size(resize.long, resize.short)}`,
            unhonoured,
          ),
        panel.refuse,
      );
  });
  state.watch([...RECIPE_KEYS, "page"], describe);
  return panel;
}

function splitMenu() {
  if (dataset.splits.length < 2) return null;
  /** @type {[string, string][]} */
  const splits = dataset.splits.map((name) => [name, name]);
  const menu = select("Split", [["", "All splits"], ...splits], (split) =>
    state.filter({ split: split || null }),
  );
  state.watch(["split"], () => {
    menu.value = filterValues("split").join(",");
  });
  return menu;
}
