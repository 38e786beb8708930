// The filter above a page of charts: its chips, and menus for the commonest choices.

import { chips } from "anchorscope/browse/chips.js";
import { CATEGORY_KEYS, filterValues, matchOf } from "anchorscope/browse/filters.js";
import { dataset, hasNoLabels, hasObjects, state } from "anchorscope/core/context.js";
import { select } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { cleared } from "anchorscope/core/state.js";
import { matchIou } from "anchorscope/predictions/sliders.js";
import { currentRecipeTitle } from "anchorscope/recipe/state.js";
import { onEditsChange } from "anchorscope/saved/store.js";

/** @param {string[]} keys The filters that hold on the page. */
export function filterBar(keys) {
  const menus = [
    filterMenu("category", "All categories", () =>
      dataset.categories.map((each) => each.name).sort(),
    ),
    hasObjects &&
      !hasNoLabels &&
      keys.includes("size") &&
      filterMenu("size", "All sizes", () => ["small", "medium", "large"]),
    filterMenu("split", "All splits", () => dataset.splits),
  ];
  return [
    h("div", { class: "row selected filter-chips" }, chips(keys), settingsNote(keys)),
    h("div", { class: "row tools filter-menus" }, menus),
  ];
}

/**
 * The settings that the filter depends on, where the page has no controls for them.
 * @param {string[]} keys The filters that hold on the page.
 */
function settingsNote(keys) {
  const element = h("span", { class: "hint settings-note" });
  const uses = (/** @type {string} */ key) => keys.includes(key) && state.get(key) !== null;
  state.watchQuery([], () => {
    const score = (state.number("score") ?? 0).toFixed(2);
    const iou = `${state.get("overlap") === "mask" ? "mask " : ""}IoU ${matchIou().toFixed(2)}`;
    const parts = [
      hasObjects && uses("outcome") && `at score ${score} and ${iou}`,
      state.auditKeys.some(uses) && `with the recipe ${currentRecipeTitle()}`,
    ];
    element.textContent = parts.filter(Boolean).join(", ");
    element.hidden = !element.textContent;
  });
  return element;
}

/**
 * @param {string} key
 * @param {string} all What it says while it does not filter.
 * @param {() => string[]} values
 */
function filterMenu(key, all, values) {
  const keys = key === "category" ? [...CATEGORY_KEYS, "match"] : [key];
  const menu = select(`Only one ${key}`, [], (value) => {
    const without = filterValues("without").filter((name) => key !== "category" || name !== value);
    state.filter({ ...cleared(keys), [key]: value || null, without });
  });
  const other = h("option", { hidden: true }, "As in the filter");
  const choose = () => {
    menu.value = filterValues(key).join(",");
    const saysMore = key === "category" && (state.get("supercategory") || matchOf() === "none");
    if (menu.selectedIndex < 0 || saysMore) other.selected = true;
  };
  const list = () => {
    const options = values().map((value) => h("option", { value }, value));
    fill(menu, h("option", { value: "" }, all), options, other);
    menu.hidden = options.length < 2;
    choose();
  };
  list();
  onEditsChange(list);
  state.watch(keys, choose);
  return menu;
}
