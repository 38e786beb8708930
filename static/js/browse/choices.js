// A filter's values in a list, each with its count.

import { filterValues, toggleFilter } from "anchorscope/browse/filters.js";
import { state } from "anchorscope/core/context.js";
import { button } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact } from "anchorscope/core/format.js";

/** @import { Child } from "anchorscope/core/dom.js" */

/**
 * A button for each value of a filter, which toggles it. `show` gives them their counts.
 * @param {string} key
 * @param {Record<string, string>} meanings Each value's tooltip.
 * @param {(value: string) => Child} labelOf
 * @param {{hideEmpty?: boolean}} options Whether to hide a value until something has it.
 */
export function choices(key, meanings, labelOf, { hideEmpty = false } = {}) {
  const rows = Object.entries(meanings).map(([value, title]) => {
    const tally = h("span", { class: "tally" }, "–");
    const content = [h("span", { class: "name" }, labelOf(value)), tally];
    const choose = button(content, () => toggleFilter(key, value), { class: "choose", title });
    choose.hidden = hideEmpty;
    return { value, tally, choose };
  });
  state.watch([key], () => {
    for (const { value, choose } of rows) {
      choose.ariaPressed = String(filterValues(key).includes(value));
    }
  });
  return {
    element: h(
      "div",
      { class: "choices", role: "group", "aria-label": `By ${key}` },
      rows.map((row) => row.choose),
    ),
    /** @param {Record<string, number>} counts */
    show(counts) {
      for (const { value, tally, choose } of rows) {
        tally.textContent = compact(counts[value] ?? 0);
        choose.hidden = hideEmpty && !counts[value] && choose.ariaPressed !== "true";
      }
    },
  };
}
