// Reading a query's values as `app/dataset/query.py` does.

/** @import { DatasetView } from "anchorscope/api.js" */

const FREE_TEXT_KEYS = ["search", "flag", "among"];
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
  if (FREE_TEXT_KEYS.includes(key)) return written;
  return written.flatMap((value) =>
    names.has(value) ? value : value.split(",").map((part) => part.trim()),
  );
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
