// Where each tile lies. Everything here is in whole device pixels, which keeps images crisp.

import { clamp, sum } from "anchorscope/core/numbers.js";

/** @typedef {{index: number, x: number, w: number}} Cell */

/** The rows of the whole grid. A row's cells are worked out when they are asked for. */
export class Layout {
  /** Each row's first tile and top edge, and one more entry for the end. */
  firsts = [0];
  tops = [0];
  #width;
  #aspect;
  #stretch;

  /**
   * Fill rows with tiles of about one height.
   * @param {object} options
   * @param {number} options.count
   * @param {(index: number) => number} options.aspect Width over height.
   * @param {number} options.width
   * @param {number} options.height
   * @param {number} options.gap
   * @param {boolean} options.stretch Whether rows may be scaled to fill the width.
   */
  constructor({ count, aspect, width, height, gap, stretch }) {
    this.count = count;
    this.gap = gap;
    this.#width = width;
    this.#aspect = aspect;
    this.#stretch = stretch;
    for (let next = 0; next < count; ) {
      const first = next;
      let aspects = aspect(next++);
      // Stretching takes a tile that is more than half inside, so the height stays near its target.
      const share = stretch ? 0.5 : 1;
      while (
        next < count &&
        (aspects + share * aspect(next)) * height + (next - first) * gap <= width
      ) {
        aspects += aspect(next++);
      }
      const filling = Math.max(1, Math.floor((width - (next - first - 1) * gap) / aspects));
      const usual = this.rows ? this.height(this.rows - 1) : height;
      let rowHeight = Math.min(height, filling);
      if (stretch) {
        // A last row with few tiles would grow too tall if it filled the width.
        const sparse = next === count && filling > Math.max(usual, height);
        rowHeight = sparse ? usual : filling;
      }
      this.firsts.push(next);
      this.tops.push(this.tops[this.tops.length - 1] + rowHeight + gap);
    }
  }

  get rows() {
    return this.firsts.length - 1;
  }

  get totalHeight() {
    return this.tops[this.rows];
  }

  /** @param {number} row */
  height(row) {
    return this.tops[row + 1] - this.tops[row] - this.gap;
  }

  /**
   * The row at a height, or the nearest one.
   * @param {number} y
   */
  rowAt(y) {
    return lastNotAbove(this.tops, y, this.rows - 1);
  }

  /**
   * The row that holds a tile.
   * @param {number} index
   */
  rowOf(index) {
    return lastNotAbove(this.firsts, index, this.rows - 1);
  }

  /**
   * @param {number} row
   * @returns {Cell[]}
   */
  cells(row) {
    const first = this.firsts[row];
    const count = this.firsts[row + 1] - first;
    const widths = Array.from(
      { length: count },
      (_, k) => this.#aspect(first + k) * this.height(row),
    );
    const natural = sum(widths);
    const room = this.#width - (count - 1) * this.gap;
    // The row's height was rounded down; a full row shares out the few pixels that this left.
    const full = this.#stretch && room - natural <= natural / this.height(row) + 1;
    let edge = 0;
    return widths.map((width, k) => {
      const x = Math.round(edge);
      edge += full ? (width * room) / natural : width;
      return { index: first + k, x: x + k * this.gap, w: Math.round(edge) - x };
    });
  }

  /**
   * The cell of a row at `x`, or the last one before it.
   * @param {number} row
   * @param {number} x
   */
  cellAt(row, x) {
    const cells = this.cells(row);
    return cells.findLast((cell) => cell.x <= x) ?? cells[0];
  }

  /** @param {number} index */
  cellOf(index) {
    const row = this.rowOf(index);
    return this.cells(row)[index - this.firsts[row]];
  }

  /**
   * The tile one step from another, within the grid. Up and down go by the tile's middle.
   * @param {number} index
   * @param {number} across
   * @param {number} down
   */
  neighbour(index, across, down) {
    if (across) return clamp(index + across, 0, this.count - 1);
    const { x, w } = this.cellOf(index);
    const row = clamp(this.rowOf(index) + down, 0, this.rows - 1);
    return this.cellAt(row, x + w / 2).index;
  }
}

/**
 * The place of the last entry that is at most `value`, by bisection; 0 if there is none.
 * @param {number[]} ascending
 * @param {number} value
 * @param {number} last The highest place to consider.
 */
function lastNotAbove(ascending, value, last) {
  let low = 0;
  let high = last;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (ascending[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}
