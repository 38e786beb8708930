// The sizes that the grid's slider steps through, in CSS pixels of tile height.

import { dataset, gridMode, state } from "anchorscope/core/context.js";
import { clamp } from "anchorscope/core/numbers.js";

const NARROW_WINDOW = 700;

/** @returns {{sizes: number[], usual: number}} */
function sizeChoices() {
  if (dataset.packed_shape) {
    const [height] = dataset.packed_shape;
    return { sizes: [0.5, 1, 2, 3, 4, 6, 8].map((times) => times * height), usual: height };
  }
  if (gridMode() === "objects") return { sizes: [56, 72, 92, 116, 148, 188, 240, 320], usual: 116 };
  return {
    sizes: [72, 92, 116, 148, 180, 220, 280, 360, 480],
    usual: innerWidth < NARROW_WINDOW ? 116 : 180,
  };
}

/** The present size, with its place among `steps` choices. */
export function tileSize() {
  const { sizes, usual } = sizeChoices();
  const distances = sizes.map((size) => Math.abs(size - (state.number("tile") ?? usual)));
  const step = distances.indexOf(Math.min(...distances));
  return { size: sizes[step], step, steps: sizes.length };
}

/**
 * Choose a size by its place among the choices.
 * @param {number} step
 */
export function setTileStep(step) {
  const { sizes, usual } = sizeChoices();
  const size = sizes[clamp(step, 0, sizes.length - 1)];
  state.adjust({ tile: size === usual ? null : size });
}
