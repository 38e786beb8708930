// The scrolling grid. Only the rows near the viewport exist, each as one canvas.

import { tileCount } from "anchorscope/browse/filters.js";
import { Layout } from "anchorscope/browse/layout.js";
import { Row } from "anchorscope/browse/row.js";
import { linesBelow, TAG_HEIGHT } from "anchorscope/browse/tile-label.js";
import { tileSize } from "anchorscope/browse/tile-size.js";
import { TileStore } from "anchorscope/browse/tile-store.js";
import { currentPage, dataset, setup, state } from "anchorscope/core/context.js";
import { h } from "anchorscope/core/dom.js";
import { clamp } from "anchorscope/core/numbers.js";
import { oncePerFrame } from "anchorscope/core/timing.js";

/** @import { Tile } from "anchorscope/api.js" */
/** @import { Selection } from "anchorscope/core/decode.js" */
/** @import { Point, Rect } from "anchorscope/draw/rect.js" */

// Browsers cap an element's height. A longer grid is mapped onto this many device pixels.
const MAX_HEIGHT = 16_000_000;
// What is painted takes as long again to reach the screen, and small tiles far longer.
const FRAME_BUDGET_MS = 7;
const FIRST_FRAME_BUDGET_MS = 24; // for a new listing, in which nothing moves yet
const MOST_TILES_A_FRAME = 300;
const HEAD_START_MS = 1000; // the longest that other screens wait for the grid
const LIKELY_TILES = 32; // about a screenful, asked for before the layout is known
const REVEAL_MARGIN = 8; // CSS pixels under a tile that is scrolled into view
const WALL_UNDER = 48; // CSS pixels; smaller tiles of CIFAR and MNIST nearly touch

/** Width over height, for each of the 256 values of a byte of `Selection.aspects`. */
const ASPECTS = Array.from({ length: 256 }, (_, k) => 2 ** ((k - 128) / setup.aspect_steps));

export class Grid {
  content = h("div", { class: "rows" });
  element = h(
    "div",
    { class: "grid", tabindex: 0, role: "group", "aria-label": "Images" },
    this.content,
  );
  /** @type {Layout | null} */
  layout = null;
  /** Called after each frame that the grid draws. */
  ondraw = () => {};
  /** Called after each new listing. */
  onlist = () => {};
  /** @type {(tile: Tile) => boolean} Call `showSelected` when its answers change. */
  isSelected = () => false;
  /** @type {PromiseWithResolvers<void>} */
  #drawn = Promise.withResolvers();
  /** Settles when it has first drawn all that it wants to, or has had time enough for that. */
  drawn = this.#drawn.promise;
  /** @type {{selection: Selection, query: URLSearchParams, mode: string} | null} */
  #listed = null;
  /** @type {Map<number, Row>} */
  #rows = new Map();
  #redraw = oncePerFrame(() => this.#draw());
  /** The `scrollTop` that this class last set; any other is the user's doing. */
  #placedAt = 0;
  #lastTop = 0;
  /** In screens, above and below. A new listing has none until what is visible is drawn. */
  #margin = 0;
  #width = 0;
  /** Whether the listing is out of date, so that no tile should be drawn. */
  #isStale = false;

  /** @param {(error: Error) => void} onerror */
  constructor(onerror) {
    this.store = new TileStore((error) => (error ? onerror(error) : this.#arrived()));
    setTimeout(this.#drawn.resolve, HEAD_START_MS);
    this.element.addEventListener("scroll", () => this.#scrolled());
    new ResizeObserver(() => {
      if (this.#deviceWidth !== this.#width) requestAnimationFrame(() => this.#arrange());
      else this.#redraw();
    }).observe(this.element);
    state.watch(["tile", ...(dataset.packed_shape ? ["layers"] : [])], () => this.#arrange());
    state.watch(["at"], () => currentPage() === "browse" && this.#followUrl());
    state.watch(["layers", "opacity"], () => this.#repaint());
  }

  /** Once all of a new listing's visible tiles are here, painting need not wait for a frame. */
  #arrived() {
    if (!(this.#margin || this.#isStale || this.store.busy)) this.#paint([...this.#rows.values()]);
    this.#redraw();
  }

  #repaint() {
    for (const row of this.#rows.values()) row.unpainted = new Set(row.cells);
    this.#redraw();
  }

  showSelected() {
    for (const row of this.#rows.values()) {
      for (const cell of row.cells) {
        const tile = this.store.tile(cell.index);
        if (tile && this.isSelected(tile) !== row.selected.has(cell)) row.unpainted.add(cell);
      }
    }
    this.#redraw();
  }

  /**
   * Paint the selected tiles as an edit will leave them, before the server has answered. If it
   * fails, `showSelected` takes that back.
   * @param {(tile: Tile) => Tile | null} edited Null for a tile that is removed.
   */
  showEdit(edited) {
    for (const row of this.#rows.values()) {
      for (const cell of row.selected) {
        const [tile, pixels] = [this.store.tile(cell.index), this.store.pixels(cell.index)];
        if (!tile || !pixels) continue;
        const after = edited(tile);
        if (after) row.paint(cell, after, pixels, state.layers, false);
        else row.erase(cell);
      }
    }
  }

  /** Forget the tiles, which may have changed. What is painted stays until the next listing. */
  forgetTiles() {
    this.store.revision += 1;
    this.#isStale = true;
    if (this.#listed) this.store.list(this.#listed.query, this.#listed.mode);
    this.store.want([]);
  }

  /**
   * If a selection has the same layout as the listed one, paint its tiles over those, so that
   * nothing moves or blinks. Returns whether it has.
   * @param {Selection} selection
   * @param {URLSearchParams} query
   * @param {string} mode
   */
  refresh(selection, query, mode) {
    const old = this.#listed;
    const isSame =
      old?.mode === mode &&
      String(old.query) === String(query) &&
      this.layout?.count === tileCount(selection) &&
      old.selection.aspects.every((aspect, k) => aspect === selection.aspects[k]);
    if (!isSame) return false;
    this.#isStale = false;
    this.store.list(query, mode);
    this.element.ariaBusy = "true";
    this.#repaint();
    return true;
  }

  /**
   * List a selection, from the tile that the URL names.
   * @param {Selection} selection
   * @param {URLSearchParams} query
   * @param {string} mode
   */
  show(selection, query, mode) {
    this.#listed = { selection, query, mode };
    this.#isStale = false;
    this.#arrange();
    this.onlist();
  }

  /**
   * Before the first `show`, or that after a change, start on the tiles that it will probably need.
   * @param {URLSearchParams} query
   * @param {string} mode
   */
  prepare(query, mode) {
    if (this.#listed && !this.#isStale) return;
    const first = Math.floor(state.number("at", 0, 2 ** 31) ?? 0);
    this.store.list(query, mode);
    this.store.want(Array.from({ length: LIKELY_TILES }, (_, k) => first + k));
  }

  /** The viewport's top edge in the layout, in device pixels. */
  get top() {
    return Math.round(this.element.scrollTop * devicePixelRatio * this.#compression);
  }

  get height() {
    return this.element.clientHeight * devicePixelRatio;
  }

  /**
   * A tile's place within `content`, in CSS pixels.
   * @param {number} index
   * @returns {Rect | null}
   */
  rectOf(index) {
    if (!this.layout || index >= this.layout.count) return null;
    const row = this.layout.rowOf(index);
    const { x, w } = this.layout.cellOf(index);
    const unit = devicePixelRatio;
    return { x: x / unit, y: this.#cssTop(row), w: w / unit, h: this.layout.height(row) / unit };
  }

  /**
   * The tile under the pointer, or null.
   * @param {MouseEvent} event
   */
  indexAt(event) {
    if (!this.layout?.count) return null;
    const { x, y } = this.pointAt(event);
    const cell = this.layout.cellAt(this.layout.rowAt(y), x);
    return y < this.layout.totalHeight && x <= cell.x + cell.w + this.layout.gap
      ? cell.index
      : null;
  }

  /**
   * The pointer's place in the layout, in device pixels.
   * @param {MouseEvent} event
   */
  pointAt({ clientX, clientY }) {
    const { left, top } = this.content.getBoundingClientRect();
    const y = (clientY - top - this.element.scrollTop) * devicePixelRatio + this.top;
    return { x: (clientX - left) * devicePixelRatio, y };
  }

  /**
   * The tiles that the rectangle between two places in the layout touches, in order.
   * @param {Point} a
   * @param {Point} b
   */
  indicesBetween(a, b) {
    const { layout } = this;
    if (!layout?.count) return [];
    const [first, last] = [Math.min(a.y, b.y), Math.max(a.y, b.y)].map((y) => layout.rowAt(y));
    return Array.from({ length: last - first + 1 }, (_, k) => layout.cells(first + k))
      .flat()
      .filter(({ x, w }) => x < Math.max(a.x, b.x) && x + w > Math.min(a.x, b.x))
      .map(({ index }) => index);
  }

  /**
   * Scroll no further than it takes to show a tile.
   * @param {number} index
   */
  reveal(index) {
    if (!this.layout || index >= this.layout.count) return;
    const row = this.layout.rowOf(index);
    const lowest = this.layout.tops[row + 1] - this.height + REVEAL_MARGIN * devicePixelRatio;
    this.#scrollTo(clamp(this.top, lowest, this.layout.tops[row]));
  }

  get #deviceWidth() {
    return Math.floor(this.content.clientWidth * devicePixelRatio);
  }

  /** Layout pixels for each pixel scrolled: 1, unless the grid is past `MAX_HEIGHT`. */
  get #compression() {
    const total = this.layout?.totalHeight ?? 0;
    return total > MAX_HEIGHT ? (total - this.height) / (MAX_HEIGHT - this.height) : 1;
  }

  /** @param {number} top */
  #scrollTo(top) {
    this.element.scrollTop = Math.ceil(top / this.#compression / devicePixelRatio);
  }

  /**
   * A row's top edge within `content`, in CSS pixels.
   * @param {number} row
   */
  #cssTop(row) {
    const shift = this.#compression > 1 ? this.top - this.element.scrollTop * devicePixelRatio : 0;
    return ((this.layout?.tops[row] ?? 0) - shift) / devicePixelRatio;
  }

  /** Lay the rows out afresh, for a new listing, width or tile size. */
  #arrange() {
    this.#width = this.#deviceWidth;
    if (!this.#listed || !this.#width) return;
    const { selection, query, mode } = this.#listed;
    this.layout = layoutOf(selection, mode, this.#width);
    this.store.list(query, mode);
    for (const row of this.#rows.values()) row.remove();
    this.#rows.clear();
    this.#margin = 0;
    const total = Math.min(this.layout.totalHeight, MAX_HEIGHT);
    this.content.style.height = `${total / devicePixelRatio}px`;
    this.element.onwheel = this.#compression > 1 ? (event) => this.#wheel(event) : null;
    this.#followUrl();
  }

  /** Scroll to the tile that the URL's `at` names. */
  #followUrl() {
    if (!this.layout) return;
    const row = this.layout.rowOf(state.number("at", 0) ?? 0);
    if (row !== this.layout.rowAt(this.top)) this.#scrollTo(this.layout.tops[row]);
    this.#placedAt = this.element.scrollTop;
    this.#lastTop = this.top;
    this.element.ariaBusy = "true";
    this.#redraw();
  }

  #scrolled() {
    if (this.layout && this.element.scrollTop !== this.#placedAt) {
      this.#placedAt = Number.NaN;
      state.adjust({ at: this.layout.firsts[this.layout.rowAt(this.top)] || null });
    }
    this.#redraw();
  }

  /**
   * Scroll a compressed grid by as many rows for a turn of the wheel as any other grid.
   * @param {WheelEvent} event
   */
  #wheel(event) {
    if (event.ctrlKey) return;
    event.preventDefault();
    this.element.scrollTop += event.deltaY / this.#compression;
  }

  #draw() {
    const { layout, top, height } = this;
    if (!layout || this.#isStale) return;
    const numbers = layout.count ? nearRows(layout, top, height, this.#margin) : [];
    for (const [number, row] of this.#rows) {
      if (numbers.includes(number)) continue;
      row.remove();
      this.#rows.delete(number);
    }
    // Reading these forces a layout, so they are all read before any row is added or moved.
    const places = numbers.map((number) => this.#cssTop(number));
    const rows = numbers.map((number) => this.#rows.get(number) ?? this.#addRow(layout, number));
    for (const [k, row] of rows.entries()) row.canvas.style.top = `${places[k]}px`;
    // At this speed, whatever was asked for would be far behind by the time it came.
    const racing = Math.abs(top - this.#lastTop) > height / 2;
    this.#lastTop = top;
    this.store.want(racing ? [] : rows.flatMap((row) => row.cells.map((cell) => cell.index)));
    const finished = this.#paint(rows) && !racing;
    const widens = finished && !this.store.busy && !this.#margin;
    if (widens) this.#margin = 0.5;
    if (!finished || widens) this.#redraw();
    this.element.ariaBusy = String(!finished || widens || this.store.busy);
    if (this.element.ariaBusy === "false") this.#drawn.resolve();
    this.ondraw();
  }

  /**
   * @param {Layout} layout
   * @param {number} number
   */
  #addRow(layout, number) {
    const row = new Row(layout.cells(number), this.#width, layout.height(number));
    this.#rows.set(number, row);
    this.content.prepend(row.canvas);
    return row;
  }

  /**
   * Paint what has arrived, for as long as a frame allows. Returns whether that was all.
   * @param {Row[]} rows
   */
  #paint(rows) {
    const deadline = performance.now() + (this.#margin ? FRAME_BUDGET_MS : FIRST_FRAME_BUDGET_MS);
    const { layers } = state;
    let painted = 0;
    for (const row of rows) {
      for (const cell of row.unpainted) {
        const tile = this.store.tile(cell.index);
        const pixels = this.store.pixels(cell.index);
        if (!tile || !pixels) continue;
        row.paint(cell, tile, pixels, layers, this.isSelected(tile));
        if (++painted === MOST_TILES_A_FRAME || performance.now() > deadline) return false;
      }
    }
    return true;
  }
}

/**
 * Rows of tiles of the size that the URL asks for.
 * @param {Selection} selection
 * @param {string} mode
 * @param {number} width Device pixels.
 */
function layoutOf(selection, mode, width) {
  const { size } = tileSize();
  const count = tileCount(selection);
  const wanted = size * devicePixelRatio;
  if (dataset.packed_shape) {
    const [rows, columns] = dataset.packed_shape;
    // Each of the image's own pixels gets a whole number of device pixels.
    const side = wanted >= rows ? Math.round(wanted / rows) * rows : Math.round(wanted);
    const height = side + Math.round(linesBelow() * TAG_HEIGHT * devicePixelRatio);
    const aspect = () => (side * columns) / rows / height;
    const gap = Math.round((size < WALL_UNDER ? 1 : 4) * devicePixelRatio);
    return new Layout({ count, aspect, width, height, gap, stretch: false });
  }
  /** @type {(index: number) => number} */
  const aspect = mode === "objects" ? () => 1 : (index) => ASPECTS[selection.aspects[index] + 128];
  const gap = Math.round(4 * devicePixelRatio);
  return new Layout({ count, aspect, width, height: Math.round(wanted), gap, stretch: true });
}

/**
 * The visible rows, then those within a margin below and above.
 * @param {Layout} layout
 * @param {number} top
 * @param {number} height
 * @param {number} margin In screens.
 */
function nearRows(layout, top, height, margin) {
  const [above, first, below] = [-margin, 0, 1 + margin].map((screens) =>
    layout.rowAt(top + screens * height),
  );
  return [
    ...Array.from({ length: below - first + 1 }, (_, k) => first + k),
    ...Array.from({ length: first - above }, (_, k) => first - 1 - k),
  ];
}
