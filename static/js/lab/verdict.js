// The five verdicts and their causes, in the same words everywhere.

import { setup } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";

export const { verdict_meanings: VERDICT_MEANINGS, cause_meanings: CAUSE_MEANINGS } = setup;
/** From best to worst. */
export const VERDICTS = ["matched", "rescued", "outbid", "unreachable", "dropped"];

/** @param {string} cause */
export function causeName(cause) {
  return cause.replaceAll("-", " ");
}

/** @param {string} verdict */
export function verdictBadge(verdict) {
  return h("span", { class: `verdict ${verdict}`, "data-term": verdict }, verdict);
}
