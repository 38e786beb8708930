// A table of figures, which scrolls sideways where it does not fit.

import { h } from "anchorscope/core/dom.js";

/** @import { Child } from "anchorscope/core/dom.js" */

/**
 * @param {Child[]} titles Of all columns but the first.
 * @param {Child[][]} rows Each starts with its title.
 * @param {string} kind A class.
 */
export function table(titles, rows, kind = "") {
  const head = h(
    "tr",
    {},
    h("td"),
    titles.map((title) => h("th", {}, title)),
  );
  const lines = rows.map(([title, ...cells]) =>
    h(
      "tr",
      {},
      h(title ? "th" : "td", { scope: title ? "row" : null }, title),
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  const element = h(
    "table",
    { class: `ruled ${kind}` },
    h("thead", {}, head),
    h("tbody", {}, lines),
  );
  return h("div", { class: "wide" }, element);
}
