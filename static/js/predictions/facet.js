// The sidebar's filter by what became of the predictions.

import { choices } from "anchorscope/browse/choices.js";
import { section } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { term } from "anchorscope/core/tooltips.js";
import {
  FALSE_KINDS,
  MEANINGS,
  outcomeKey,
  outcomeName,
} from "anchorscope/predictions/outcomes.js";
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
  return {
    element: section(term("outcome", "Prediction outcomes"), null, thresholds(), list.element),
    /** @param {Selection} selection */
    show: (selection) => list.show(selection.counts.outcome),
  };
}
