// The five verdicts and their causes, in the same words everywhere.

import { h } from "anchorscope/core/dom.js";

/** @type {Record<string, string>} */
export const VERDICT_MEANINGS = {
  matched: "Owns at least one anchor by the rule’s main test",
  rescued: "Owns anchors only through the best-anchor fallback",
  outbid: "Owns no anchor, but would if it were alone in the image",
  unreachable: "Owns no anchor, even alone",
  dropped: "The framework’s loader discards it",
};
export const VERDICTS = Object.keys(VERDICT_MEANINGS);

/** @type {Record<string, string>} */
export const CAUSE_MEANINGS = {
  "too-small": "Smaller than every anchor",
  "too-large": "Larger than every anchor",
  "between-sizes": "Its size falls between two anchor sizes",
  "aspect-ratio": "Too tall or too wide for every anchor ratio",
  "between-grid-points": "It would be matched if it lay on a grid point",
  "image-border": "The anchors that suit it cross the image’s border",
  rival: "Another object holds the anchors that it would have",
  crowd: "The loader drops crowds",
  "discarded-box": "The loader drops its box: empty, outside or repeated",
  "skipped-image": "Training skips its whole image",
};

/** @param {string} cause */
export function causeName(cause) {
  return cause.replaceAll("-", " ");
}

/** @param {string} verdict */
export function verdictBadge(verdict) {
  return h("span", { class: `verdict ${verdict}`, title: VERDICT_MEANINGS[verdict] }, verdict);
}
