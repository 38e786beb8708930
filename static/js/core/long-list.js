// A scrolling list of rows of one height. Of a long one, only those near the view are in the page.

import { fill, h, scrollWithin } from "anchorscope/core/dom.js";

const MOST_WHOLE = 200; // rows
const SPARE_ROWS = 15; // on each side of the view
let rowHeight = 28; // as it was last measured: a list that is not yet in the page has none

/** @template T */
export class LongList {
  /** @type {Map<T, HTMLElement>} What `makeRow` gave for the rows that are in the page. */
  rows = new Map();
  #element;
  #makeRow;
  /** @type {T[]} */
  #items = [];
  #before = h("li", { "aria-hidden": true });
  #after = h("li", { "aria-hidden": true });

  /**
   * @param {HTMLElement} element A `ul` that scrolls.
   * @param {(item: T) => HTMLElement} makeRow Makes the content of an `li`.
   */
  constructor(element, makeRow) {
    this.#element = element;
    this.#makeRow = makeRow;
    element.style.overflowAnchor = "none";
    element.addEventListener("scroll", () => this.#update());
    new ResizeObserver(() => requestAnimationFrame(() => this.#update())).observe(element);
  }

  /** @param {T[]} items Their rows are made anew. */
  show(items, scrollTop = this.#element.scrollTop) {
    this.#items = items;
    this.rows.clear();
    if (items.length <= MOST_WHOLE) return fill(this.#element, this.#made(0, items.length));
    fill(this.#element, this.#before, this.#after);
    this.#update(scrollTop);
    this.#element.scrollTop = scrollTop;
  }

  /** @param {T | null} item Its row is scrolled into view. */
  reveal(item) {
    const place = item === null ? -1 : this.#items.indexOf(item);
    if (item === null || place < 0) return;
    if (!this.rows.has(item)) {
      this.#update();
      this.#element.scrollTop = place * rowHeight;
      this.#update();
    }
    const row = this.rows.get(item);
    if (row) scrollWithin(this.#element, row);
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  #made(start, end) {
    return this.#items.slice(start, end).map((item, k) => {
      const row = this.#makeRow(item);
      this.rows.set(item, row);
      return h("li", { "aria-posinset": start + k + 1, "aria-setsize": this.#items.length }, row);
    });
  }

  /** Rows that stay near the view are left in place, so one that has the focus keeps it. */
  #update(scrollTop = this.#element.scrollTop) {
    const items = this.#items;
    if (items.length <= MOST_WHOLE) return;
    const [any] = this.rows.values();
    rowHeight = any?.parentElement?.getBoundingClientRect().height || rowHeight;
    const top = Math.min(Math.floor(scrollTop / rowHeight), items.length);
    const start = Math.max(top - SPARE_ROWS, 0);
    const end = Math.min(top + Math.ceil(innerHeight / rowHeight) + SPARE_ROWS, items.length);
    const wanted = items.slice(start, end);
    for (const [item, row] of this.rows) {
      if (wanted.includes(item)) continue;
      row.parentElement?.remove();
      this.rows.delete(item);
    }
    const firstKept = this.rows.size
      ? start + wanted.findIndex((item) => this.rows.has(item))
      : end;
    const afterKept = firstKept + this.rows.size;
    this.#before.after(...this.#made(start, firstKept));
    this.#after.before(...this.#made(afterKept, end));
    this.#before.style.height = `${start * rowHeight}px`;
    this.#after.style.height = `${(items.length - end) * rowHeight}px`;
  }
}
