// The sidebar's list of categories, grouped by supercategory, with live counts.

import { choice, withCount } from "anchorscope/browse/choices.js";
import { filterValues, matchOf, withoutValue } from "anchorscope/browse/filters.js";
import { dataset, hasObjects, hasServer, state } from "anchorscope/core/context.js";
import { button, iconButton, section, segmented, swatch } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { compact, count } from "anchorscope/core/format.js";
import { arrowsWithin, shortcut } from "anchorscope/core/keys.js";
import { largest, sum } from "anchorscope/core/numbers.js";
import { toggled } from "anchorscope/core/state.js";
import { pickCategory, searchable } from "anchorscope/edits/category-picker.js";
import { canEdit, postEdit } from "anchorscope/edits/store.js";
import { onEditsChange } from "anchorscope/saved/store.js";

/** @import { CategoryView } from "anchorscope/api.js" */
/** @import { Selection } from "anchorscope/core/decode.js" */

/** @type {[string, string, string][]} */
const MATCHES = [
  ["any", "Any", "Images with any of the chosen categories"],
  ["all", "All", "Images with all of the chosen categories"],
  ["none", "None", "Images with none of the chosen categories"],
];

/** The list with its search box. `show` gives it a selection's counts. */
export function categoryList() {
  let { rows, groups } = listed();
  const nothing = h("p", { class: "hint", hidden: true }, "No category has that name.");
  const search = h("input", {
    type: "search",
    "aria-label": "Find a category",
  });
  const find = () => {
    const text = searchable(search.value.trim());
    for (const row of rows) row.element.hidden = !row.words.includes(text);
    for (const group of groups) {
      group.element.hidden = group.rows.every((row) => row.element.hidden);
    }
    nothing.hidden = groups.some((group) => !group.element.hidden);
  };
  search.addEventListener("input", find);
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
  const press = () => {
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
  };
  state.watch(["category", "supercategory", "without", "match"], press);

  const list = h("div", { class: "category-list", role: "group", "aria-label": "Categories" });
  const element = section("Category", match.element, search, list);
  element.classList.add("categories");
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
  const build = () => {
    fill(
      list,
      groups.map((group) => group.element),
      nothing,
    );
    for (const control of list.querySelectorAll("button")) control.tabIndex = -1;
    search.placeholder = `Find among ${count(rows.length)}…`;
    element.hidden = !rows.length;
    showCounts(dataset.categories.map((category) => category.count));
  };
  build();
  onEditsChange((before) => {
    // Rows keep their places while only the counts change.
    if (
      String(before.map(({ name }) => name)) === String(dataset.categories.map(({ name }) => name))
    )
      return;
    ({ rows, groups } = listed());
    build();
    press();
    if (search.value) find();
  });
  return { element, show: (/** @type {Selection} */ { categories }) => showCounts(categories) };
}

/** A row for each category, and their groups. */
function listed() {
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
  return { rows, groups };
}

/** @param {string} name */
async function rename(name) {
  const to = await pickCategory(`Rename ${name}, or merge it into…`, {
    except: name,
    newAs: "Rename to",
  });
  if (to === null) return;
  const { previewEdit } = await import("anchorscope/edits/preview.js");
  if (dataset.categories.some((other) => other.name === to)) {
    previewEdit({ action: "merge", category: name, to });
  } else postEdit({ action: "rename", category: name, to });
}

/**
 * A category's buttons. To choose it and to exclude it each undo the other.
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
  const edit =
    canEdit &&
    iconButton("edit", `Rename or merge ${name}`, () => rename(name), { class: "rename" });
  const element = h("li", { class: "category", "--colour": colour }, choose, exclude, edit);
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
