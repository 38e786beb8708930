// Numbers as people read them.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const precise = new Intl.NumberFormat("en", { maximumFractionDigits: 2, useGrouping: false });

/** A number with its thousands marked, as in 12,345. */
export const count = whole.format;
/** A number with at most two decimals. */
export const decimal = precise.format;

/**
 * A count that stays short: 9,999, and then 10k or 1.2M.
 * @param {number} value
 */
export function compact(value) {
  return value < 10_000 ? whole.format(value) : short.format(value).replace("K", "k");
}

/**
 * A count with its noun, as in "1 image" or "2 images".
 * @param {number} value
 * @param {string} noun
 */
export function counted(value, noun) {
  return `${count(value)} ${value === 1 ? noun : `${noun.replace(/(?<=[^aeiou])y$/, "ie")}s`}`;
}

/**
 * A score, an alignment or a cost, which may be of any magnitude: 0.52, 0.0031 or 4.1e-7.
 * @param {number} value
 */
export function significant(value) {
  const magnitude = Math.abs(value);
  if (!value) return "0";
  if (magnitude < 0.001 || magnitude >= 10_000) return value.toExponential(1).replace("+", "");
  return magnitude < 0.1 ? value.toPrecision(2) : value.toFixed(magnitude < 100 ? 2 : 0);
}

/**
 * A share, with one decimal. Only none is 0%, and only all is 100%.
 * @param {number} part
 * @param {number} all
 */
export function percent(part, all) {
  if (part === 0 || part === all) return part ? "100%" : "0%";
  const text = ((100 * part) / all).toFixed(1);
  if (text === "0.0") return "<0.1%";
  return text === "100.0" ? ">99.9%" : `${text}%`;
}

/**
 * A filter's range in words.
 * @param {string} text A filter's range, such as 3..4, 9.. or 0.3..<0.35.
 */
export function range(text) {
  const [low, high] = text.split("..");
  if (high === undefined) return low;
  if (!low) return high.startsWith("<") ? `under ${high.slice(1)}` : `up to ${high}`;
  return high ? `${low}–${high.replace("<", "")}` : `${low}+`;
}

/**
 * A filter's range with its noun, as in "3–4 objects".
 * @param {string} text
 * @param {string} noun
 */
export function countedRange(text, noun) {
  return `${range(text)} ${noun}${text === "1" ? "" : "s"}`;
}

/**
 * A filter's range in words, with each of its ends written by `write`.
 * @param {string} text
 * @param {(end: number) => string} write
 */
export function convertedRange(text, write) {
  return range(text.replace(/-?\d+(\.\d+)?(e[-+]?\d+)?/gi, (end) => write(Number(end))));
}

/**
 * A size such as 32×45. A side of about a pixel keeps one decimal.
 * @param {number[]} sides The width and the height.
 */
export function size(...sides) {
  return sides.map((side) => Number(side.toFixed(Math.abs(side) < 1.5 ? 1 : 0))).join("×");
}

/**
 * An IoU with two decimals, or up to four where fewer would make it look like a threshold.
 * @param {number} value
 * @param {number[]} thresholds
 */
export function iou(value, thresholds = []) {
  const distinct = (/** @type {number} */ digits) =>
    thresholds.every((limit) => limit.toFixed(digits) !== value.toFixed(digits));
  return value.toFixed([2, 3, 4].find(distinct) ?? 2);
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
