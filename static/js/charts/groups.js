// The chart of a report that has a row for each value of the field which the user chooses.

import { chart } from "anchorscope/charts/marks.js";
import { abridged } from "anchorscope/charts/parts.js";
import { state } from "anchorscope/core/context.js";
import { hint } from "anchorscope/core/controls.js";
import { counted } from "anchorscope/core/format.js";
import { fieldTitle, valueTitle } from "anchorscope/core/query.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

/**
 * Give the server the field that the URL groups by. The URL's own `by` is the viewer's.
 * @param {URLSearchParams} view
 */
export function withGrouping(view) {
  view.delete("group");
  if (state.get("group")) view.set("by", state.get("group") ?? "");
  return view;
}

/**
 * The changes that narrow the present filter to one group.
 * @param {string} field
 * @param {string} value
 * @returns {Changes}
 */
function narrowedTo(field, value) {
  const present = state.all(field);
  if (!present.length || present.includes(value)) return { [field]: value };
  // The group may reach beyond the present range, so both must hold.
  return { and: [...state.all("and"), String(new URLSearchParams({ [field]: value }))] };
}

/**
 * @template T
 * @param {{field: string, groups: Record<string, T>, labels: string[], unlisted: number} | null} by
 * @param {HTMLElement} menu
 * @param {(rows: {name: string, filter: Changes, result: T}[]) => Child} draw
 * @param {() => void} redraw
 * @param {string} [title]
 */
export function groupChart(by, menu, draw, redraw, title) {
  if (!by) return chart("By a field", menu);
  const rows = by.labels.map((value) => ({
    name: valueTitle(value),
    filter: narrowedTo(by.field, value),
    result: by.groups[value],
  }));
  const [shown, more] = abridged("groups", rows, redraw, 14);
  return chart(
    title ?? `By ${fieldTitle(by.field)}`,
    menu,
    rows.length ? draw(shown) : hint("Nothing in this selection has a value for this field."),
    more,
    by.unlisted > 0 && hint(`This leaves out ${counted(by.unlisted, "smaller group")}.`),
  );
}
