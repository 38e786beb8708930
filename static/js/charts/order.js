// A chart's categories in the order that the URL asks for.

import { state } from "anchorscope/core/context.js";
import { select } from "anchorscope/core/controls.js";

/**
 * @template T
 * @param {string} key Of the URL.
 * @param {Record<string, [title: string, (a: T, b: T) => number]>} orders The first is the default.
 * @param {T[]} rows
 * @returns {[T[], HTMLElement]} The rows, and the menu that chooses their order.
 */
export function inChosenOrder(key, orders, rows) {
  const names = Object.keys(orders);
  const chosen = names.find((name) => name === state.get(key)) ?? names[0];
  const menu = select(
    "Order of the categories",
    names.map((name) => [name, orders[name][0]]),
    (name) => state.adjust({ [key]: name === names[0] ? null : name }),
  );
  Object.assign(menu, { value: chosen, className: "small" }).dataset.key = key;
  return [rows.toSorted(orders[chosen][1]), menu];
}
