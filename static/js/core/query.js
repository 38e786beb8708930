// Reading a query's values as `app/core/query.py` does.

import { range } from "anchorscope/core/format.js";

/** @import { DatasetView } from "anchorscope/api.js" */

/** After a key, this negates it: `size!=small`. */
export const NOT = "!";
/** The prefix of a dataset's own fields. In a list of keys, it stands for all of them. */
export const ATTRIBUTES = "attr.";
/** The value of an attribute that finds the rows without one. */
export const NO_VALUE = "(none)";
const FREE_TEXT_KEYS = [
  "search",
  "flag",
  "among",
  "and",
  "like",
  "like_object",
  "lasso",
  "object_lasso",
];
/** The keys that a value of `among` gives anew. */
export const AMONG_KEYS = [
  "category",
  "supercategory",
  "match",
  "split",
  "size",
  "aspect",
  "centre_x",
  "centre_y",
];

/**
 * Whether a key of the URL is one of some keys.
 * @param {string} key
 * @param {string[]} keys
 */
export function isKeyIn(key, keys) {
  return keys.includes(key) || (key.startsWith(ATTRIBUTES) && keys.includes(ATTRIBUTES));
}

/**
 * A key without its negation.
 * @param {string} key
 */
export function fieldOf(key) {
  return key.endsWith(NOT) ? key.slice(0, -1) : key;
}

/**
 * The key that asks for the opposite.
 * @param {string} key
 */
export function opposite(key) {
  return key.endsWith(NOT) ? fieldOf(key) : key + NOT;
}

/** @param {string} field */
export function fieldTitle(field) {
  if (field.startsWith(ATTRIBUTES)) return field.slice(ATTRIBUTES.length);
  return field === "objects" ? "objects per image" : field.replaceAll("_", " ");
}

/**
 * A value of an attribute or a group, in words.
 * @param {string} value
 */
export function valueTitle(value) {
  if (value === NO_VALUE) return "no value";
  return /^[-+\de.]*\.\.<?[-+\de.]*$/.test(value) && /\d/.test(value) ? range(value) : value;
}

/**
 * The names of a dataset's splits, categories and supercategories.
 * @param {DatasetView} dataset
 */
export function namesIn({ splits, categories }) {
  return new Set([...splits, ...categories.flatMap((each) => [each.name, each.supercategory])]);
}

/**
 * A filter's values, whether they are written as repeated keys or with commas between.
 * @param {string} key
 * @param {string[]} written
 * @param {Set<string>} names These stay whole even if they hold a comma.
 */
export function splitValues(key, written, names) {
  if (FREE_TEXT_KEYS.includes(fieldOf(key)) || key.startsWith(ATTRIBUTES)) return written;
  return splitCommas(written, (value) => names.has(value));
}

/**
 * @param {string[]} written
 * @param {(value: string) => boolean} staysWhole
 */
export function splitCommas(written, staysWhole) {
  return written.flatMap((value) =>
    staysWhole(value) ? value : value.split(",").map((part) => part.trim()),
  );
}

/**
 * The two ends of a range, as they are written. An open end is blank.
 * @param {string} text
 */
export function rangeEnds(text) {
  const [low, high = low] = text.split(/\.\.<?/);
  return [low, high];
}

/**
 * A value of `among`: its own filter, and the outer keys that it lifts by giving them as `*`.
 * @param {string} text
 */
export function readAmong(text) {
  const pairs = [...new URLSearchParams(text)];
  const lifted = pairs.flatMap(([key, value]) =>
    value === "*" && !AMONG_KEYS.includes(key) ? key : [],
  );
  return { own: new URLSearchParams(pairs.filter(([key]) => !lifted.includes(key))), lifted };
}

/** @param {string} value */
export function isTrue(value) {
  return /^(true|yes|1)$/i.test(value);
}
