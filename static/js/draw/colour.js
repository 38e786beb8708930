// The colours that are painted on canvases.

import { setup } from "anchorscope/core/context.js";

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
