// The dialog that chooses a category, or a split: type to search, or to make a new one.

import { dataset } from "anchorscope/core/context.js";
import { icon, swatch } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { fill, h, scrollWithin } from "anchorscope/core/dom.js";
import { compact } from "anchorscope/core/format.js";

/** @typedef {{name: string, colour?: string, count?: number, isNew?: boolean}} Option */

const MOST_LISTED = 100;
/** @type {string[]} The latest last. */
const recent = [];

/** @param {string} text */
export const searchable = (text) => text.toLowerCase().replaceAll("_", " ");

/**
 * Ask for a category. Those that were chosen lately come first, and then the commonest.
 * @param {string} title
 * @param {{except?: string, newAs?: string}} [options] One to leave out, and the words before a new name.
 * @returns {Promise<string | null>} Its name, which may be new; or null if the user gives up.
 */
export async function pickCategory(title, { except, newAs = "New category" } = {}) {
  const options = dataset.categories.toSorted(
    (a, b) => recent.lastIndexOf(b.name) - recent.lastIndexOf(a.name) || b.count - a.count,
  );
  const name = await pick(title, "Category", options, newAs, except);
  if (name !== null) recent.push(name);
  return name;
}

/**
 * Ask for a split, which may be new.
 * @param {string} title
 * @param {string} [except]
 */
export function pickSplit(title, except) {
  const options = dataset.splits.map((name) => ({ name }));
  return pick(title, "Split", options, "New split", except);
}

/**
 * @param {string} title
 * @param {string} label
 * @param {Option[]} options
 * @param {string} newAs
 * @param {string} [except]
 * @returns {Promise<string | null>}
 */
function pick(title, label, options, newAs, except) {
  const list = h("ul", { id: "picked", role: "listbox", "aria-label": label, tabindex: -1 });
  const field = h("input", {
    type: "text",
    role: "combobox",
    placeholder: "Search, or type a new name",
    maxlength: 200,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    "aria-label": label,
    "aria-controls": list.id,
    "aria-expanded": true,
  });
  /** @type {Option[]} */
  let listed = [];
  let active = 0;

  /** @param {number} place */
  function activate(place) {
    active = (place + listed.length) % listed.length;
    for (const [k, row] of [...list.children].entries()) row.ariaSelected = String(k === active);
    if (!listed.length) return field.removeAttribute("aria-activedescendant");
    field.setAttribute("aria-activedescendant", list.children[active].id);
    scrollWithin(list, list.children[active]);
  }
  function search() {
    listed = matching(options, field.value.trim()).filter(({ name }) => name !== except);
    const rows = listed.map(({ name, colour, count, isNew }, k) =>
      h(
        "li",
        { id: `picked-${k}`, role: "option", class: "choose", onclick: () => box.close(name) },
        isNew ? icon("plus") : colour && swatch(colour),
        h("span", { class: "name" }, isNew ? `${newAs} “${name}”` : name),
        count !== undefined && h("span", { class: "tally" }, compact(count)),
      ),
    );
    fill(list, rows);
    activate(0);
  }
  field.addEventListener("input", search);
  field.addEventListener("keydown", (event) => {
    if (event.isComposing || !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
    event.preventDefault();
    if (event.key !== "Enter") activate(active + (event.key === "ArrowDown" ? 1 : -1));
    else if (listed[active]) box.close(listed[active].name);
  });

  const box = showDialog(title, field, list);
  box.classList.add("small", "picker");
  search();
  field.focus();
  return new Promise((resolve) => {
    box.addEventListener("close", () => resolve(box.returnValue || null));
  });
}

/**
 * The options that hold a text, the closest first, and then the text itself if it is a new name.
 * @param {Option[]} options
 * @param {string} text
 */
function matching(options, text) {
  const wanted = searchable(text);
  /** @param {Option} option */
  const closeness = ({ name }) =>
    [name === text, searchable(name) === wanted, searchable(name).startsWith(wanted)].filter(
      Boolean,
    ).length;
  const found = options
    .filter(({ name }) => searchable(name).includes(wanted))
    .sort((a, b) => closeness(b) - closeness(a))
    .slice(0, MOST_LISTED);
  return text && found[0]?.name !== text ? [...found, { name: text, isNew: true }] : found;
}
