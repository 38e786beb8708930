// A table of IoUs as a heatmap. One cell takes the Tab key, and the arrows move between cells.

import { heatColour } from "anchorscope/charts/heat.js";
import { button } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { iou } from "anchorscope/core/format.js";
import { ARROW_KEYS, ARROW_STEPS } from "anchorscope/core/keys.js";

/** @import { Child } from "anchorscope/core/dom.js" */

/**
 * @typedef {object} MatrixCell
 * @property {number | null} value
 * @property {string} title
 * @property {boolean} [marked] Given a corner mark.
 * @property {boolean} [chosen]
 * @property {() => void} choose
 */

/**
 * A table with a coloured button for each IoU.
 * @param {HTMLElement[]} head The header's rows.
 * @param {{name: Child, chosen: boolean, cells: MatrixCell[]}[]} rows
 * @param {number[]} thresholds A value that reaches the highest of them is bold.
 * @param {(title: string) => void} describe Told what the pointer or the focus is on.
 */
export function matrixTable(head, rows, thresholds, describe) {
  /** @type {HTMLButtonElement[][]} */
  const buttons = rows.map(({ cells }, row) =>
    cells.map((cell, column) => {
      const element = cellButton(cell, thresholds, describe);
      element.dataset.key = `${row} ${column}`;
      element.tabIndex = row === 0 && column === 0 ? 0 : -1;
      element.addEventListener("keydown", (event) => {
        if (!ARROW_KEYS.includes(event.key)) return;
        event.preventDefault();
        const [across, down] = ARROW_STEPS[event.key];
        buttons[row + down]?.[column + across]?.focus();
      });
      return element;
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

/**
 * @param {MatrixCell} cell
 * @param {number[]} thresholds
 * @param {(title: string) => void} describe
 */
function cellButton(
  { value, title, marked = false, chosen = false, choose },
  thresholds,
  describe,
) {
  const { colour, isBright } = heatColour(value ?? 0);
  const element = button(value === null ? "–" : "", choose, {
    class: value ? null : "blank",
    "--heat": colour,
    "aria-label": title,
    "aria-pressed": chosen,
    onpointerenter: () => describe(title),
    onfocus: () => describe(title),
  });
  if (value) element.textContent = iou(value, thresholds).replace(/^0/, "");
  element.classList.toggle("bright", isBright);
  element.classList.toggle("marked", marked);
  element.classList.toggle("passes", value !== null && value >= (thresholds.at(-1) ?? Infinity));
  return element;
}
