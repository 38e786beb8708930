// The label of a tile that is a whole image, and what a classifier takes it for: "4 → 9, 0.98".

import { hasLongCaptions, LABELS_FROM, tileSize } from "anchorscope/browse/tile-size.js";
import { className } from "anchorscope/classifiers/words.js";
import { dataset, state } from "anchorscope/core/context.js";

/** @import { Tile } from "anchorscope/api.js" */

export const TAG_HEIGHT = 14; // CSS pixels

/** The lines below each of CIFAR's or MNIST's images, which are too small to be written on. */
export function linesBelow() {
  const isShown = state.layers.has("labels") && tileSize().size >= LABELS_FROM;
  if (!dataset.packed_shape || !isShown) return 0;
  return hasLongCaptions ? 2 : 1;
}

/**
 * The words of a tile that has a prediction. If they do not fit one line, they are cut in two.
 * @param {Tile} tile
 * @param {(text: string) => boolean} fits
 */
export function predictionLines({ category: label, predicted_class: own }, fits) {
  if (!own) return [];
  const sure = own.probability === null ? "" : `, ${own.probability.toFixed(2)}`;
  const predicted = className(own.category);
  const parts =
    label === own.category && label !== null
      ? [predicted, `✓${sure.slice(1)}`]
      : [label === null ? "no label" : className(label), `→ ${predicted}${sure}`];
  const isOneLine = dataset.packed_shape ? linesBelow() < 2 : fits(parts.join(" "));
  return isOneLine ? [parts.join(" ").replace("no label", "?")] : parts;
}
