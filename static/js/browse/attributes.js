// The sidebar's filters for the dataset's own attributes: counts of values, or a histogram.

import { choice, foldedSection, withCount } from "anchorscope/browse/choices.js";
import { rangeFacet } from "anchorscope/browse/facets.js";
import { offerAttributes } from "anchorscope/browse/field-menu.js";
import { filterValues, toggleFilter } from "anchorscope/browse/filters.js";
import { dataset, source, state } from "anchorscope/core/context.js";
import { button, problem } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, counted, range } from "anchorscope/core/format.js";
import { largest } from "anchorscope/core/numbers.js";
import {
  ATTRIBUTES,
  fieldTitle,
  NO_VALUE,
  NOT,
  rangeEnds,
  splitCommas,
  valueTitle,
} from "anchorscope/core/query.js";

/** @import { AttributeFacet } from "anchorscope/api.js" */

const UNFOLDED = 3; // with more attributes than these, each starts folded
const LISTED = 8; // the others are found by name

/**
 * The section. In a large dataset, it reads all the records when it is first opened.
 * @param {Promise<unknown>} drawn It waits for the grid, with which it would compete.
 */
export function attributeFacets(drawn) {
  const status = h("div", { class: "hint" });
  const list = h("div", {});
  /** @type {ReturnType<typeof attribute>[] | undefined} */
  let parts;
  const element = foldedSection("Attributes", [status, list], {
    isUsed: () => state.pick([ATTRIBUTES]).size > 0,
    say: (...words) => parts || fill(status, ...words), // which would move the list
    async load(watcher) {
      if (!state.query.size) await drawn;
      const { facets, notices } = await source.work("attributes", state.query, watcher);
      if (!parts) {
        offerAttributes({ facets });
        const warnings = notices.map((notice) => problem("warning", notice));
        parts = facets.map((facet) => attribute(facet, facets.length <= UNFOLDED));
        fill(list, findable(parts), warnings);
      }
      for (const [k, part] of parts.entries()) part.show(facets[k]);
      facets.forEach(separateValues);
      fill(status, !parts.length && "There are none. To join a table, use --attributes FILE.");
    },
  });
  element.classList.add("attributes");
  element.open ||= dataset.has_attributes === true;
  return element;
}

/**
 * Rewrite `attr.NAME=a,b` as two values, once it is known that `a,b` is not one value.
 * @param {AttributeFacet} facet
 */
function separateValues({ name, values, unlisted }) {
  if (unlisted) return;
  for (const key of [name, name + NOT]) {
    const written = filterValues(key);
    const parts = splitCommas(written, (text) => values.includes(text.trim()));
    if (parts.length > written.length) state.adjust({ [key]: [...new Set(parts)] });
  }
}

/**
 * The first few attributes, those that are in use, and a box that finds the others.
 * @param {ReturnType<typeof attribute>[]} parts
 */
function findable(parts) {
  const elements = parts.map(({ element }) => element);
  if (parts.length <= LISTED + 2) return elements;
  const search = h("input", {
    type: "search",
    placeholder: `Find among ${count(parts.length)}…`,
    "aria-label": "Find an attribute",
  });
  let showsAll = false;
  const more = button("", () => update(!showsAll), { class: "button quiet small link" });
  const update = (all = showsAll) => {
    const text = search.value.trim().toLowerCase();
    showsAll = all;
    for (const [k, { element, title }] of parts.entries()) {
      const isListed = all || k < LISTED || element.open;
      element.hidden = text ? !title.toLowerCase().includes(text) : !isListed;
    }
    more.hidden = Boolean(text);
    more.textContent = all ? "Show fewer" : `Show all ${count(parts.length)}`;
  };
  search.addEventListener("input", () => update());
  state.watch([ATTRIBUTES], () => update());
  return [search, ...elements, more];
}

/**
 * One attribute, which folds. `show` gives it new counts.
 * @param {AttributeFacet} first
 * @param {boolean} open
 */
function attribute({ name, level, is_histogram: isHistogram }, open) {
  const title = fieldTitle(name);
  const group = { role: "group", "aria-label": `By ${title}` };
  const bars = h("div", { class: "histogram", ...group });
  const values = h("div", { class: "choices", ...(isHistogram ? {} : group) });
  const limits = { min: null, step: "any" };
  const typed = isHistogram ? rangeFacet(name, "Range", title, limits) : valueInput(name);
  const element = h(
    "details",
    { class: "attribute", open },
    h(
      "summary",
      { title: `${name}, counted in ${level}s` },
      h("span", { class: "name" }, title),
      h("span", { class: "counted-in" }, `${level}s`),
    ),
    isHistogram ? [bars, typed, values] : [values, typed],
  );
  state.watch([name, name + NOT], () => {
    element.open ||= state.pick([name, name + NOT]).size > 0;
  });

  /** @type {(value: string, number: number) => HTMLElement} */
  const row = (value, number) => {
    const isExcluded = filterValues(name + NOT).includes(value);
    const look = `choose ${value === NO_VALUE ? "none" : ""} ${isExcluded ? "excluded" : ""}`;
    const text = valueTitle(value);
    return choice(name, value, withCount(text, number), { title: text, class: look });
  };
  /** @type {(value: string, number: number, most: number) => HTMLElement} */
  const bar = (value, number, most) => {
    const label = `${range(value)}: ${counted(number, level)}`;
    return choice(name, value, null, {
      class: liesInFilter(name, value) ? "inside" : liesInFilter(name + NOT, value) && "excluded",
      title: label,
      "aria-label": label,
      "--share": number && Math.max(number / most, 0.04),
    });
  };

  /** @param {AttributeFacet} facet */
  function show({ values: texts, counts, missing, unlisted }) {
    const most = largest(counts, 1);
    const buttons = texts.map((value, k) => (isHistogram ? bar : row)(value, counts[k], most));
    fill(values, !isHistogram && buttons, missing > 0 && row(NO_VALUE, missing));
    if (isHistogram) {
      fill(bars, buttons);
      Object.assign(bars.dataset, { low: range(texts[0]), high: range(texts.at(-1) ?? "") });
    } else {
      typed.hidden = !unlisted && document.activeElement !== typed;
      typed.setAttribute("placeholder", `Type one of ${count(unlisted)} more…`);
    }
  }
  return { element, title, show };
}

/**
 * Whether a bar's whole range lies in one of the filter's.
 * @param {string} name
 * @param {string} bar
 */
function liesInFilter(name, bar) {
  const ends = (/** @type {string} */ text) => {
    const [low, high] = rangeEnds(text);
    return [Number(low || -Infinity), Number(high || Infinity)];
  };
  const [low, high] = ends(bar);
  return filterValues(name)
    .map(ends)
    .some(([from, to]) => from <= low && high <= to);
}

/**
 * The box for a value that is too rare to be listed.
 * @param {string} name
 */
function valueInput(name) {
  const input = h("input", { type: "text", "aria-label": `Another value of ${fieldTitle(name)}` });
  input.addEventListener("change", () => {
    const value = input.value.trim();
    input.value = "";
    if (value && !filterValues(name).includes(value)) toggleFilter(name, value);
  });
  return input;
}
