// The sidebar's filters about anchors. They need an audit, which runs only once they are opened.

import { choices, foldedSection } from "anchorscope/browse/choices.js";
import { rangeFacet } from "anchorscope/browse/facets.js";
import { hasServer, source, state } from "anchorscope/core/context.js";
import { select } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { term } from "anchorscope/core/tooltips.js";
import {
  CAUSE_MEANINGS,
  causeName,
  VERDICT_MEANINGS,
  verdictBadge,
} from "anchorscope/lab/verdict.js";
import { chooseRecipe, PRESETS, presetName, recipeEdits } from "anchorscope/recipe/state.js";

/** The folded section of the sidebar that filters by verdict, cause and best IoU. */
export function anchorFacets() {
  const presets = select("Preset for these filters", PRESETS, chooseRecipe);
  const status = h("div", { class: "hint" });
  presets.disabled = !hasServer;
  state.watch(RECIPE_KEYS, () => {
    presets.value = presetName();
  });
  const verdicts = choices("verdict", VERDICT_MEANINGS, verdictBadge);
  const causes = choices("cause", CAUSE_MEANINGS, causeName, { hideEmpty: true });
  const heading = h("h2", {}, term("verdict", "Verdict"), " and ", term("cause"));
  const ious = rangeFacet("best_iou", "Best IoU", "best IoU", { max: 1, step: "any" });
  const body = [presets, status, heading, verdicts.element, causes.element, ious];
  return foldedSection("Anchors: verdict, cause and IoU", body, {
    keys: RECIPE_KEYS,
    isUsed: () => state.asksAudit,
    say: (...words) => fill(status, ...words),
    async load(watcher) {
      const counts = await source.work("audit/counts", state.auditedQuery, watcher);
      verdicts.show(counts.verdict);
      causes.show(counts.cause);
      const changes = recipeEdits().length;
      fill(status, changes > 0 && `With ${counted(changes, "change")}`);
    },
  });
}
