// Numbers as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const precise = new Intl.NumberFormat("en", { maximumFractionDigits: 2, useGrouping: false });

export const count = whole.format;
export const decimal = precise.format;

/** @param {number} value */
export function compact(value) {
  return value < 10_000 ? whole.format(value) : short.format(value).replace("K", "k");
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * @param {number} width
 * @param {number} height
 */
export function size(width, height) {
  return [width, height]
    .map((side) => Number(side.toFixed(Math.abs(side) < 1.5 ? 1 : 0)))
    .join("×");
}

/** @param {number} value Rounded down, so that an IoU just short of a threshold never shows as it. */
export function iou(value) {
  return (Math.floor(value * 100 + 1e-5) / 100).toFixed(2);
}
