// The sidebar's filters about anchors. They need an audit, which runs only once they are opened.

import { choices } from "anchorscope/browse/choices.js";
import { rangeFacet } from "anchorscope/browse/facets.js";
import { currentPage, hasServer, source, state } from "anchorscope/core/context.js";
import { errorProblem, select } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { superseding } from "anchorscope/core/timing.js";
import { term } from "anchorscope/core/tooltips.js";
import {
  CAUSE_MEANINGS,
  causeName,
  VERDICT_MEANINGS,
  verdictBadge,
} from "anchorscope/lab/verdict.js";
import { chooseRecipe, PRESETS, presetName, recipeEdits } from "anchorscope/recipe/state.js";
import { onSavedChange } from "anchorscope/saved/store.js";

/** The folded section of the sidebar that filters by verdict, cause and best IoU. */
export function anchorFacets() {
  const presets = select("Preset for these filters", PRESETS, chooseRecipe);
  const status = h("div", { class: "hint" });
  presets.disabled = !hasServer;
  const lists = {
    verdict: choices("verdict", VERDICT_MEANINGS, verdictBadge),
    cause: choices("cause", CAUSE_MEANINGS, causeName, { hideEmpty: true }),
  };
  const body = [
    presets,
    status,
    h("h2", {}, term("verdict", "Verdict"), " and ", term("cause")),
    lists.verdict.element,
    lists.cause.element,
    rangeFacet("best_iou", "Best IoU", ["Lowest best IoU", "Highest best IoU"], {
      max: 1,
      step: "any",
    }),
  ];
  const element = h(
    "details",
    { class: "anchor-facets" },
    h("summary", {}, "Anchors: verdict, cause and IoU"),
    h("div", { class: "section" }, body),
  );

  const load = superseding(async (signal) => {
    if (!element.open || currentPage() !== "browse" || state.get("item") !== null) return;
    element.ariaBusy = "true";
    /** @type {(step: string, done: number) => void} */
    const progress = (step, done) =>
      fill(status, `${step}… `, done > 0 && `${Math.round(100 * done)}%`);
    try {
      const counts = await source.work("audit/counts", state.auditedQuery, { signal, progress });
      lists.verdict.show(counts.verdict);
      lists.cause.show(counts.cause);
      element.classList.remove("uncounted");
      const changes = recipeEdits().length;
      fill(status, changes > 0 && `With ${counted(changes, "change")}`);
    } catch (error) {
      if (!signal.aborted) fill(status, errorProblem(error));
      element.classList.add("uncounted");
    }
    element.ariaBusy = "false";
  });
  element.addEventListener("toggle", load);
  onSavedChange(() => state.get("flag") !== null && load());
  state.watchQuery([...RECIPE_KEYS, "page", "item"], () => {
    presets.value = presetName();
    element.open ||= state.asksAudit;
    load();
  });
  return element;
}
