// Bitmaps: making them pixel by pixel, and drawing them.

import { dataset } from "anchorscope/core/context.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { HEAT } from "anchorscope/draw/colour.js";

/**
 * A colour as one opaque pixel for `rasterCanvas`.
 * @param {number[]} rgb
 */
export function asPixel(rgb) {
  return new Uint32Array(Uint8Array.of(...rgb, 255).buffer)[0];
}

const HEAT_PIXELS = Uint32Array.from(HEAT, asPixel);

/**
 * The heat scale's pixel for a value from 0 to 1.
 * @param {number} heat
 */
export function heatPixel(heat) {
  return HEAT_PIXELS[Math.min(Math.round(heat * 255), 255)];
}

/**
 * A canvas of the pixels that `paint` sets, row by row. The others are transparent.
 * @param {number} width
 * @param {number} height
 * @param {(pixels: Uint32Array) => void} paint
 */
export function rasterCanvas(width, height, paint) {
  const image = new ImageData(width, height);
  paint(new Uint32Array(image.data.buffer));
  const canvas = h("canvas", { width, height });
  context2d(canvas).putImageData(image, 0, 0);
  return canvas;
}

/**
 * Whether to smooth an image at a magnification. CIFAR and MNIST always show their pixels.
 * @param {number} magnification
 */
export function smoothsAt(magnification) {
  return magnification < (dataset.packed_shape ? 1 : 3);
}
