// The sizes that the grid's slider steps through, in CSS pixels of tile height.

import { dataset, gridMode, state } from "anchorscope/core/context.js";
import { clamp } from "anchorscope/core/numbers.js";

const NARROW_WINDOW = 700;
const SHORT_NAME = 2; // letters, up to which a label and a prediction share a line
/** The side from which a small image has room for its label. */
export const LABELS_FROM = 48;
export const hasLongCaptions =
  dataset.classifier !== null && dataset.categories.some(({ name }) => name.length > SHORT_NAME);

/** @returns {{sizes: number[], usual: number}} */
function sizeChoices() {
  if (dataset.packed_shape) {
    const [height] = dataset.packed_shape;
    const sizes = [0.5, 1, 2, 3, 4, 6, 8].map((times) => times * height);
    const least = hasLongCaptions ? 84 : LABELS_FROM;
    return { sizes, usual: sizes.find((size) => size >= Math.max(least, height)) ?? 8 * height };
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
