// The colours of the map's groups, and its legend.

import { filterValues, toggleFilter } from "anchorscope/browse/filters.js";
import { dataset, setup, state } from "anchorscope/core/context.js";
import { button, swatch } from "anchorscope/core/controls.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { compact, count } from "anchorscope/core/format.js";
import { isKeyIn, NO_VALUE, valueTitle } from "anchorscope/core/query.js";
import { HEAT } from "anchorscope/draw/canvas.js";

/** @import { MapGroup } from "anchorscope/api.js" */

export const NO_COLOUR = "#8b919e";
const MOST_LISTED = 24;
const GOLDEN_ANGLE = 137.508;
const [COLDEST, HOTTEST] = [70, 225]; // the ends of the heat scale are lost on the background

const probe = h("canvas", { width: 1, height: 1 });
probe.getContext("2d", { willReadFrequently: true });

/**
 * Any colour of CSS as one opaque pixel.
 * @param {string} colour
 */
export function pixelOf(colour) {
  const ctx = context2d(probe);
  ctx.fillStyle = colour;
  ctx.fillRect(0, 0, 1, 1);
  return new Int32Array(ctx.getImageData(0, 0, 1, 1).data.buffer)[0];
}

/**
 * Whether the groups are numbers or ranges of them, as opposed to names.
 * @param {MapGroup[]} groups
 */
export function isScale(groups) {
  const labels = groups.map(({ label }) => label).filter((label) => label !== NO_VALUE);
  const names = new Set(dataset.categories.map(({ name }) => name));
  const areCategories = labels.every((label) => names.has(label));
  return !areCategories && labels.length > 2 && labels.every((each) => /^[-+\de.<]+$/.test(each));
}

/**
 * A colour for each group. Categories and outcomes keep theirs, and numbers get a scale.
 * @param {string} field
 * @param {MapGroup[]} groups
 */
export function coloursOf(field, groups) {
  const known = new Map([
    ...(field === "outcome" ? Object.entries(setup.outcome_colours) : []),
    .../** @type {[string, string][]} */ (dataset.categories.map((c) => [c.name, c.colour])),
  ]);
  const labels = groups.map(({ label }) => label).filter((label) => label !== NO_VALUE);
  const areKnown = field === "outcome" || labels.every((label) => known.has(label));
  const areNumbers = isScale(groups);
  return groups.map(({ label }, k) => {
    if (label === NO_VALUE) return NO_COLOUR;
    if (areKnown && known.has(label)) return String(known.get(label));
    if (!areNumbers) return `oklch(${[0.64, 0.76, 0.7][k % 3]} 0.15 ${255 + k * GOLDEN_ANGLE})`;
    const heat = COLDEST + ((HOTTEST - COLDEST) * k) / (labels.length - 1);
    return `rgb(${HEAT[Math.round(heat)].join(" ")})`;
  });
}

/**
 * The largest groups, each as a button that filters by it.
 * @param {string} field
 * @param {MapGroup[]} groups
 * @param {string[]} colours
 */
export function legendOf(field, groups, colours) {
  const all = groups.map((group, k) => ({ ...group, colour: colours[k] }));
  const present = all.filter((group) => group.count).sort((a, b) => b.count - a.count);
  const listed = all.length > MOST_LISTED ? present.slice(0, MOST_LISTED) : all;
  const entries = listed.map(({ label, count: tally, colour }) =>
    button(
      [
        swatch(colour),
        h("span", { class: "name" }, valueTitle(label)),
        h("span", { class: "tally" }, compact(tally)),
      ],
      () => toggleFilter(field, label),
      {
        class: "button quiet small",
        "data-key": `group ${label}`,
        "aria-pressed": filterValues(field).includes(label),
        disabled: !isKeyIn(field, state.queryKeys),
      },
    ),
  );
  const more = present.length - MOST_LISTED;
  return [...entries, more > 0 && h("span", { class: "hint" }, `and ${count(more)} more`)];
}
