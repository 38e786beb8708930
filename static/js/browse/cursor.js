// The grid's one link. It lies on the tile under the pointer, or the one that the keys moved to.

import { dataset, hasObjects, state } from "anchorscope/core/context.js";
import { swatch } from "anchorscope/core/controls.js";
import { fill, h, isPlainClick } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";

/** @import { Grid } from "anchorscope/browse/grid.js" */
/** @import { Tile } from "anchorscope/core/types.js" */

const ARROWS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"];

export class Cursor {
  #grid;
  #caption = h("span", { class: "caption", "aria-live": "polite" });
  #link = h("a", { class: "cursor", tabindex: -1, hidden: true }, this.#caption);
  /** @type {number | null} */
  #index = null;
  /** @type {Tile | undefined} */
  #captioned;

  /** @param {Grid} grid */
  constructor(grid) {
    this.#grid = grid;
    grid.content.append(this.#link);
    grid.ondraw = () => this.#place();
    grid.content.addEventListener("pointermove", (event) => this.moveTo(grid.indexAt(event)));
    grid.content.addEventListener("pointerleave", () => this.moveTo(null));
    grid.content.addEventListener("click", (event) => {
      if (!isPlainClick(event)) return;
      event.preventDefault();
      this.#open(grid.indexAt(event));
    });
    grid.element.addEventListener("keydown", ({ key }) => {
      if (key === "Enter" && this.#inView) this.#open(this.#index);
    });
    shortcut("Browse", ARROWS, "Move through the grid", (direction) => this.#step(direction));
    shortcut("Browse", ["Enter"], "Open the image");
  }

  /** @param {number | null} index */
  moveTo(index) {
    this.#index = index;
    this.#place();
  }

  get #inView() {
    const { layout, top, height } = this.#grid;
    if (!layout || this.#index === null) return false;
    const row = layout.rowOf(this.#index);
    return layout.top(row + 1) > top && layout.top(row) < top + height;
  }

  /** @param {number | null} index */
  #open(index) {
    const tile = index === null ? undefined : this.#grid.store.tile(index);
    if (tile) state.go(stopAt(tile));
  }

  /** @param {number} direction A place in `ARROWS`. */
  #step(direction) {
    const { layout, top, element } = this.#grid;
    if (!layout?.count) return;
    let index = layout.first(layout.rowAt(top));
    const row = layout.rowOf(this.#index ?? 0);
    if (this.#index !== null && this.#inView) {
      const { x, w } = layout.cells(row)[this.#index - layout.first(row)];
      const beside = Math.min(Math.max(row + (direction === 2 ? -1 : 1), 0), layout.rows - 1);
      index =
        direction < 2 ? this.#index + 2 * direction - 1 : layout.cellAt(beside, x + w / 2).index;
    }
    index = Math.min(Math.max(index, 0), layout.count - 1);
    element.focus();
    this.#grid.reveal(index);
    this.moveTo(index);
  }

  #place() {
    const tile = this.#index === null ? undefined : this.#grid.store.tile(this.#index);
    const rect = this.#index === null ? null : this.#grid.rectOf(this.#index);
    this.#link.hidden = !tile || !rect;
    if (!tile || !rect) return;
    const { x, y, w, h: height } = rect;
    Object.assign(this.#link.style, {
      left: `${x}px`,
      top: `${y}px`,
      width: `${w}px`,
      height: `${height}px`,
    });
    this.#link.href = state.link(stopAt(tile));
    const { clientWidth, clientHeight, scrollTop } = this.#grid.element;
    this.#link.classList.toggle("from-right", x > clientWidth / 2);
    this.#link.classList.toggle("above", y + height - scrollTop > clientHeight - 36);
    if (tile !== this.#captioned) fill(this.#caption, captionOf(tile));
    this.#captioned = tile;
  }
}

/** @param {Tile} tile A false positive opens with the object that it lies on. */
function stopAt({ item, object, prediction = null, shapes }) {
  return { item, prediction, object: prediction === null ? object : (shapes[0]?.id ?? null) };
}

/** @param {Tile} tile */
function captionOf({ title, category, shapes }) {
  if (category === null) {
    return [h("b", {}, title), hasObjects && h("span", {}, counted(shapes.length, "object"))];
  }
  const { name, colour } = dataset.categories[category];
  return [swatch(colour), h("b", {}, name), h("span", {}, title)];
}
