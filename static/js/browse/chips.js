// The filters in force, each in words and with a way to remove it.

import { clearFilters, filterValues, toggleFilter } from "anchorscope/browse/filters.js";
import { dataset, state } from "anchorscope/core/context.js";
import { button, icon, swatch } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { convertedRange, countedRange, decimal, range } from "anchorscope/core/format.js";
import { isTrue } from "anchorscope/core/query.js";
import { RECIPE_KEYS, VERSUS_KEYS } from "anchorscope/core/state.js";
import { kindName } from "anchorscope/findings/names.js";
import { causeName } from "anchorscope/lab/verdict.js";
import { outcomeName } from "anchorscope/predictions/outcomes.js";
import { recipeTables, versusTitle } from "anchorscope/recipe/state.js";

/** @param {number} fraction */
const asPercent = (fraction) => `${decimal(100 * fraction)}%`;

/**
 * How each filter's value is worded. A filter that is not here shows its value.
 * @type {Record<string, (value: string, joiner: string) => string>}
 */
const WORDS = {
  category: (value, joiner) => joiner + value,
  supercategory: (value, joiner) => `${joiner}${value} (group)`,
  without: (value) => `no ${value}`,
  size: (value) => (/\d/.test(value) ? `area ${range(value)} px²` : value),
  aspect: (value) =>
    /\d/.test(value) ? `height ${convertedRange(value, decimal)} × width` : value,
  centre_x: (value) => `centre ${convertedRange(value, asPercent)} across`,
  centre_y: (value) => `centre ${convertedRange(value, asPercent)} down`,
  image_width: (value) => `images ${range(value)} px wide`,
  image_height: (value) => `images ${range(value)} px high`,
  among: (value) => `among: ${filterInWords(new URLSearchParams(value))}`,
  crowd: (value) => (isTrue(value) ? "crowds" : "no crowds"),
  objects: (value) => countedRange(value, "object"),
  search: (value) => `“${value}”`,
  flag: (value) => (value === "*" ? "flagged" : `flagged “${value}”`),
  finding: (value) => `finding: ${kindName(value)}`,
  outcome: outcomeName,
  truth: (value) => `on a ${value}`,
  cause: causeName,
  best_iou: (value) => `best IoU ${range(value)}`,
  positives: (value) => countedRange(value, "positive"),
  input_width: (value) => `${range(value)} px wide`,
  input_height: (value) => `${range(value)} px high`,
  was: (value) => `${value} under ${versusTitle()}`,
  change: (value) => `${value} against ${versusTitle()}`,
  varies: (value) =>
    `${isTrue(value) ? "varies" : "steady"} over ${range(state.get("sweep") ?? "").split(":")[0]} px`,
  uses(value) {
    const [level, shape] = value.split(":").map(Number);
    const stride = `stride ${recipeTables().levels.strides?.[level] ?? "?"}`;
    return `uses ${shape === undefined ? stride : `shape ${shape + 1} at ${stride}`}`;
  },
};

/**
 * A whole filter in the words of its chips.
 * @param {URLSearchParams} filter
 * @returns {string}
 */
export function filterInWords(filter) {
  const keys = [...new Set(filter.keys())].filter((key) => key !== "match");
  const parts = keys.map((key) =>
    filter.getAll(key).map((value, place) => inWords(key, value, place, filter.get("match"))),
  );
  return parts.map((words) => words.join(" ")).join(", ");
}

/**
 * A chip for each value that the URL has for these filters.
 * @param {string[]} keys
 */
export function chips(keys) {
  const element = h("div", { class: "chips" });
  state.watch([...keys, ...RECIPE_KEYS, ...VERSUS_KEYS, "sweep"], () => {
    const all = keys
      .filter((key) => key !== "match")
      .flatMap((key) => filterValues(key).map((value, place) => chip(key, value, place)));
    const clear = { class: "button quiet", "data-key": "chip" };
    fill(element, all, all.length > 1 && button("Clear", clearFilters, clear));
  });
  return element;
}

/**
 * @param {string} key
 * @param {string} value
 * @param {number} place Among the key's values.
 * @param {string | null} match
 */
function inWords(key, value, place, match) {
  const words = WORDS[key]?.(value, joinerOf(place, match));
  return words ?? (/\d/.test(value) ? `${key} ${value}` : value);
}

/**
 * The word before a category, which says how it combines with the others.
 * @param {number} place
 * @param {string | null} match
 */
function joinerOf(place, match) {
  if (match === "none") return "no ";
  if (place === 0) return "";
  return match === "all" ? "and " : "or ";
}

/**
 * @param {string} key
 * @param {string} value
 * @param {number} place
 */
function chip(key, value, place) {
  const text = inWords(key, value, place, state.get("match"));
  const category =
    ["category", "without"].includes(key) && dataset.categories.find((c) => c.name === value);
  const content = [
    category && swatch(category.colour),
    h("span", { class: "name" }, text),
    icon("close"),
  ];
  return button(content, () => toggleFilter(key, value), {
    class: "chip",
    "data-key": "chip",
    title: text,
    "aria-label": `Remove ${text}`,
  });
}
