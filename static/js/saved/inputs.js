// The text fields of saved views and flags, with the server's limits on their lengths.

import { h } from "anchorscope/core/dom.js";

const NOT_BLANK = ".*\\S.*";

/**
 * A field for a view's name or a flag's label.
 * @param {string} value
 */
export function nameInput(value) {
  return h("input", { type: "text", required: true, maxlength: 200, pattern: NOT_BLANK, value });
}

export function noteInput(value = "") {
  return h("textarea", { rows: 2, maxlength: 10_000 }, value);
}
