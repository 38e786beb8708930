// The sidebar's filter by what became of the predictions.

import { choices } from "anchorscope/browse/choices.js";
import { baselineRun, hasNoLabels } from "anchorscope/core/context.js";
import { section } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { term } from "anchorscope/core/tooltips.js";
import { CHANGES, FALSE_KINDS, MEANINGS, outcomeName } from "anchorscope/predictions/kinds.js";
import { outcomeKey } from "anchorscope/predictions/outcomes.js";
import { thresholds } from "anchorscope/predictions/sliders.js";

/** @import { Selection } from "anchorscope/core/decode.js" */

/** The sliders and the list of outcomes. `show` gives it a selection's counts. */
export function outcomeFacet() {
  const list = choices("outcome", Object.keys(MEANINGS), (outcome) => [
    outcome in FALSE_KINDS
      ? h("span", { class: "outcome-kind" }, outcomeName(outcome))
      : [outcomeKey(outcome), outcomeName(outcome)],
    MEANINGS[outcome],
  ]);
  list.element.classList.add("outcomes");
  const changes = choices("outcome", Object.keys(CHANGES), (outcome) => [
    [outcomeKey(outcome), outcomeName(outcome)],
    CHANGES[outcome][1],
  ]);
  changes.element.classList.add("outcomes");
  changes.element.ariaLabel = "By change from the baseline";
  const said = baselineRun && `Against ${baselineRun.name}`;
  const against =
    said && h("div", {}, h("p", { class: "hint name", title: said }, said), changes.element);
  const title = term("outcome", "Prediction outcomes");
  return {
    element: hasNoLabels
      ? section("Predictions", null, thresholds())
      : section(title, null, thresholds(), list.element, against),
    /** @param {Selection} selection */
    show(selection) {
      for (const each of [list, changes]) each.show(selection.counts.outcome);
    },
  };
}
