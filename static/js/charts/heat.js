// Cells coloured by their counts, and the key to them.

import { setup } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";
import { HEAT } from "anchorscope/draw/colour.js";

/** @param {number} heat From 0 to 1. */
export function heatLook(heat) {
  return {
    class: heat > 0.55 ? "heat-cell bright" : "heat-cell",
    "--heat": `rgb(${HEAT[Math.round(heat * 255)].join(" ")})`,
  };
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
