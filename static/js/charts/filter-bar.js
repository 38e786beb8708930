// The filter above a page of charts: its chips, and menus for the commonest choices.

import { chips } from "anchorscope/browse/chips.js";
import { filterValues } from "anchorscope/browse/filters.js";
import { dataset, hasObjects, state } from "anchorscope/core/context.js";
import { select } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";

/** @param {string[]} keys The filters that hold on the page. */
export function filterBar(keys) {
  const menus = [
    filterMenu("category", "All categories", dataset.categories.map((each) => each.name).sort()),
    hasObjects &&
      keys.includes("size") &&
      filterMenu("size", "All sizes", ["small", "medium", "large"]),
    filterMenu("split", "All splits", dataset.splits),
  ];
  return [
    h("div", { class: "row selected filter-chips" }, chips(keys)),
    h("div", { class: "row tools filter-menus" }, menus),
  ];
}

/**
 * @param {string} key
 * @param {string} all What it says while it does not filter.
 * @param {string[]} values
 */
function filterMenu(key, all, values) {
  if (values.length < 2) return null;
  /** @type {[string, string][]} */
  const options = values.map((value) => [value, value]);
  const menu = select(`Only one ${key}`, [["", all], ...options], (value) =>
    state.filter({ [key]: value || null }),
  );
  const other = menu.appendChild(h("option", { hidden: true }, "As in the filter"));
  state.watch([key], () => {
    menu.value = filterValues(key).join(",");
    if (menu.selectedIndex < 0) other.selected = true;
  });
  return menu;
}
