// Controls bound to the recipe. Each writes to the URL as it moves, and follows the URL.

import { state } from "anchorscope/core/context.js";
import { hint, select, slider } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { editedRecipe, recipeTables } from "anchorscope/recipe/state.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Tables } from "anchorscope/recipe/state.js" */
/** @typedef {Record<string, unknown>} Changes New values, by `table.field`. */
/** @typedef {{element: HTMLElement, show: (tables: Tables) => void}} Field */
/** @typedef {{min: number, max: number, step: number, least?: number}} Range `least` is the lowest that may be typed. */

/**
 * Edit the URL's recipe, as one step for Back.
 * @param {Changes} changes
 */
export function changeRecipe(changes) {
  state.go(editedRecipe(changes));
}

/**
 * The binding that reads and writes one `table.field`.
 * @param {string} key
 */
export function fieldOf(key) {
  const [table, field] = key.split(".");
  return {
    read: (/** @type {Tables} */ tables) => tables[table][field],
    write: (/** @type {unknown} */ value) => ({ [key]: value }),
  };
}

/**
 * @param {string} label
 * @param {Child[]} controls
 */
function labelled(label, ...controls) {
  return h("div", { class: "field" }, h("span", {}, label), ...controls);
}

/**
 * A slider with a box to type in, which may go past the slider's ends. A drag is one step for
 * Back, and each of its values is applied to the recipe as it was when the drag began.
 * @param {string} label
 * @param {Range} range
 * @param {{read: (tables: Tables) => number, write: (value: number, start: Tables) => Changes}} binding
 * @returns {Field}
 */
export function numberField(label, { least = 0, ...range }, { read, write }) {
  /** @type {Tables | null} */
  let start = null;
  const track = slider(label, range, (value) => {
    if (start) return state.adjust(editedRecipe(write(value, start)));
    start = recipeTables();
    changeRecipe(write(value, start));
  });
  for (const type of ["change", "blur"]) {
    track.addEventListener(type, () => {
      start = null;
    });
  }
  const box = h("input", {
    type: "number",
    min: least,
    step: "any",
    required: true,
    "aria-label": `${label}, typed`,
  });
  box.addEventListener(
    "change",
    () => box.reportValidity() && changeRecipe(write(box.valueAsNumber, recipeTables())),
  );
  return {
    element: labelled(label, track, box),
    show(tables) {
      const value = Number(Number(read(tables)).toPrecision(5));
      track.value = box.value = String(value);
    },
  };
}

/**
 * A line that explains the fields above it.
 * @param {string} text
 * @returns {Field}
 */
export function noteField(text) {
  return { element: hint(text), show() {} };
}

/**
 * A labelled menu. It shows “Other” while the recipe has none of its values.
 * @param {string} label
 * @param {[string, string][]} options
 * @param {{read: (tables: Tables) => unknown, write: (value: string) => Changes}} binding
 * @returns {Field}
 */
export function choiceField(label, options, { read, write }) {
  const menu = select(label, options, (value) => changeRecipe(write(value)));
  menu.append(h("option", { value: "", hidden: true, disabled: true }, "Other"));
  return {
    element: labelled(label, menu),
    show(tables) {
      menu.value = String(read(tables));
      if (menu.selectedIndex < 0) menu.value = "";
    },
  };
}

/**
 * Numbers with commas between, or with `pairs`, sizes such as 10×13.
 * @param {string} label
 * @param {{read: (tables: Tables) => unknown, write: (values: any[]) => Changes}} binding
 * @returns {Field}
 */
export function listInput(label, { read, write }, { pairs = false } = {}) {
  const element = h("input", { type: "text", "aria-label": label, spellcheck: "false" });
  element.addEventListener("change", () => {
    const entries = element.value.replace(/\s*[x×]\s*/gi, "×").match(/[^\s,;()[\]]+/g) ?? [];
    const values = entries.map((entry) => entry.split("×").map(fraction));
    const valid = values.every(
      (own) => own.length === (pairs ? 2 : 1) && own.every(Number.isFinite),
    );
    element.setCustomValidity(
      valid ? "" : `Write ${pairs ? "sizes like 10×13" : "numbers"}, with commas between.`,
    );
    element.ariaInvalid = String(!valid);
    if (element.reportValidity()) changeRecipe(write(pairs ? values : values.flat()));
  });
  return {
    element,
    show(tables) {
      const text = (/** @type {unknown} */ value) =>
        [value]
          .flat()
          .map((part) => Number(Number(part).toPrecision(4)))
          .join("×");
      element.value = [read(tables)].flat().map(text).join(", ");
      element.setCustomValidity("");
      element.ariaInvalid = "false";
    },
  };
}

/** @param {string} text A number, or one over another, as in 1/3. */
function fraction(text) {
  const [over, under = "1", ...rest] = text.split("/");
  return rest.length ? Number.NaN : Number(over) / Number(under);
}

/**
 * @param {string} label
 * @param {Field} input
 * @returns {Field}
 */
export function withLabel(label, { element, show }) {
  return { element: labelled(label, element), show };
}
