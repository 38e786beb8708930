// The count on the masthead's Findings tab. It grows as the checks go deeper.

import { dataset } from "anchorscope/core/context.js";
import { fill, h } from "anchorscope/core/dom.js";
import { compact, counted } from "anchorscope/core/format.js";

export const tally = h("span");

/** @param {Record<string, number>} counts By severity. Only the gravest is shown. */
export function showTally(counts) {
  const severity = ["error", "warning"].find((name) => counts[name]);
  tally.hidden = !severity;
  if (!severity) return;
  tally.className = `pill ${severity}`;
  tally.title = counted(counts[severity], severity);
  fill(tally, compact(counts[severity]));
}

showTally(dataset.findings);
