// What the sidebar's filters are made of: values with their counts, and sections that fold.

import { filterValues, toggleFilter } from "anchorscope/browse/filters.js";
import { currentPage, state } from "anchorscope/core/context.js";
import { button, errorProblem } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { compact } from "anchorscope/core/format.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { superseding } from "anchorscope/core/timing.js";
import { onEditsChange, onSavedChange } from "anchorscope/saved/store.js";

/** @import { Attributes, Child } from "anchorscope/core/dom.js" */
/** @import { Watcher } from "anchorscope/core/source.js" */

/**
 * A button that toggles one value of a filter.
 * @param {string} key
 * @param {string} value
 * @param {Child} content
 * @param {Attributes} attributes
 */
export function choice(key, value, content, attributes) {
  const pressed = { "data-key": value, "aria-pressed": filterValues(key).includes(value) };
  const look = { class: "choose", ...pressed, ...attributes };
  return button(content, () => toggleFilter(key, value), look);
}

/** @type {(name: Child, count?: number) => [name: HTMLElement, tally: HTMLElement]} */
export const withCount = (name, count) => [
  h("span", { class: "name" }, name),
  h("span", { class: "tally" }, count === undefined ? "–" : compact(count)),
];

/**
 * A button for each value of a filter. `show` gives them their counts.
 * @param {string} key
 * @param {string[]} values
 * @param {(value: string) => [label: Child, tooltip: string]} describe It may depend on the recipe.
 * @param {{hideEmpty?: boolean}} options Whether to hide a value until something has it.
 */
export function choices(key, values, describe, { hideEmpty = false } = {}) {
  const element = h("div", { class: "choices", role: "group", "aria-label": `By ${key}` });
  const rows = values.map((value) => {
    const [name, tally] = withCount("");
    const choose = choice(key, value, [name, tally], { hidden: hideEmpty });
    state.watch([key, ...RECIPE_KEYS], () => {
      const [label, tooltip] = describe(value);
      fill(name, label);
      choose.title = tooltip;
      choose.ariaPressed = String(filterValues(key).includes(value));
    });
    return { value, tally, choose: element.appendChild(choose) };
  });
  /** @param {Record<string, number>} counts */
  const show = (counts) => {
    for (const { value, tally, choose } of rows) {
      tally.textContent = compact(counts[value] ?? 0);
      choose.hidden = hideEmpty && !counts[value] && choose.ariaPressed !== "true";
    }
  };
  return { element, show };
}

/**
 * A section whose counts are slow, and so are asked for only while it is open and in view.
 * @param {string} title
 * @param {Child} body
 * @param {object} options
 * @param {string[]} [options.keys] Those of the URL that the counts depend on, beside the query's.
 * @param {() => boolean} options.isUsed Whether the filter uses it, which opens it.
 * @param {(watcher: Watcher) => Promise<void>} options.load Asks for the counts, and shows them.
 * @param {(...status: Child[]) => void} options.say Shows the progress, or an error.
 */
export function foldedSection(title, body, { keys = [], isUsed, load, say }) {
  const content = [h("summary", {}, title), h("div", { class: "section" }, body)];
  const element = h("details", { class: "anchor-facets" }, content);
  /** @type {Watcher["progress"]} */
  const progress = (step, done) => say(`${step}… `, done > 0 && `${Math.round(100 * done)}%`);
  const update = superseding(async (signal) => {
    if (!element.open || currentPage() !== "browse" || state.get("item") !== null) return;
    element.ariaBusy = "true";
    try {
      await load({ signal, progress });
      element.classList.remove("uncounted");
    } catch (error) {
      if (!signal.aborted) say(errorProblem(error));
      element.classList.add("uncounted");
    }
    element.ariaBusy = "false";
  });
  element.addEventListener("toggle", update);
  onEditsChange(update);
  onSavedChange(() => state.get("flag") !== null && update());
  state.watchQuery([...keys, "page", "item"], () => {
    element.open ||= isUsed();
    update();
  });
  return element;
}
