// A chart's marks are links to the objects or images that they count.

import { CATEGORY_KEYS, filterValues, matchOf } from "anchorscope/browse/filters.js";
import { currentPage, setup, state } from "anchorscope/core/context.js";
import { viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { AMONG_KEYS } from "anchorscope/core/query.js";
import { cleared, RECIPE_KEYS } from "anchorscope/core/state.js";

/** @import { Attributes, Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

export const CHARTED = ["anchors", "stats", "predictions"];
/** @type {Record<string, number[]>} COCO's sizes: from one area, and under another. */
const AREAS = {
  small: [-Infinity, 32 ** 2],
  medium: [32 ** 2, 96 ** 2],
  large: [96 ** 2, Infinity],
};
/** @type {{key: string | undefined, before: Changes, changes: Changes} | null} */
let followed = null;

/**
 * @param {Changes} filter Added to the present one.
 * @param {string} label What it counts, as its tip and for screen readers.
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function mark(filter, label, attributes, ...children) {
  const keyed = { "data-key": JSON.stringify(filter), ...attributes };
  return gridMark(
    { mode: "objects", ...keepingImages(filter), ...filter, ...narrowedSize(filter) },
    label,
    keyed,
    ...children,
  );
}

/**
 * The changes that hold a mark's filter to the images that are selected now. Under `match=all`, a
 * further condition would have to hold in each category, and a single category would let others in.
 * @param {Changes} filter
 * @returns {Changes}
 */
function keepingImages(filter) {
  const categories = CATEGORY_KEYS.flatMap(filterValues).length;
  const replaces = "category" in filter;
  const combines = matchOf() === "all" ? categories > 1 : matchOf() === "none" && replaces;
  const own = AMONG_KEYS.flatMap((key) => filterValues(key).map((value) => [key, value]));
  const lifted = Object.keys(filter)
    .filter((key) => setup.object_keys.includes(key) && !AMONG_KEYS.includes(key))
    .map((key) => `&${key}=*`);
  const among = [...state.all("among"), ...(combines ? [new URLSearchParams(own)] : [])];
  return {
    ...cleared(replaces ? ["supercategory"] : []),
    ...cleared(replaces || combines ? ["match"] : []),
    among: among.map((each) => each + lifted.join("")),
  };
}

/**
 * The part of a mark's size that the present filter's ranges of area allow.
 * @param {Changes} filter
 * @returns {Changes}
 */
function narrowedSize({ size }) {
  const ranges = filterValues("size");
  if (typeof size !== "string" || !ranges.length || ranges.includes(size)) return {};
  const [from, under] = AREAS[size];
  const parts = ranges.flatMap((range) => {
    const [low, high = low] = range.split("..");
    const start = Math.max(Number(low || -Infinity), from);
    const end = Number(high.replace("<", "") || Infinity);
    if (!(start < under && (high.startsWith("<") ? start < end : start <= end))) return [];
    return `${start}..${end < under ? high : `<${under}`}`.replace(/<?-?Infinity/g, "");
  });
  return { size: parts };
}

/**
 * As `mark`, but it changes no more of the filter and the grid's mode than it is told to.
 * @param {Changes} filter
 * @param {string} label
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function gridMark(filter, label, attributes, ...children) {
  const named = { "data-key": label, "data-mark": label };
  const changes = { page: null, at: null, tile: null, ...filter };
  const link = viewLink(changes, { ...named, ...attributes }, ...children);
  for (const part of [...link.children].slice(1)) part.before(" "); // so that words stay apart
  link.ariaLabel = spokenName(link, label);
  const remember = () => {
    const before = Object.fromEntries(Object.keys(changes).map((key) => [key, state.all(key)]));
    followed = { key: link.dataset.key, before, changes };
  };
  link.addEventListener("click", remember, { capture: true });
  return link;
}

/**
 * Speech control finds a link by the text that it shows, so its name must hold that text.
 * @param {HTMLElement} link
 * @param {string} label
 */
function spokenName(link, label) {
  const shown = link.textContent.trim();
  return label.includes(shown) ? label : `${shown}, ${label}`;
}

/** @param {HTMLElement} root The mark that was last followed, if it is there. */
export function followedMark(root) {
  return [...root.querySelectorAll("a")].find(
    (link) => followed && link.dataset.key === followed.key,
  );
}

/**
 * The changes that take back what the last mark set, but for what has been changed again since.
 * Looking at the objects of another size or recipe must not adopt it.
 * @returns {Changes}
 */
export function markUndone() {
  if (!followed) return {};
  const { before, changes } = followed;
  const stands = (/** @type {string} */ key) =>
    String(state.all(key)) === String(changes[key] ?? []);
  const recipeStands = RECIPE_KEYS.every((key) => !(key in changes) || stands(key));
  const kept = recipeStands ? [] : [...RECIPE_KEYS, "fit"];
  return Object.fromEntries(
    Object.entries(before).filter(([key]) => stands(key) && !kept.includes(key)),
  );
}

/**
 * A titled chart. It is one stop for the Tab key, and the arrows move between its marks.
 * @param {Child} title
 * @param {Child} aside
 * @param {Child[]} children
 */
export function chart(title, aside, ...children) {
  const name = h("h2", {}, title);
  const heading = h("div", { class: "heading" }, name, aside);
  const element = h(
    "section",
    { class: "chart", "aria-label": name.textContent },
    heading,
    ...children,
  );
  const marks = [...element.querySelectorAll("a")].filter((link) => "mark" in link.dataset);
  for (const each of marks.slice(1)) each.tabIndex = -1;
  element.addEventListener("keydown", (event) => {
    const from = marks.find((each) => each === event.target);
    if (!from || !event.key.startsWith("Arrow") || event.altKey) return;
    event.preventDefault();
    const step = event.key === "ArrowLeft" ? -1 : 1;
    const sideways = ["ArrowLeft", "ArrowRight"].includes(event.key);
    const to = sideways
      ? marks[marks.indexOf(from) + step]
      : nearest(from, marks, event.key === "ArrowUp" ? -1 : 1);
    if (!to) return;
    from.tabIndex = -1;
    to.tabIndex = 0;
    to.focus();
  });
  return element;
}

/**
 * @param {HTMLElement} from
 * @param {HTMLElement[]} marks
 * @param {number} down 1 for below, -1 for above.
 */
function nearest(from, marks, down) {
  const here = from.getBoundingClientRect();
  const placed = marks.map((each) => {
    const { top, bottom, left } = each.getBoundingClientRect();
    const gap = down > 0 ? top - here.bottom : here.top - bottom;
    return { each, gap, distance: 3 * gap + Math.abs(left - here.left) };
  });
  return placed.filter(({ gap }) => gap > -2).sort((a, b) => a.distance - b.distance)[0]?.each;
}

// Back on a page of charts, there is nothing left to take back.
state.watch(["page"], () => {
  if (followed && CHARTED.includes(currentPage())) followed.before = {};
});
