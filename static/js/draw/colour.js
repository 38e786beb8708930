// Colours as numbers.

import { setup } from "anchorscope/core/context.js";

/** @param {string} colour As #rrggbb. */
export function rgbOf(colour) {
  return [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
}

/** @param {number[]} rgb Packed as one opaque pixel of an `ImageData`. */
export function asPixel(rgb) {
  return new Uint32Array(Uint8Array.of(...rgb, 255).buffer)[0];
}

const STOPS = setup.heat_stops.map(rgbOf);

/** The heat scale from 0 to 1 in 256 steps, each as red, green and blue. */
export const HEAT = Array.from({ length: 256 }, (_, step) => {
  const place = (step / 255) * (STOPS.length - 1);
  const [low, high] = [STOPS[Math.floor(place)], STOPS[Math.ceil(place)]];
  return low.map((value, k) => Math.round(value + (high[k] - value) * (place % 1)));
});
