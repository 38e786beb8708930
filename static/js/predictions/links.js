// The Predictions page's counts as links to the grid.

import { mark } from "anchorscope/charts/marks.js";
import { h } from "anchorscope/core/dom.js";
import { compact, counted } from "anchorscope/core/format.js";
import { outcomeName } from "anchorscope/predictions/kinds.js";

/** @import { Attributes, Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

/**
 * A count of one outcome, with its noun.
 * @param {string} outcome
 * @param {number} number
 */
export function inWords(outcome, number) {
  if (["missed", "fixed", "broken"].includes(outcome)) {
    return `${counted(number, "object")} ${outcome}`;
  }
  if (outcome.endsWith("positive")) return counted(number, outcomeName(outcome));
  return `${counted(number, "false positive")}, ${outcomeName(outcome)}`;
}

/**
 * A link to the crops that it counts, unless there are none.
 * @param {Changes & {outcome: string}} filter
 * @param {number} number
 * @param {Attributes} attributes
 * @param {Child} content
 */
export function outcomeMark(filter, number, attributes = {}, content = compact(number)) {
  if (!number) return h("span", attributes, content);
  const about = [filter.size, filter.category].filter(Boolean).join(" ");
  const label = `${about && `${about}: `}${inWords(filter.outcome, number)}`;
  const key = `${attributes.class ?? ""} ${JSON.stringify(filter)}`;
  return mark(filter, label, { "data-key": key, ...attributes }, content);
}

/**
 * An AP or AR from 0 to 1, written from 0 to 100 as in COCO's tables. COCOeval's -1 is a dash.
 * @param {number | null} value
 */
export function scoreText(value) {
  return value === null || value < 0 ? "–" : (100 * value).toFixed(1);
}
