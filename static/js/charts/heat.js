// Cells coloured by their counts, and the key to them.

import { setup } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";
import { HEAT } from "anchorscope/draw/canvas.js";

/** From this step of the scale up, black text has more contrast than white. Either has 4.5 to 1. */
const FIRST_BRIGHT_STEP = 142;

/** @param {number} heat From 0 to 1. */
export function heatColour(heat) {
  const step = Math.round(heat * 255);
  return { colour: `rgb(${HEAT[step].join(" ")})`, isBright: step >= FIRST_BRIGHT_STEP };
}

/** @param {number} heat From 0 to 1. */
export function heatLook(heat) {
  const { colour, isBright } = heatColour(heat);
  return { class: isBright ? "heat-cell bright" : "heat-cell", "--heat": colour };
}

/**
 * @param {string} title
 * @param {string[]} ends What the scale's two ends stand for.
 * @param {boolean} sparse Whether empty cells are left blank.
 */
export function heatKey(title, ends, sparse = true) {
  const ticks = ends.map((text, at) => h("span", { class: "tick", "--at": at }, text));
  const scale = h("span", { class: "scale", "--stops": setup.heat_stops.join(",") }, ticks);
  return h(
    "div",
    { class: "heat-key hint" },
    h("span", { class: "legend" }, h("span", {}, title), scale),
    sparse && h("span", { class: "row" }, h("span", { class: "key heat-cell" }), "none"),
  );
}
