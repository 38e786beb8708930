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
 * Only none is 0%, and only all is 100%.
 * @param {number} part
 * @param {number} all
 */
export function percent(part, all) {
  if (part === 0 || part === all) return part ? "100%" : "0%";
  const text = ((100 * part) / all).toFixed(1);
  return `${{ "0.0": "<0.1", "100.0": ">99.9" }[text] ?? text}%`;
}

/** @param {string} text A filter's range, such as 3..4, 9.. or 0.3..<0.35. */
export function range(text) {
  const [low, high] = text.split("..");
  if (high === undefined) return low;
  if (!low) return high.startsWith("<") ? `under ${high.slice(1)}` : `up to ${high}`;
  return high ? `${low}–${high.replace("<", "")}` : `${low}+`;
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

/**
 * Two decimals, or up to four where fewer would make it look like a threshold.
 * @param {number} value
 * @param {number[]} thresholds
 */
export function iou(value, thresholds = []) {
  const distinct = (/** @type {number} */ digits) =>
    thresholds.every((limit) => limit.toFixed(digits) !== value.toFixed(digits));
  return value.toFixed([2, 3, 4].find(distinct) ?? 2);
}
