// The recipe in the URL: `recipe` names a preset, and each `set` is one `table.field=value`.

/** @typedef {Record<string, Record<string, any>>} Tables A recipe, by TOML table and field. */
import { dataset, setup, state } from "anchorscope/core/context.js";
import { counted } from "anchorscope/core/format.js";
import { models } from "anchorscope/core/model.js";

/** These name a level, a shape or an anchor, and mean nothing under another recipe. */
const UNSCOPED = { level: null, shape: null, anchor: null };
/** For each table that comes in several kinds, the field that says which. */
const TAGS = { matching: "rule", shapes: "kind", augmentation: "kind" };
const QUOTED_OR_KEY = /("(?:[^"\\]|\\.)*")(:?)|(\w+)\s*=/g;
const MOST_TITLE_CHARACTERS = 36; // of changes that a title spells out
const FIELD_NAME = /\b[a-z]+\.[a-z_]\w*(\[\d+\]|\.[a-z_]\w*)*/g; // such as shapes.sizes[0][1]

/** @type {Map<string, string>} The label of each field that the editor has a control for. */
export const fieldLabels = new Map([
  ["levels.strides", "Stride"],
  ["shapes.sizes", "Sizes"],
  ["shapes.sizes_wh", "Width×height"],
  ["shapes.scales", "Scale of the input"],
  ["shapes.ratios", "Ratios"],
]);

/** The smallest input, in pixels, that leaves SSD's last level a cell. */
export const SSD_LEAST_SIDE = 268;

/**
 * Each preset's name and title.
 * @type {[string, string][]}
 */
export const PRESETS = Object.entries(setup.presets).map(([name, { about }]) => [
  name,
  about.title,
]);

/** The URL's preset, or the default if it names none that exists. */
export function presetName() {
  const name = state.get("recipe") ?? "";
  return Object.hasOwn(setup.presets, name) ? name : setup.default_preset;
}

/** The URL's recipe, with the dataset's default named, for a route that knows no dataset. */
export function namedRecipe() {
  const recipe = state.pick(["recipe", "set"]);
  if (!recipe.has("recipe")) recipe.set("recipe", setup.default_preset);
  return recipe;
}

/**
 * An error's message, in which the recipe's fields have the editor's labels instead of their names
 * in TOML. An entry of a list has the label of the list, unless it has its own.
 * @param {Error} error
 */
export function inEditorWords({ message }) {
  return message.replace(FIELD_NAME, (name) => {
    let key = name;
    while (!fieldLabels.has(key) && key.endsWith("]")) key = key.replace(/\[\d+\]$/, "");
    return fieldLabels.has(key) ? `“${fieldLabels.get(key)}”` : name;
  });
}

/**
 * Text in which a long decimal, such as that of 1/3, is rounded to four digits.
 * @param {string} text
 */
export function shortened(text) {
  return text.replace(/\d+\.\d{5,}/g, (number) => String(Number(Number(number).toPrecision(4))));
}

/**
 * The URL's `set`s by `table.field`. A value is TOML, which is JSON but for its tables, or text.
 * @param {string[]} set
 * @returns {Record<string, unknown>}
 */
function urlChanges(set = state.all("set")) {
  return Object.fromEntries(
    set.map((setting) => {
      const [key, ...rest] = setting.split("=");
      try {
        return [
          key,
          JSON.parse(
            rest
              .join("=")
              .replace(QUOTED_OR_KEY, (all, _, __, name) => (name ? `"${name}":` : all)),
          ),
        ];
      } catch {
        return [key, rest.join("=")];
      }
    }),
  );
}

/**
 * The preset's tables, with the defaults of another kind of table where the changes choose one.
 * @param {Record<string, unknown>} changes
 * @returns {Tables}
 */
function baseTables(changes) {
  const tables = structuredClone(setup.presets[presetName()]);
  for (const [table, tag] of Object.entries(TAGS)) {
    const kind = changes[`${table}.${tag}`] ?? tables[table][tag];
    if (kind === tables[table][tag]) continue;
    const assigner = setup.assigners.find(({ defaults }) => defaults[tag] === kind);
    const augmentation = setup.augmentations.find(({ name }) => name === kind);
    tables[table] = { ...(assigner ?? augmentation)?.defaults, [tag]: null };
  }
  return tables;
}

/** The recipe as it is typed, whether or not it makes sense. */
export function recipeTables() {
  const changes = urlChanges();
  const tables = baseTables(changes);
  for (const [key, value] of Object.entries(changes)) {
    const [table, field] = key.split(".");
    if (Object.hasOwn(tables, table)) tables[table][field] = value;
  }
  return tables;
}

/** How many queries take the place of the recipe's anchors, or 0. */
export function queryCount(tables = recipeTables()) {
  return Number(tables.matching.queries) || 0;
}

/**
 * The URL's changes that add the given ones to the recipe. What equals the preset is left out.
 * @param {Record<string, unknown>} added
 */
export function editedRecipe(added) {
  // The settings of one assigner, or one kind of augmentation, mean nothing under another.
  const replaced = ["matching.rule", "augmentation.kind"].filter((key) => key in added);
  const earlier = Object.entries(urlChanges()).filter(
    ([key]) => !replaced.some((tag) => key.split(".")[0] === tag.split(".")[0]),
  );
  const changes = { ...Object.fromEntries(earlier), ...added };
  const base = baseTables(changes);
  const set = Object.entries(changes).flatMap(([key, value]) => {
    const [table, field] = key.split(".");
    const text = JSON.stringify(value);
    if (text === JSON.stringify(base[table]?.[field])) return [];
    const isWord = /^"[a-z][a-z0-9-]*"$/.test(text); // which needs no quotes
    const toml = text.replace(QUOTED_OR_KEY, (all, name, colon) =>
      colon ? `${name.slice(1, -1)}=` : all,
    );
    return `${key}=${isWord ? value : toml}`;
  });
  const reshaped = Object.keys(added).some((key) => /^(levels|shapes|resize)\./.test(key));
  const renumbered = Object.keys(added).some((key) => /^(levels|shapes)\./.test(key));
  return { set, ...(reshaped ? UNSCOPED : {}), ...(renumbered ? { uses: null } : {}) };
}

/**
 * Go to a preset with some changes.
 * @param {string} name
 * @param {string[]} set
 */
export function chooseRecipe(name, set = []) {
  state.go(recipeChanges(name, set));
}

/**
 * The URL's changes that choose a preset with some changes.
 * @param {string} name
 * @param {string[]} set
 */
export function recipeChanges(name, set) {
  // Beside predictions even the default is named, to show that it was chosen as the model's.
  const goesUnsaid = name === setup.default_preset && !dataset.predictions && !dataset.has_model;
  return { ...UNSCOPED, uses: null, recipe: goesUnsaid ? null : name, set };
}

/**
 * The changes that bear on the assignment. Those of `about` only say where a recipe came from.
 * @param {string[]} set
 */
export function recipeEdits(set = state.all("set")) {
  return set.filter((setting) => !setting.startsWith("about."));
}

/**
 * A recipe's own title or its preset's, with its changes or their number.
 * @param {string} name
 * @param {string[]} set
 */
export function recipeTitle(name, set) {
  const stock = Object.hasOwn(setup.presets, name) ? setup.presets[name].about.title : name;
  const title = String(urlChanges(set)["about.title"] || stock);
  const edits = recipeEdits(set);
  if (!edits.length) return title;
  const few = shortened(edits.join(", "));
  return `${title} (${few.length <= MOST_TITLE_CHARACTERS ? few : counted(edits.length, "change")})`;
}

/** The title of the URL's recipe. */
export function currentRecipeTitle() {
  return recipeTitle(presetName(), state.all("set"));
}

/** The title of the recipe to compare with. */
export function otherRecipeTitle() {
  return recipeTitle(state.get("versus") ?? presetName(), state.all("versus_set"));
}

/** What a sentence calls the recipe to compare with: never the same as the URL's recipe. */
export function versusTitle() {
  if (models.versus && !state.get("versus")) return models.versus.name;
  return otherRecipeTitle() === currentRecipeTitle() ? "the other recipe" : otherRecipeTitle();
}
