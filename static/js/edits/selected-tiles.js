// The tiles that are selected in the grid, and the clicks, drags and keys that select them.

import { gridMode, source, state } from "anchorscope/core/context.js";
import { toast } from "anchorscope/core/dialogs.js";
import { h } from "anchorscope/core/dom.js";
import { count } from "anchorscope/core/format.js";
import { ARROW_KEYS, shortcut } from "anchorscope/core/keys.js";
import { toastFailure } from "anchorscope/saved/store.js";

/** @import { Tile } from "anchorscope/api.js" */
/** @import { Cursor } from "anchorscope/browse/cursor.js" */
/** @import { Grid } from "anchorscope/browse/grid.js" */

const MOST_TILES = 5000; // more are selected by a filter
const BATCH = 1000;
const DRAG_SLACK = 10; // CSS pixels that a click may move before it is a drag
const SCROLL_EDGE = 32; // CSS pixels of the grid's top and bottom, in which a drag scrolls it

/** @param {Tile} tile */
const keyOf = ({ item, object, prediction, box }) =>
  JSON.stringify([item, object, prediction, box]);

/** Tiles are held by their IDs, so another visitor's edit cannot put others in their place. */
export class SelectedTiles {
  /** @type {Map<string, Tile>} */
  tiles = new Map();
  /** Whether all that the filter selects is meant, in place of `tiles`. */
  isAll = false;
  /** While it is, a plain click or a tap selects a tile instead of opening it. */
  isActive = false;
  /** Whether tiles that are not loaded are still being looked up. */
  isBusy = false;
  onchange = () => {};
  #grid;
  /** @type {number | null} Where a range starts. */
  #start = null;
  /** @type {Map<string, Tile>} What was selected before that range. */
  #base = new Map();
  #turn = 0;

  /**
   * @param {Grid} grid
   * @param {Cursor} cursor
   */
  constructor(grid, cursor) {
    this.#grid = grid;
    grid.isSelected = (tile) => this.isAll || (this.isActive && this.tiles.has(keyOf(tile)));
    state.watchQuery(["mode"], () => this.clear());
    this.#listenToPointer();
    shortcut("Browse", [" "], "Select the tile (or Ctrl and click)");
    grid.element.addEventListener("keydown", (event) => {
      if (event.key !== " " || cursor.index === null) return;
      event.preventDefault();
      this.#toggle(cursor.index);
    });
    const extending = ARROW_KEYS.map((arrow) => `Shift+${arrow}`);
    shortcut("Browse", extending, "Select a range (or Shift and click, or drag)", (key) => {
      this.#start ??= cursor.index;
      cursor.step(key.replace("Shift+", ""));
      if (cursor.index !== null) this.#extendTo(cursor.index);
    });
    shortcut("Browse", ["Ctrl+a"], "Select all in the filter", () => this.selectAll());
    shortcut("Browse", ["Escape"], "Select nothing");
    document.addEventListener("keydown", ({ key }) => {
      const isCovered = grid.element.closest("[inert]") || document.querySelector("dialog[open]");
      if (key === "Escape" && this.isActive && !isCovered) this.clear();
    });
  }

  get total() {
    return this.#grid.layout?.count ?? 0;
  }

  get size() {
    return this.isAll ? this.total : this.tiles.size;
  }

  /** @param {boolean} staysActive */
  clear(staysActive = false) {
    [this.#start, this.#base] = [null, new Map()];
    this.#set({ tiles: new Map(), isActive: staysActive });
  }

  selectAll() {
    this.#set({ isAll: true });
  }

  /** @param {Partial<Pick<SelectedTiles, "tiles" | "isAll" | "isActive" | "isBusy">>} changes */
  #set(changes) {
    this.#turn += 1;
    Object.assign(this, { isAll: false, isActive: true, isBusy: false }, changes);
    this.#grid.showSelected();
    this.onchange();
  }

  /** @param {number} index */
  async #toggle(index) {
    const tile = this.#grid.store.tile(index);
    if (!tile) return;
    if (this.isAll) await this.#select(span(0, this.total - 1), new Map());
    if (this.isAll) return;
    const tiles = new Map(this.tiles);
    if (!tiles.delete(keyOf(tile))) tiles.set(keyOf(tile), tile);
    [this.#start, this.#base] = [index, tiles];
    if (tiles.size) this.#set({ tiles });
    else this.clear();
  }

  /** @param {number} index */
  #extendTo(index) {
    this.#start ??= index;
    this.#select(span(this.#start, index), this.#base);
  }

  /**
   * @param {number[]} indices In order.
   * @param {Map<string, Tile>} base These are selected too.
   */
  async #select(indices, base) {
    if (indices.length + base.size > MOST_TILES) {
      return toast(`Up to ${count(MOST_TILES)} tiles can be picked. Filter, and select all.`);
    }
    let found = indices.flatMap((index) => this.#grid.store.tile(index) ?? []);
    if (found.length < indices.length) {
      this.#set({ isBusy: true });
      const turn = this.#turn;
      found = /** @type {Tile[] | undefined} */ (await toastFailure(tilesAt(indices))) ?? [];
      if (turn !== this.#turn) return;
    }
    const tiles = new Map(base);
    for (const tile of found) tiles.set(keyOf(tile), tile);
    this.#set({ tiles });
  }

  #listenToPointer() {
    const grid = this.#grid;
    const { content } = grid;
    const frame = content.appendChild(h("div", { class: "marquee", hidden: true }));
    /** @type {{x: number, y: number, cssY: number} | null} */
    let pressed = null;
    let wasDragged = false;
    /** @param {MouseEvent} event */
    const at = (event) => ({
      ...grid.pointAt(event),
      cssY: event.clientY - content.getBoundingClientRect().top,
    });

    content.addEventListener("dragstart", (event) => event.preventDefault());
    content.addEventListener("pointerdown", (event) => {
      wasDragged = false;
      pressed = event.button || event.pointerType === "touch" ? null : at(event); // a finger scrolls
    });
    content.addEventListener("pointermove", (event) => {
      if (!pressed || !event.buttons) return;
      const [from, to, unit] = [pressed, at(event), devicePixelRatio];
      if (!wasDragged) {
        if (Math.hypot(to.x - from.x, to.y - from.y) < DRAG_SLACK * unit) return;
        wasDragged = true;
        [this.#start, this.#base] = [null, this.isAll ? new Map() : this.tiles];
        content.setPointerCapture(event.pointerId);
      }
      const { top, bottom } = grid.element.getBoundingClientRect();
      grid.element.scrollTop +=
        Math.min(event.clientY - top - SCROLL_EDGE, 0) +
        Math.max(event.clientY - bottom + SCROLL_EDGE, 0);
      frame.hidden = false;
      Object.assign(frame.style, {
        left: `${Math.min(from.x, to.x) / unit}px`,
        top: `${Math.min(from.cssY, to.cssY)}px`,
        width: `${Math.abs(to.x - from.x) / unit}px`,
        height: `${Math.abs(to.cssY - from.cssY)}px`,
      });
      this.#select(grid.indicesBetween(from, to), this.#base);
    });
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, () => {
        if (pressed && wasDragged) this.#base = this.tiles;
        [pressed, frame.hidden] = [null, true];
      });
    }
    /** @param {MouseEvent} event */
    const take = (event) => {
      event.preventDefault();
      event.stopImmediatePropagation();
      grid.element.focus({ preventScroll: true });
      const index = grid.indexAt(event);
      if (wasDragged || index === null) return;
      if (event.shiftKey) this.#extendTo(index);
      else this.#toggle(index);
    };
    content.addEventListener(
      "click",
      (event) => {
        const isHeld = event.shiftKey || event.ctrlKey || event.metaKey;
        if (this.isActive || wasDragged || isHeld) take(event);
      },
      { capture: true },
    );
    // A long press.
    content.addEventListener("contextmenu", (event) => {
      if (/** @type {PointerEvent} */ (event).pointerType === "touch") take(event);
    });
  }
}

/** @type {(a: number, b: number) => number[]} Both ends are included. It stops just past the limit. */
const span = (a, b) =>
  Array.from({ length: Math.min(Math.abs(b - a), MOST_TILES) + 1 }, (_, k) => Math.min(a, b) + k);

/** @param {number[]} indices In order. */
async function tilesAt(indices) {
  const [query, mode] = [state.query, gridMode()];
  /** @type {Tile[]} */
  const found = [];
  for (const own of Map.groupBy(indices, (index) => Math.floor(index / BATCH)).values()) {
    const range = { mode, start: own[0], count: own[own.length - 1] - own[0] + 1, caption: null };
    const tiles = await source.tiles(query, range);
    found.push(...own.flatMap((index) => tiles[index - range.start] ?? []));
  }
  return found;
}
