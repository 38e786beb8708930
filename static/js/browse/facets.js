// The sidebar's other filters: name or ID, split, size, aspect, crowd and objects per image.

import { withCount } from "anchorscope/browse/choices.js";
import { filterValues, toggleFilter, toggleSingleFilter } from "anchorscope/browse/filters.js";
import { dataset, hasNoLabels, hasObjects, state } from "anchorscope/core/context.js";
import { segmented } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { rangeEnds } from "anchorscope/core/query.js";
import { onEditsChange } from "anchorscope/saved/store.js";

/** @import { Attributes, Child } from "anchorscope/core/dom.js" */
/** @import { Selection } from "anchorscope/core/decode.js" */
/** @typedef {[value: string, label: Child, tooltip?: string]} Choice */

const TYPING_PAUSE_MS = 250;

/** @type {(w: number, height: number) => Child} */
const outline = (w, height) =>
  h("span", { class: "outline", "--w": `${w}px`, "--h": `${height}px` });

/** @type {Choice[]} */
const SIZES = [
  ["small", "small", "Area under 32×32 px"],
  ["medium", "medium", "Area from 32×32 to 96×96 px"],
  ["large", "large", "Area of 96×96 px or more"],
];
/** @type {Choice[]} */
const ASPECTS = [
  ["very-wide", outline(18, 5), "Very wide: height is under a third of width"],
  ["wide", outline(15, 8), "Wide: height is 1/3 to 2/3 of width"],
  ["square", outline(11, 11), "Square: height is 2/3 to 3/2 of width"],
  ["tall", outline(7, 13), "Tall: height is 1.5 to 3 times width"],
  ["very-tall", outline(4, 14), "Very tall: height is over 3 times width"],
];
/** @type {Choice[]} */
const CROWDS = [
  ["false", "single", "Ordinary objects"],
  ["true", "crowd", "Regions marked iscrowd"],
];

/** The field that filters by file name, caption or ID. */
export function searchBox() {
  const named = `${dataset.has_captions ? "Caption, file" : "File"} name or ID`;
  const label = dataset.packed_shape ? "ID, such as 17" : named;
  const input = h("input", { type: "search", placeholder: label, "aria-label": "Search images" });
  whenTyped(input, () => ({ search: input.value.trim() || null }));
  state.watch(["search"], () => {
    if (input.value.trim() !== (state.get("search") ?? "")) input.value = state.get("search") ?? "";
  });
  shortcut("Browse", ["/"], "Search by file name or ID", () => input.select());
  return h("div", { class: "section" }, input);
}

/** The filters that this dataset has. `show` gives them a selection's counts. */
export function facets() {
  const splitFacet = () =>
    facet(
      "split",
      "Split",
      dataset.splits.map((name) => [name, name]),
    );
  const hasBoxes = hasObjects && !hasNoLabels;
  const parts = [
    splitFacet(),
    hasBoxes && facet("size", "Size", SIZES),
    hasBoxes && facet("aspect", "Aspect", ASPECTS),
    hasBoxes && facet("crowd", "Crowd", CROWDS, toggleSingleFilter),
  ].flatMap((part) => part || []);
  const element = h(
    "div",
    { class: "section facets" },
    parts.map((part) => part.element),
    hasBoxes && rangeFacet("objects", "Objects", "objects per image", {}, "per image"),
    hasNoLabels && rangeFacet("image_width", "Width", "image width, in pixels"),
    hasNoLabels && rangeFacet("image_height", "Height", "image height, in pixels"),
  );
  let splits = dataset.splits;
  const hide = () => {
    parts[0].element.hidden = splits.length < 2;
    element.hidden = !hasNoLabels && parts.every((part) => part.element.hidden);
  };
  hide();
  onEditsChange(() => {
    if (String(splits) === String(dataset.splits)) return;
    const [old] = parts.splice(0, 1, splitFacet());
    old.element.replaceWith(parts[0].element);
    splits = dataset.splits;
    hide();
  });
  /** @param {Selection} selection */
  const show = ({ counts }) => {
    for (const { key, value, tally } of parts.flatMap((part) => part.rows)) {
      tally.textContent = compact(counts[key]?.[value] ?? 0);
    }
  };
  return { element, show };
}

/**
 * @param {string} key
 * @param {string} title
 * @param {Choice[]} choices
 * @param {(key: string, value: string) => void} toggle
 */
function facet(key, title, choices, toggle = toggleFilter) {
  const rows = choices.map(([value, label, tooltip]) => {
    const spoken = typeof label !== "string" && h("span", { class: "unseen" }, value);
    const [name, tally] = withCount([label, spoken].flat());
    return { key, value, tally, option: /** @type {Choice} */ ([value, [name, tally], tooltip]) };
  });
  const options = rows.map((row) => row.option);
  const control = segmented(title, options, (value) => toggle(key, value));
  state.watch([key], () => control.press(...filterValues(key)));
  return { element: h("div", { class: "facet" }, h("h2", {}, title), control.element), rows };
}

/**
 * Two number fields that hold the ends of a filter's range.
 * @param {string} key
 * @param {string} title
 * @param {string} noun What it limits, for screen readers.
 * @param {Attributes} limits
 */
export function rangeFacet(key, title, noun, limits = {}, unit = "") {
  /** @type {(label: string, placeholder: unknown) => HTMLInputElement} */
  const end = (label, placeholder) =>
    h("input", { type: "number", min: 0, placeholder, "aria-label": label, ...limits });
  const low = end(`${unit ? "Fewest" : "Lowest"} ${noun}`, limits.min === null ? "any" : "0");
  const high = end(`${unit ? "Most" : "Highest"} ${noun}`, limits.max ?? "any");
  for (const input of [low, high]) {
    whenTyped(input, () => {
      const backwards = low.valueAsNumber > high.valueAsNumber;
      high.ariaInvalid = String(backwards);
      const range = low.value === high.value ? low.value : `${low.value}..${high.value}`;
      return { [key]: backwards ? state.get(key) : range || null };
    });
  }
  state.watch([key], () => {
    const [from, to] = endsOf(filterValues(key));
    // Setting a value that is the same would undo a "0." that is being typed.
    if (low.value !== from) low.value = from;
    if (high.value !== to) high.value = to;
  });
  const range = h("div", { class: "row range" }, low, "to", high, unit);
  return h("div", { class: "facet" }, h("h2", {}, title), range);
}

/**
 * The two ends of ranges that follow each other. With a gap between them, both are blank.
 * @param {string[]} ranges
 */
function endsOf(ranges) {
  const spans = ranges
    .map(rangeEnds)
    .sort(([a], [b]) => Number(a || -Infinity) - Number(b || -Infinity));
  const isOneSpan = spans.every(([low], k) => k === 0 || low === spans[k - 1][1]);
  return spans.length && isOneSpan ? [spans[0][0], spans[spans.length - 1][1]] : ["", ""];
}

/**
 * Filter as the user types. Back undoes all that was typed in one visit to the field.
 * @param {HTMLInputElement} input
 * @param {() => Record<string, string | null>} changes
 */
function whenTyped(input, changes) {
  let timer = 0;
  let lastLink = "";
  const apply = () => {
    if (state.link() === lastLink) state.adjust({ ...changes(), at: null });
    else state.filter(changes());
    lastLink = document.activeElement === input ? state.link() : "";
  };
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE_MS);
  });
  input.addEventListener("blur", () => {
    lastLink = "";
  });
}
