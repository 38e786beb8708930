// The filters in force, each in words and with a way to negate it or to remove it.

import {
  CATEGORY_KEYS,
  clearFilters,
  filterValues,
  matchOf,
  negateFilter,
  toggleFilter,
} from "anchorscope/browse/filters.js";
import { dataset, state } from "anchorscope/core/context.js";
import { button, icon, iconButton, swatch } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { convertedRange, counted, countedRange, decimal, range } from "anchorscope/core/format.js";
import {
  ATTRIBUTES,
  fieldOf,
  fieldTitle,
  isTrue,
  NOT,
  readAmong,
  valueTitle,
} from "anchorscope/core/query.js";
import { RECIPE_KEYS, VERSUS_KEYS } from "anchorscope/core/state.js";
import { kindName } from "anchorscope/findings/names.js";
import { causeName } from "anchorscope/lab/verdict.js";
import { outcomeName } from "anchorscope/predictions/kinds.js";
import {
  LOSSES,
  namesCandidates,
  resultAdjective,
  resultName,
  simulatesOutputs,
  tiledName,
} from "anchorscope/recipe/results.js";
import { recipeTables, versusTitle } from "anchorscope/recipe/state.js";

/** @param {number} fraction */
const asPercent = (fraction) => `${decimal(100 * fraction)}%`;

/** @type {(name: string) => (value: string) => string} */
const times = (name) => (value) =>
  `${resultAdjective(name, namesCandidates(simulatesOutputs()))} ${value === "1.." ? "at least once" : countedRange(value, "time")}`;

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
  angle: (value) => `angle ${range(value)}°`,
  centre_x: (value) => `centre ${convertedRange(value, asPercent)} across`,
  centre_y: (value) => `centre ${convertedRange(value, asPercent)} down`,
  image_width: (value) => `images ${range(value)} px wide`,
  image_height: (value) => `images ${range(value)} px high`,
  among: (value) => `among: ${filterInWords(readAmong(value).own)}`,
  and: (value) => `and ${filterInWords(new URLSearchParams(value))}`,
  like: (value) => `like ${value}`,
  like_object: (value) => `like object ${value}`,
  lasso: () => "in the lasso",
  object_lasso: () => "objects in the lasso",
  object_id: (value) => `object ${value}`,
  crowd: (value) => (isTrue(value) ? "crowds" : "no crowds"),
  objects: (value) => countedRange(value, "object"),
  search: (value) => `“${value}”`,
  flag: (value) => (value === "*" ? "flagged" : `flagged “${value}”`),
  label_issue: (value) => (value === "any" ? "label issues" : `suspected ${kindName(value)}`),
  label_score: (value) => (value === "0.5.." ? "suspected labels" : `label score ${range(value)}`),
  finding: (value) => `finding: ${kindName(value)}`,
  outcome: outcomeName,
  wrong: (value) => (isTrue(value) ? "wrong" : "right"),
  predicted: (value) => `predicted as ${value}`,
  confidence: (value) => `confidence ${range(value)}`,
  label_probability: (value) => `probability of the label ${range(value)}`,
  label_rank: (value) => `rank of the label ${range(value)}`,
  truth: (value) => `on a ${value}`,
  max_dets: (value) => `top ${counted(Number(value), "prediction")} of a category in an image`,
  verdict: (value) => resultName(value),
  cause: causeName,
  best_iou: (value) => `best IoU ${range(value)}`,
  positives: (value) => countedRange(value, "positive"),
  target_score: (value) => `target score ${range(value)}`,
  weak_target: (value) => (isTrue(value) ? "hardly trains" : "no weak target"),
  reassigned: (value) => `${isTrue(value) ? "reassigned" : "unchanged"} since ${versusTitle()}`,
  target_change: (value) =>
    `target score ${{ "..<0": "fell", "0..": "rose or stayed" }[value] ?? `changed by ${range(value)}`}`,
  input_width: (value) => `${range(value)} px wide`,
  input_height: (value) => `${range(value)} px high`,
  input_side: (value) => `short side ${range(value)} px in the input`,
  training: (value) => resultName(value),
  loss: (value) => `main cause: ${resultName(value)}`,
  ...Object.fromEntries(
    ["offered", "seen", "matched", ...LOSSES].map((name) => [name.replace("-", "_"), times(name)]),
  ),
  seen_per_epoch: (value) => `seen ${countedRange(value, "time")} an epoch`,
  matched_share: (value) =>
    `${resultAdjective("matched", namesCandidates(simulatesOutputs()))} ${convertedRange(value, asPercent)} of the time`,
  positives_when_seen: (value) => `${countedRange(value, "positive")} when seen`,
  tiled: tiledName,
  training_change: (value) => `${value} in training against ${versusTitle()}`,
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
  const terms = termsOf([...new Set(filter.keys())], (key) => filter.getAll(key), matchOf(filter));
  const lists = Map.groupBy(terms, ({ key }) => (CATEGORY_KEYS.includes(key) ? "category" : key));
  return [...lists.values()].map((list) => list.map(({ text }) => text).join(" ")).join(", ");
}

/**
 * Each value of some filters, in words.
 * @param {string[]} keys
 * @param {(key: string) => string[]} valuesOf
 * @param {string} match
 */
function termsOf(keys, valuesOf, match) {
  let categories = 0; // groups are in the same list
  return keys
    .filter((key) => key !== "match")
    .flatMap((key) =>
      valuesOf(key).map((value) => {
        const joiner = CATEGORY_KEYS.includes(key) ? joinerOf(categories++, match) : "";
        return { key, value, text: inWords(key, value, joiner) };
      }),
    );
}

/**
 * @param {string} key
 * @param {string} value
 * @param {string} joiner
 */
function inWords(key, value, joiner) {
  const field = fieldOf(key);
  const not = key === field ? "" : "not ";
  if (field.startsWith(ATTRIBUTES)) {
    const words = not + valueTitle(value);
    return `${fieldTitle(field)}: ${words === "not no value" ? "any value" : words}`;
  }
  if (not && field === "crowd") return WORDS.crowd(String(!isTrue(value)), "");
  if (not && WORDS[field]?.(value, "") === "has candidates") return "has no candidates";
  return not + (WORDS[field]?.(value, joiner) ?? (/\d/.test(value) ? `${field} ${value}` : value));
}

/**
 * A chip for each value that the URL has for these filters.
 * @param {string[]} keys
 */
export function chips(keys) {
  const element = h("div", { class: "chips" });
  state.watch([...keys, ...RECIPE_KEYS, ...VERSUS_KEYS, "sweep"], () => {
    // Sorted, so that an attribute's chips stay together when one is negated.
    const own = [...new Set(state.pick([ATTRIBUTES]).keys())].sort();
    const present = keys.flatMap((key) => (key === ATTRIBUTES ? own : key));
    const all = termsOf(present, filterValues, matchOf()).map(chip);
    const clear = { class: "button quiet", "data-key": "chip" };
    fill(element, all, all.length > 1 && button("Clear", clearFilters, clear));
  });
  return element;
}

/**
 * The word before a category, which says how it combines with the others.
 * @param {number} place
 * @param {string} match
 */
function joinerOf(place, match) {
  if (match === "none") return "no ";
  if (place === 0) return "";
  return match === "all" ? "and " : "or ";
}

/** @param {{key: string, value: string, text: string}} term */
function chip({ key, value, text }) {
  const category =
    ["category", "without"].includes(fieldOf(key)) &&
    dataset.categories.find((c) => c.name === value);
  const content = [
    category && swatch(category.colour),
    h("span", { class: "name" }, text),
    icon("close"),
  ];
  const remove = button(content, () => toggleFilter(key, value), {
    class: "chip",
    "data-key": "chip",
    title: text,
    "aria-label": `Remove ${text}`,
  });
  const field = fieldOf(key);
  const isNegative = field === "without" || (CATEGORY_KEYS.includes(key) && matchOf() === "none");
  const canNegate = field.startsWith(ATTRIBUTES) || state.queryKeys.includes(field + NOT);
  if (isNegative || !canNegate) return remove;
  const negate = iconButton(
    "swap",
    `Negate ${inWords(field, value, "")}`,
    () => negateFilter(key, value),
    {
      class: "negate",
      "data-key": `negate ${field}=${value}`,
      "aria-pressed": key !== field,
    },
  );
  return h("span", { class: "negatable" }, negate, remove);
}
