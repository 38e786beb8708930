// Reading and changing the filter in the URL.

import { currentPage, dataset, gridMode, state } from "anchorscope/core/context.js";
import { NOT, namesIn, opposite, splitValues } from "anchorscope/core/query.js";
import { cleared, toggled } from "anchorscope/core/state.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { FALSE_KINDS, familyOf } from "anchorscope/predictions/kinds.js";
import { onEditsChange } from "anchorscope/saved/store.js";

/** @import { CategoryView } from "anchorscope/api.js" */
/** @import { Selection } from "anchorscope/core/decode.js" */

/** The filters whose values are the names of categories or splits. */
const NAMING_KEYS = ["category", "without", "predicted", "truth", "supercategory", "split"].flatMap(
  (key) => [key, key + NOT],
);
let names = namesIn(dataset);

// A filter follows a category that is renamed or merged, and loses a name that is gone.
onEditsChange((before) => {
  const now = namesIn(dataset);
  /** @type {(key: string) => (name: string) => string | string[]} */
  const follow = (key) => (name) => {
    const old = !/^(split|super)/.test(key) && before.find((each) => each.name === name);
    if (old) return dataset.categories[successorOf(old)]?.name ?? [];
    return names.has(name) && !now.has(name) ? [] : name;
  };
  const changed = NAMING_KEYS.map(
    (key) =>
      /** @type {[string, string[]]} */ ([
        key,
        [...new Set(filterValues(key).flatMap(follow(key)))],
      ]),
  ).filter(([key, values]) => String(values) !== String(filterValues(key)));
  names = now;
  if (changed.length) state.adjust(Object.fromEntries(changed));
});

/**
 * The number of the category that one has become through edits, or -1.
 * @param {CategoryView} old
 */
export function successorOf({ name, colour, source_rows: [row] }) {
  const { categories } = dataset;
  /** @type {((own: CategoryView) => boolean)[]} One that an edit has made is in no source's row. */
  const tests = [
    (own) => own.name === name,
    (own) => (row === undefined ? own.colour === colour : own.source_rows.includes(row)),
  ];
  return tests.map((test) => categories.findIndex(test)).find((found) => found >= 0) ?? -1;
}

/** The keys that decide how predictions are matched to objects. They select nothing. */
export const MATCHING_KEYS = ["score", "iou", "overlap"];
/** The keys that decide how training is simulated. They select nothing either. */
export const SCHEDULE_KEYS = ["epochs", "simulation_seed", "simulation_outputs"];
const SETTINGS = ["sort", "seed", ...MATCHING_KEYS, ...SCHEDULE_KEYS];
/** The query's keys that select something. */
export const FILTER_KEYS = state.queryKeys.filter((key) => !SETTINGS.includes(key));

/**
 * A filter's values in the URL.
 * @param {string} key
 */
export function filterValues(key) {
  return splitValues(key, state.all(key), names);
}

/** The filters that `match` combines. */
export const CATEGORY_KEYS = ["category", "supercategory"];

/**
 * How a filter's categories combine: `any`, `all` or `none`.
 * @param {{get: (key: string) => string | null}} filter
 */
export function matchOf(filter = state) {
  return filter.get("match")?.trim().toLowerCase() ?? "any";
}

/**
 * Add a value to a filter, or remove it if it is there.
 * @param {string} key
 * @param {string} value
 */
export function toggleFilter(key, value) {
  state.filter({ [key]: toggled(filterValues(key), value), ...withoutValue(opposite(key), value) });
}

/**
 * Ask for the opposite of one value of a filter.
 * @param {string} key
 * @param {string} value
 */
export function negateFilter(key, value) {
  const other = opposite(key);
  const values = other.startsWith("search") ? [] : filterValues(other); // it takes only one
  state.filter({ ...withoutValue(key, value), [other]: [...new Set([...values, value])] });
}

/**
 * The change that removes one value from a filter, if it is there.
 * @param {string} key
 * @param {string} value
 */
export function withoutValue(key, value) {
  const values = filterValues(key);
  return values.includes(value) ? { [key]: toggled(values, value) } : {};
}

/**
 * As `toggleFilter`, for a filter that takes only one value.
 * @param {string} key
 * @param {string} value
 */
export function toggleSingleFilter(key, value) {
  state.filter({ [key]: state.get(key) === value ? null : value, [opposite(key)]: null });
}

export function asksOnlyFalsePositives() {
  const [asked, excluded] = [filterValues("outcome"), filterValues("outcome!")];
  if (!asked.length && !excluded.length) return state.pick(["truth", "truth!"]).size > 0;
  const all = ["true-positive", "missed", ...Object.keys(FALSE_KINDS)];
  const left = (asked.length ? asked : all).filter((each) => !excluded.includes(each));
  return left.every((each) => familyOf(each) === "false-positive");
}

/** Whether the grid's tiles are objects: not images, nor false positives. */
export function cropsObjects() {
  return gridMode() === "objects" && !asksOnlyFalsePositives();
}

/**
 * The number of tiles that the grid has for a selection, in its present mode.
 * @param {Selection} selection
 */
export function tileCount({ items, objects, false_positives: falsePositives = 0 }) {
  if (gridMode() === "images") return items;
  return cropsObjects() ? objects : falsePositives;
}

export function clearFilters() {
  state.filter(cleared(FILTER_KEYS));
}

const PLACE_KEYS = [...FILTER_KEYS, "mode", "tile", "at"];
const PLACE_ITEM = `anchorscope-place-${dataset.name}`;
const filterNow = () => String([...state.pick(FILTER_KEYS)].sort());

/**
 * Other pages drop the grid's scroll, and the filters that they cannot apply. `view` is what the
 * grid had, and `filter` is what those pages have left of it. Both outlast a reload.
 * @type {{view: string, filter: string} | null}
 */
let place = null;

/** The changes that put the grid back as it was left, unless the user has filtered since. */
export function placeInGrid() {
  if (currentPage() === "browse" || place?.filter !== filterNow()) return {};
  const view = new URLSearchParams(place.view);
  const kept = [...view.keys()].map((key) => [key, view.getAll(key)]);
  return { ...cleared(PLACE_KEYS), ...Object.fromEntries(kept) };
}

/** Start keeping what `placeInGrid` needs. */
export function watchPlaceInGrid() {
  let before = { page: currentPage(), filter: filterNow() };
  // This runs a moment after a change, when the new page has dropped its filters.
  const note = oneAtATime(async () => {
    const [page, filter] = [currentPage(), filterNow()];
    if (page === "browse") place = { view: String(state.pick(PLACE_KEYS)), filter };
    else if (page !== before.page)
      place = place?.filter === before.filter ? { ...place, filter } : null;
    before = { page, filter };
  });
  state.watch([...PLACE_KEYS, "page"], note);
  try {
    place = JSON.parse(sessionStorage.getItem(PLACE_ITEM) ?? "null");
    addEventListener("pagehide", () => sessionStorage.setItem(PLACE_ITEM, JSON.stringify(place)));
  } catch {
    // A notebook's frame may be denied the browser's storage.
  }
}
