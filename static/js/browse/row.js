// One row of the grid. It has no pixels of its own until there is a tile to paint.

import {
  paintSelected,
  paintTile,
  paintWaiting,
  WAITING,
} from "anchorscope/browse/tile-painter.js";
import { context2d, h } from "anchorscope/core/dom.js";

/** @import { Cell } from "anchorscope/browse/layout.js" */
/** @import { Pixels } from "anchorscope/browse/tile-store.js" */
/** @import { Tile } from "anchorscope/api.js" */

export class Row {
  /** @type {Set<Cell>} Those that are painted as selected. */
  selected = new Set();
  #size;

  /**
   * @param {Cell[]} cells
   * @param {number} width Device pixels.
   * @param {number} height
   */
  constructor(cells, width, height) {
    this.cells = cells;
    this.unpainted = new Set(cells);
    this.#size = { width, height };
    this.canvas = h("canvas", { width: 0, height: 0, "data-first": cells[0].index });
    const css = (/** @type {number} */ length) => `${length / devicePixelRatio}px`;
    // Until then, a gradient shows where its tiles will be.
    const stops = cells.map(({ x, w }) => `transparent 0 ${css(x)}, ${WAITING} 0 ${css(x + w)}`);
    Object.assign(this.canvas.style, {
      width: css(width),
      height: css(height),
      background: `linear-gradient(to right, ${stops}, transparent 0)`,
    });
  }

  /**
   * @param {Cell} cell
   * @param {Tile} tile
   * @param {Pixels} pixels
   * @param {Set<string>} layers
   * @param {boolean} isSelected
   */
  paint(cell, tile, pixels, layers, isSelected) {
    const { canvas } = this;
    const rect = (/** @type {Cell} */ { x, w }) => ({ x, y: 0, w, h: this.#size.height });
    if (!canvas.width) {
      Object.assign(canvas, this.#size);
      canvas.style.background = "";
      for (const each of this.cells) paintWaiting(context2d(canvas), rect(each));
    }
    paintTile(context2d(canvas), rect(cell), tile, pixels, layers);
    if (isSelected) paintSelected(context2d(canvas), rect(cell));
    this.selected[isSelected ? "add" : "delete"](cell);
    this.unpainted.delete(cell);
    if (!this.unpainted.size) canvas.dataset.painted = String(this.cells.length);
  }

  /** @param {Cell} cell */
  erase(cell) {
    paintWaiting(context2d(this.canvas), { ...cell, y: 0, h: this.#size.height });
    this.selected.delete(cell);
  }

  remove() {
    this.canvas.remove();
    this.canvas.width = 0; // which frees its pixels now, and not at the next collection
  }
}
