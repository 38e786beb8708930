// The five verdicts, in the same words everywhere.

import { h } from "anchorscope/core/dom.js";

/** @type {Record<string, string>} */
const MEANINGS = {
  matched: "Owns at least one anchor by the rule’s main test",
  rescued: "Owns anchors only through the best-anchor fallback",
  outbid: "Owns no anchor, but would if it were alone in the picture",
  unreachable: "Owns no anchor, even alone",
  dropped: "The framework’s loader discards it",
};

/** @param {string} verdict */
export function verdictBadge(verdict) {
  return h("span", { class: `verdict ${verdict}`, title: MEANINGS[verdict] }, verdict);
}
