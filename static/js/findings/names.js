// What findings are called.

import { capitalised } from "anchorscope/core/format.js";

/**
 * What a finding of each severity is called, most severe first.
 * @type {Record<string, string>}
 */
export const NOUNS = { error: "error", warning: "warning", info: "note" };

/** @param {string} code As in `repeated-image-id`. */
export function kindName(code) {
  return code.replaceAll("-", " ").replace(/\b(id|xml|png)(?=s?\b)/g, (word) => word.toUpperCase());
}

/** @param {string} code */
export function kindTitle(code) {
  return capitalised(kindName(code));
}
