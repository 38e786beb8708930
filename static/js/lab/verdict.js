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

export function weakBadge() {
  return h("span", { class: "verdict rescued", "data-term": "hardly trains" }, "hardly trains");
}

/**
 * An object's verdict in one image, or else that it hardly trains, which says more.
 * @param {{verdict: string, positives: number, target_score?: number | null}} result
 */
export function resultBadge({ verdict, positives, target_score: target }) {
  return positives && (target ?? 1) < setup.weak_target ? weakBadge() : verdictBadge(verdict);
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
