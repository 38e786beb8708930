// Controls bound to the recipe. Each writes to the URL as it moves, and follows the URL. What is
// typed gets there only if the server accepts it, so a slip never changes another field.

import { source, state } from "anchorscope/core/context.js";
import { hint, problem, select, slider } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import {
  editedRecipe,
  fieldLabels,
  inEditorWords,
  presetName,
  recipeTables,
  shortened,
} from "anchorscope/recipe/state.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Tables } from "anchorscope/recipe/state.js" */
/** @typedef {Record<string, unknown>} Changes New values, by `table.field`. */
/** @typedef {{element: HTMLElement, show: (tables: Tables) => void}} Field */
/** @typedef {{min: number, max: number, step: number, least?: number}} Range `least` is the lowest that may be typed. */
/**
 * @template T
 * @typedef {object} Binding
 * @property {string[]} [keys] The fields that errors should call by the control's label.
 * @property {(tables: Tables) => any} read
 * @property {(value: T, start: Tables) => Changes} write `start` is the recipe that it changes.
 */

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
    keys: [key],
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
 * Why the server refuses the URL's recipe with these `set`s, or null.
 * @param {string[]} set
 */
function refusalOf(set) {
  const pairs = [["recipe", presetName()], ...set.map((each) => ["set", each])];
  return source.checkRecipe(new URLSearchParams(pairs)).then(() => null, inEditorWords);
}

/** Typed values are applied in turn, each to the recipe that the one before has left. */
let typing = Promise.resolve();

/**
 * Apply what is typed into a box, or say under its row why not. Returns how to show a value in it.
 * @param {HTMLInputElement} box
 * @param {(text: string) => Changes | string} changesFor It gives a message for unreadable text.
 */
function listenForTyping(box, changesFor) {
  /** @type {HTMLElement | null} */
  let said = null;
  /** @param {string | null} refusal */
  const say = (refusal) => {
    said?.remove();
    said = refusal
      ? h("div", { class: "refusal", role: "alert" }, problem("error", refusal))
      : null;
    if (said) box.parentElement?.after(said);
    said?.scrollIntoView({ block: "nearest" });
    box.ariaInvalid = String(said !== null);
  };
  /** @param {string} text */
  async function apply(text) {
    const changes = changesFor(text);
    if (typeof changes === "string") return say(changes);
    const refusal = await refusalOf(editedRecipe(changes).set);
    // A link's recipe may have several faults, which have to be mended one at a time.
    if (refusal && !(await refusalOf(state.all("set")))) return say(refusal);
    say(null);
    changeRecipe(changes);
  }
  box.addEventListener("change", () => {
    const text = box.value;
    box.ariaBusy = "true";
    typing = typing
      .then(() => apply(text))
      .catch(reportError)
      .finally(() => box.removeAttribute("aria-busy"));
  });
  let shown = "";
  return (/** @type {string} */ text) => {
    const isBeingTyped = document.activeElement === box && text === shown;
    if (isBeingTyped) return;
    box.value = shown = text;
    say(null);
  };
}

/**
 * A slider with a box to type in, which may go past the slider's ends. A drag is one step for
 * Back, and each of its values is applied to the recipe as it was when the drag began.
 * @param {string} label
 * @param {Range} range
 * @param {Binding<number>} binding
 * @returns {Field}
 */
export function numberField(label, { least = 0, ...range }, { keys = [], read, write }) {
  for (const key of keys) fieldLabels.set(key, label);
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
    "aria-label": `${label}, typed`,
  });
  const showTyped = listenForTyping(box, (text) => {
    if (!text) return `“${label}” must be a number.`;
    if (Number(text) < least) return `“${label}” must be at least ${least}.`;
    return write(Number(text), recipeTables());
  });
  return {
    element: labelled(label, track, box),
    show(tables) {
      const value = Number(Number(read(tables)).toPrecision(5));
      track.value = String(value);
      showTyped(String(value));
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
 * @param {Binding<string>} binding
 * @returns {Field}
 */
export function choiceField(label, options, { keys = [], read, write }) {
  for (const key of keys) fieldLabels.set(key, label);
  const menu = select(label, options, (value) => changeRecipe(write(value, recipeTables())));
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
 * @param {Binding<any[]>} binding
 * @returns {Field}
 */
export function listInput(label, { keys = [], read, write }, { pairs = false } = {}) {
  for (const key of keys) fieldLabels.set(key, label);
  const element = h("input", { type: "text", "aria-label": label, spellcheck: "false" });
  const showTyped = listenForTyping(element, (text) => {
    const start = recipeTables();
    // A number that is shown rounded, and left as it is, keeps all its digits.
    const exact = new Map([read(start)].flat(2).map((value) => [written(value), value]));
    const entries = text.replace(/\s*[x×]\s*/gi, "×").match(/[^\s,;()[\]]+/g) ?? [];
    const values = entries.map((entry) =>
      entry.split("×").map((part) => exact.get(part) ?? fraction(part)),
    );
    const valid = values.every(
      (own) => own.length === (pairs ? 2 : 1) && own.every(Number.isFinite),
    );
    if (valid) return write(pairs ? values : values.flat(), start);
    return `“${label}” must be ${pairs ? "sizes like 10×13" : "numbers"}, with commas between.`;
  });
  return {
    element,
    show(tables) {
      const entries = [read(tables)].flat().map((value) => [value].flat().map(written).join("×"));
      showTyped(entries.join(", "));
    },
  };
}

/** @param {number} value Rounded, or as a fraction such as 1/3 where that is exact. */
export function written(value) {
  const [text, under] = [shortened(String(value)), Math.round(1 / value)];
  return text !== String(value) && 1 / under === value ? `1/${under}` : text;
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
