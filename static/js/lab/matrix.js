// A table of IoUs as a heatmap. One cell takes the Tab key, and the arrows move between cells.

import { heatColour } from "anchorscope/charts/heat.js";
import { h } from "anchorscope/core/dom.js";
import { iou } from "anchorscope/core/format.js";

/** @import { Child } from "anchorscope/core/dom.js" */

/**
 * @typedef {object} MatrixCell
 * @property {number | null} value
 * @property {string} title
 * @property {boolean} [marked] Given a corner mark.
 * @property {boolean} [chosen]
 * @property {() => void} choose
 */

/** @type {Record<string, [number, number]>} */
const STEPS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

/**
 * @param {HTMLElement[]} head The header's rows.
 * @param {{name: Child, chosen: boolean, cells: MatrixCell[]}[]} rows
 * @param {number[]} thresholds Values from the highest up are bold.
 * @param {(title: string) => void} describe Told what the pointer or the focus is on.
 */
export function matrixTable(head, rows, thresholds, describe) {
  /** @type {HTMLButtonElement[][]} */
  const buttons = rows.map(({ cells }, row) =>
    cells.map(({ value, title, marked, chosen, choose }, column) => {
      const { colour, isBright } = heatColour(value ?? 0);
      const classes = [!value && "blank", isBright && "bright", marked && "marked"];
      const passes = value !== null && value >= (thresholds.at(-1) ?? Infinity);
      const text = value
        ? iou(value, thresholds).replace(/^0/, "")
        : { null: "–", 0: "" }[String(value)];
      const attributes = {
        type: "button",
        class: [...classes, passes && "passes"].filter(Boolean).join(" "),
        "--heat": colour,
        "aria-label": title,
        "aria-pressed": Boolean(chosen),
        "data-key": `${row} ${column}`,
        tabindex: row || column ? -1 : 0,
        onclick: choose,
        onpointerenter: () => describe(title),
        onfocus: () => describe(title),
        /** @param {KeyboardEvent} event */
        onkeydown(event) {
          const [down, across] = STEPS[event.key] ?? [];
          if (down === undefined || across === undefined) return;
          event.preventDefault();
          buttons[row + down]?.[column + across]?.focus();
        },
      };
      return h("button", attributes, text);
    }),
  );
  const body = rows.map(({ name, chosen }, row) =>
    h(
      "tr",
      { class: chosen ? "chosen" : null },
      h("th", { scope: "row" }, name),
      buttons[row].map((each) => h("td", {}, each)),
    ),
  );
  return h(
    "table",
    { class: "matrix", onpointerleave: () => describe("") },
    h("thead", {}, head),
    h("tbody", {}, body),
  );
}
