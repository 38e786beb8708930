// The five verdicts and their causes, in the same words everywhere.

import { setup } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";
import { resultName } from "anchorscope/recipe/results.js";

export const { verdict_meanings: VERDICT_MEANINGS, cause_meanings: CAUSE_MEANINGS } = setup;
/** From best to worst. */
export const VERDICTS = ["matched", "rescued", "outbid", "unreachable", "dropped"];

/** @param {string} cause */
export function causeName(cause) {
  return cause.replaceAll("-", " ");
}

/** @param {string} verdict */
export function verdictBadge(verdict) {
  const name = resultName(verdict);
  return h("span", { class: `verdict ${verdict}`, "data-term": name }, name);
}

/** @param {string} loss Why a box of a training sample is no target. */
export function lossBadge(loss) {
  if (loss === "dropped") return verdictBadge(loss);
  const attributes = {
    class: `verdict lost ${loss}`,
    "data-mark": `${setup.loss_meanings[loss]}.`,
  };
  return h("span", attributes, causeName(loss));
}
