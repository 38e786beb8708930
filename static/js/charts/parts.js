// The parts of a page that reports on a whole selection.

import { state } from "anchorscope/core/context.js";
import { button, select, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count } from "anchorscope/core/format.js";

/** @import { Child } from "anchorscope/core/dom.js" */

export function progressBar() {
  const [bar, text] = [h("progress", { "aria-label": "Progress" }), h("span", {}, "Starting…")];
  return {
    element: h("div", { class: "progress" }, h("p", { role: "status" }, bar, text)),
    /**
     * @param {string} step
     * @param {number} done
     */
    show(step, done) {
      const said = `${step[0].toUpperCase()}${step.slice(1)}…`;
      if (text.textContent !== said) text.textContent = said;
      if (done > 0) bar.value = done;
      else bar.removeAttribute("value");
    },
  };
}

/**
 * The sentence that a report leads with.
 * @param {Child} answer
 * @param {Child[]} more
 */
export function headline(answer, ...more) {
  return h("div", { class: "headline" }, h("h1", {}, answer), h("p", {}, ...more));
}

/**
 * The sentence that ends a headline, with a link to what to do next. A saved report leaves it out.
 * @param {Parameters<typeof viewLink>[0]} changes
 * @param {string} text
 * @param {string} [before] The words that come before the link.
 */
export function nextStep(changes, text, before) {
  return h("span", { class: "next-step" }, " ", before, viewLink(changes, {}, text), ".");
}

/**
 * A headline of the server's sentences, of which the first is the answer.
 * @param {string} text
 * @param {Record<string, (phrase: string) => Child>} links What takes the place of some phrases.
 * @param {Child[]} more
 */
export function linkedHeadline(text, links, ...more) {
  const phrases = new RegExp(`(${Object.keys(links).join("|")})`);
  /** @param {string} sentences */
  const linked = (sentences) =>
    sentences.split(phrases).flatMap((part, k) => (k % 2 ? links[part](part) : part));
  const [answer, ...rest] = text.split(/(?<=\.) /);
  return headline(linked(answer.replace(/\.$/, "")), linked(rest.join(" ")), ...more);
}

/**
 * A figure, and its interval unless that rounds to nothing.
 * @param {{value: number, margin: number | null}} estimate
 */
export function withMargin({ value, margin }) {
  const interval = margin !== null && margin >= 0.005 && `±${margin.toFixed(2)}`;
  return [value.toFixed(2), h("span", { class: "margin" }, interval)];
}

/** @type {Set<string>} The lists that the user has opened in full. */
const opened = new Set();

/**
 * The first few of many rows, and a button for the rest.
 * @template T
 * @param {string} name
 * @param {T[]} rows
 * @param {() => void} redraw
 * @returns {[T[], Child]}
 */
export function abridged(name, rows, redraw, few = 12) {
  if (rows.length <= few + 2) return [rows, null];
  const toggle = () => {
    if (!opened.delete(name)) opened.add(name);
    redraw();
  };
  const text = opened.has(name) ? "Show fewer" : `Show all ${count(rows.length)}`;
  const more = button(text, toggle, {
    class: "button quiet small link",
    "data-key": name,
    "data-instead": opened.has(name) ? null : `And ${count(rows.length - few)} more`,
  });
  return [opened.has(name) ? rows : rows.slice(0, few), h("p", {}, more)];
}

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

/**
 * @param {Child[]} titles Of all columns but the first.
 * @param {Child[][]} rows Each starts with its title.
 * @param {string} kind A class.
 */
export function table(titles, rows, kind = "") {
  const head = h(
    "tr",
    {},
    h("td"),
    titles.map((title) => h("th", {}, title)),
  );
  const lines = rows.map(([title, ...cells]) =>
    h(
      "tr",
      {},
      h(title ? "th" : "td", { scope: title ? "row" : null }, title),
      cells.map((cell) => h("td", {}, cell)),
    ),
  );
  const element = h(
    "table",
    { class: `ruled ${kind}` },
    h("thead", {}, head),
    h("tbody", {}, lines),
  );
  return h("div", { class: "wide" }, element);
}
