// Menus of fields, to sort, caption or group by. Each ends with the dataset's own attributes.

import { dataset, hasObjects, source, state } from "anchorscope/core/context.js";
import { select } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { capitalised } from "anchorscope/core/format.js";
import { ATTRIBUTES, fieldTitle, isKeyIn } from "anchorscope/core/query.js";

/** @import { AttributeFacet } from "anchorscope/api.js" */

const OF_OBJECTS = ["size", "aspect", "objects"];

/** @type {AttributeFacet[] | null} Null until the server has listed them. */
let attributes = null;
/** @type {(() => void)[]} */
const updates = [];

/**
 * Put the attributes into every menu.
 * @param {{facets: AttributeFacet[]}} view
 */
export function offerAttributes({ facets }) {
  if (attributes) return;
  attributes = facets;
  for (const update of updates) update();
}

/** The attributes that are known to describe objects, not images. */
export function objectAttributes() {
  return (attributes ?? []).flatMap(({ name, level }) => (level === "object" ? name : []));
}

/**
 * A menu that shows the field which a key of the URL names.
 * @param {string} label
 * @param {string} key
 * @param {[string, string][]} options Value and text. The first holds while the URL has none.
 * @param {(field: string) => void} choose
 * @param {string} prefix Goes before each attribute's name.
 */
export function fieldMenu(label, key, options, choose, prefix = "") {
  const menu = select(label, options, choose);
  const unlisted = h("option");
  const own = menu.appendChild(h("optgroup", { label: "Attributes" }));
  const update = () => {
    const chosen = state.get(key)?.replace(/^-/, "") ?? options[0][0];
    const isAttribute = isKeyIn(chosen, [ATTRIBUTES]);
    const isListed = isAttribute || options.some(([value]) => value === chosen);
    Object.assign(unlisted, { value: chosen, text: prefix + capitalised(fieldTitle(chosen)) });
    if (isListed) unlisted.remove();
    else own.before(unlisted);
    const names = new Set([
      ...(attributes ?? []).map(({ name }) => name),
      ...(isAttribute ? [chosen] : []),
    ]);
    fill(
      own,
      [...names].map((value) => h("option", { value }, prefix + fieldTitle(value))),
    );
    own.hidden = !names.size;
    menu.value = chosen;
  };
  updates.push(update);
  state.watch([key], update);
  return menu;
}

/**
 * The menu of a report that has a row for each value of a field.
 * @param {[string, string][]} more Further fields, with their titles.
 */
export function groupMenu(more = []) {
  if (dataset.has_attributes && !attributes) {
    const watcher = { signal: new AbortController().signal, progress: () => {} };
    // If this fails, the other fields are still there, and the report shows the server's error.
    source.work("attributes", new URLSearchParams(), watcher).then(offerAttributes, () => {});
  }
  /** @type {[string, string][]} */
  const options = [
    ["", "Choose a field"],
    ["size", "Object size"],
    ["aspect", "Object aspect"],
    ...more,
    ["objects", "Objects per image"],
    ["image_width", "Image width"],
    ["supercategory", "Supercategory"],
    ["split", "Split"],
  ];
  const own = options.filter(([field]) => hasObjects || !OF_OBJECTS.includes(field));
  const menu = fieldMenu("By", "group", own, (field) => state.go({ group: field || null }));
  menu.dataset.key = "group";
  menu.classList.add("group-menu");
  return menu;
}
