// Arithmetic that JavaScript's `Math` lacks.

/**
 * The value, or the nearer limit if it lies outside them. `high` wins if the limits cross.
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/**
 * The largest value, and at least `least`. Unlike `Math.max(...values)`, it takes any number.
 * @param {Iterable<number>} values
 * @param {number} least
 */
export function largest(values, least) {
  let most = least;
  for (const value of values) most = Math.max(most, value);
  return most;
}
