// Painting on canvases: colours, bitmaps and outlines.

import { dataset, setup } from "anchorscope/core/context.js";
import { context2d, h } from "anchorscope/core/dom.js";

/** For text on a category's colour, and for the outlines that set light marks off. */
export const DARK = "#0c0e12";

/** @param {string} colour As #rrggbb. */
export function rgbOf(colour) {
  return [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
}

const STOPS = setup.heat_stops.map(rgbOf);

/** The heat scale from 0 to 1 in 256 steps, each as red, green and blue. */
export const HEAT = Array.from({ length: 256 }, (_, step) => {
  const place = (step / 255) * (STOPS.length - 1);
  const low = STOPS[Math.floor(place)];
  const high = STOPS[Math.ceil(place)];
  return low.map((value, k) => Math.round(value + (high[k] - value) * (place % 1)));
});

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
 * The nearest edge between the screen's own pixels.
 * @param {number} place CSS pixels.
 */
export function onDevicePixel(place) {
  return Math.round(place * devicePixelRatio) / devicePixelRatio;
}

/**
 * Whether to smooth an image at a magnification. CIFAR and MNIST always show their pixels.
 * @param {number} magnification
 */
export function smoothsAt(magnification) {
  return magnification < (dataset.packed_shape ? 1 : 3);
}

/**
 * Stroke a path. The colour and the width stay set on the context.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Path2D} path
 * @param {string} colour
 * @param {number} width
 */
export function strokeWith(ctx, path, colour, width) {
  ctx.strokeStyle = colour;
  ctx.lineWidth = width;
  ctx.stroke(path);
}
