// The sidebar's list of categories, grouped by supercategory, with live counts.

import { choice, withCount } from "anchorscope/browse/choices.js";
import { filterValues, matchOf, withoutValue } from "anchorscope/browse/filters.js";
import { dataset, hasObjects, hasServer, state } from "anchorscope/core/context.js";
import { button, iconButton, section, segmented, swatch } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, count } from "anchorscope/core/format.js";
import { arrowsWithin, shortcut } from "anchorscope/core/keys.js";
import { largest, sum } from "anchorscope/core/numbers.js";
import { toggled } from "anchorscope/core/state.js";

/** @import { CategoryView } from "anchorscope/api.js" */
/** @import { Selection } from "anchorscope/core/decode.js" */

/** @type {[string, string, string][]} */
const MATCHES = [
  ["any", "Any", "Images with any of the chosen categories"],
  ["all", "All", "Images with all of the chosen categories"],
  ["none", "None", "Images with none of the chosen categories"],
];

/** @param {string} text */
const searchable = (text) => text.toLowerCase().replaceAll("_", " ");

/** The list with its search box. `show` gives it a selection's counts. */
export function categoryList() {
  // In an exported file, the categories that its filter left out could select nothing.
  const rows = dataset.categories
    .map(categoryRow)
    .filter((row) => hasServer || row.category.count > 0);
  // Without groups to keep together, the commonest come first.
  const byGroup = Map.groupBy(rows, (row) => row.category.supercategory);
  if (byGroup.size === 1 && hasObjects) {
    for (const own of byGroup.values()) own.sort((a, b) => b.category.count - a.category.count);
  }
  const groups = [...byGroup].map(([name, own]) => categoryGroup(name, own, byGroup.size > 1));

  const nothing = h("p", { class: "hint", hidden: true }, "No category has that name.");
  const search = h("input", {
    type: "search",
    placeholder: `Find among ${count(rows.length)}…`,
    "aria-label": "Find a category",
  });
  search.addEventListener("input", () => {
    const text = searchable(search.value.trim());
    for (const row of rows) row.element.hidden = !row.words.includes(text);
    for (const group of groups) {
      group.element.hidden = group.rows.every((row) => row.element.hidden);
    }
    nothing.hidden = groups.some((group) => !group.element.hidden);
  });
  search.addEventListener("keydown", ({ key }) => {
    if (key !== "Enter") return;
    const text = searchable(search.value.trim());
    const found = groups.flatMap((group) => group.rows).filter((row) => !row.element.hidden);
    const exact = found.find((row) => searchable(row.category.name) === text);
    (exact ?? found[0])?.choose.click();
  });
  shortcut("Browse", ["c"], "Find a category", () => search.select());

  const matches = MATCHES.filter(([value]) => hasObjects || value !== "all");
  const match = segmented("Match", matches, (value) =>
    state.filter({ match: value === "any" ? null : value }),
  );
  state.watch(["category", "supercategory", "without", "match"], () => {
    const chosen = new Set(filterValues("category"));
    const excluded = new Set(filterValues("without"));
    match.press(matchOf());
    for (const { category, choose, exclude } of rows) {
      choose.ariaPressed = String(chosen.has(category.name));
      exclude.ariaPressed = String(excluded.has(category.name));
    }
    for (const { name, choose } of groups) {
      choose.ariaPressed = String(filterValues("supercategory").includes(name));
    }
  });

  const list = h(
    "div",
    { class: "category-list", role: "group", "aria-label": "Categories" },
    groups.map((group) => group.element),
    nothing,
  );
  const element = section("Category", match.element, search, list);
  element.classList.add("categories");
  element.hidden = !rows.length;
  arrowsWithin(list, ".choose, .group:enabled");

  /** @param {number[]} counts */
  const showCounts = (counts) => {
    const most = largest(counts, 1);
    for (const { element, tally, number } of rows) {
      tally.textContent = compact(counts[number]);
      element.classList.toggle("empty", counts[number] === 0);
      element.style.setProperty("--share", (counts[number] / most).toFixed(3));
    }
    for (const group of groups) {
      group.tally.textContent = compact(sum(group.rows.map((row) => counts[row.number])));
    }
  };
  showCounts(dataset.categories.map((category) => category.count));
  return { element, show: (/** @type {Selection} */ { categories }) => showCounts(categories) };
}

/**
 * A category's two buttons, which choose it and exclude it. Each undoes the other.
 * @param {CategoryView} category
 * @param {number} number
 */
function categoryRow(category, number) {
  const { name, supercategory, colour } = category;
  /** @type {(key: string, other: string) => () => void} */
  const toggle = (key, other) => () =>
    state.filter({
      [key]: toggled(filterValues(key), name),
      ...withoutValue(other, name),
      ...withoutValue("category!", name),
    });
  const [label, tally] = withCount(name);
  const look = { class: "choose", title: name };
  const choose = button([swatch(colour), label, tally], toggle("category", "without"), look);
  const exclude = iconButton("exclude", `Without ${name}`, toggle("without", "category"), {
    class: "exclude",
  });
  const element = h("li", { class: "category", "--colour": colour }, choose, exclude);
  const words = searchable(`${name} ${supercategory}`);
  return { category, number, element, choose, exclude, tally, words };
}

/**
 * @param {string} name
 * @param {ReturnType<typeof categoryRow>[]} rows
 * @param {boolean} titled
 */
function categoryGroup(name, rows, titled) {
  const [label, tally] = withCount(name || "ungrouped");
  const choose = choice("supercategory", name, [label, tally], { class: "group", disabled: !name });
  const list = h(
    "ul",
    { "--rows": rows.length },
    rows.map((row) => row.element),
  );
  return { name, rows, choose, tally, element: h("div", {}, titled && choose, list) };
}
