// The count on the masthead's Findings tab. It grows as the checks go deeper.

import { checked, source } from "anchorscope/core/context.js";
import { fill, h } from "anchorscope/core/dom.js";
import { compact, counted } from "anchorscope/core/format.js";

/** @import { Checked, FindingsView } from "anchorscope/api.js" */

/** How far the checks can go. Each depth includes those before it. */
export const DEPTHS = ["reading", "annotations", "images"];
export const tally = h("span", { hidden: true });
let shownDepth = 0;

/**
 * Show the count of the gravest severity, unless deeper checks have given theirs.
 * @param {Checked | FindingsView} result
 */
export function showTally({ depth, counts }) {
  if (DEPTHS.indexOf(depth) < shownDepth) return;
  shownDepth = DEPTHS.indexOf(depth);
  const severity = ["error", "warning"].find((name) => counts[name]);
  tally.hidden = !severity;
  if (!severity) return;
  tally.className = `pill ${severity}`;
  tally.title = counted(counts[severity], severity);
  fill(tally, compact(counts[severity]));
}

/**
 * Repeat the checks that were made before this page was loaded, since files may have changed.
 * Returns whether there were any.
 */
export async function recheck() {
  if (!checked || checked.depth === DEPTHS[0]) return false;
  const params = new URLSearchParams({ depth: checked.depth, count: "1" });
  // The Findings page says why, if they fail.
  await source.call("GET", "findings/kinds", { params }).then(showTally, () => {});
  return true;
}

if (checked) showTally(checked);
