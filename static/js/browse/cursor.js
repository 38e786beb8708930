// The grid's one link. It lies on the tile under the pointer, or the one that the keys moved to.

import { moreLikeThis } from "anchorscope/browse/similar.js";
import { dataset, hasObjects, hasServer, setup, state } from "anchorscope/core/context.js";
import { icon, swatch } from "anchorscope/core/controls.js";
import { fill, h, isPlainClick } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { ARROW_KEYS, ARROW_STEPS, shortcut } from "anchorscope/core/keys.js";

/** @import { Grid } from "anchorscope/browse/grid.js" */
/** @import { Changes } from "anchorscope/core/state.js" */
/** @import { Tile } from "anchorscope/api.js" */

const ROOM_FOR_MORE = 56; // CSS pixels; the button would hide most of a lower tile
const CAPTION_HEIGHT = 36; // CSS pixels that the caption needs under its tile

/** Tiles are painted on canvases, so this one element gives them a link, a caption and keys. */
export class Cursor {
  #grid;
  #caption = h("span", { class: "caption", "aria-live": "polite" });
  #link = h("a", { class: "cursor", tabindex: -1, hidden: true }, this.#caption);
  #more = h(
    "a",
    { class: "more-like-this", tabindex: -1, hidden: true, title: "More like this. Key: n" },
    icon("similar"),
  );
  /** @type {number | null} */
  #index = null;
  /** @type {Tile | undefined} */
  #captioned;

  /** @param {Grid} grid */
  constructor(grid) {
    this.#grid = grid;
    grid.content.append(this.#link, this.#more);
    grid.ondraw = () => this.#place();
    grid.content.addEventListener("pointermove", (event) => {
      // Under a finger, "More like this" would appear in time to take the tap.
      if (event.pointerType !== "touch") this.moveTo(grid.indexAt(event));
    });
    grid.content.addEventListener("pointerleave", () => this.moveTo(null));
    grid.content.addEventListener("click", (event) => {
      if (!isPlainClick(event)) return;
      event.preventDefault();
      const wantsMore = event.composedPath().includes(this.#more);
      this.#open(grid.indexAt(event), wantsMore ? moreLikeThis : opening);
    });
    grid.element.addEventListener("keydown", ({ key }) => {
      if (key === "Enter" && this.#inView) this.#open(this.#index);
    });
    shortcut("Browse", ARROW_KEYS, "Move through the grid", (key) => this.step(key));
    shortcut("Browse", ["Enter"], "Open the image");
    if (hasServer) {
      shortcut("Browse", ["n"], "More like this", () => this.#open(this.#index, moreLikeThis));
    }
  }

  /** The tile that it lies on, if that is in view. */
  get index() {
    return this.#inView ? this.#index : null;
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
    return layout.tops[row + 1] > top && layout.tops[row] < top + height;
  }

  /**
   * @param {number | null} index
   * @param {(tile: Tile) => Changes} changesFor
   */
  #open(index, changesFor = opening) {
    const tile = index === null ? undefined : this.#grid.store.tile(index);
    if (tile) state.go(changesFor(tile));
  }

  /**
   * Move by one tile, or onto the first visible one if the cursor is out of view.
   * @param {string} arrow
   */
  step(arrow) {
    const { layout, top, element } = this.#grid;
    if (!layout?.count) return;
    const index =
      this.#index !== null && this.#inView
        ? layout.neighbour(this.#index, ...ARROW_STEPS[arrow])
        : layout.firsts[layout.rowAt(top)];
    element.focus();
    this.#grid.reveal(index);
    this.moveTo(index);
  }

  #place() {
    const tile = this.#index === null ? undefined : this.#grid.store.tile(this.#index);
    const rect = this.#index === null ? null : this.#grid.rectOf(this.#index);
    this.#link.hidden = !tile || !rect;
    this.#more.hidden = !(hasServer && tile && !tile.prediction && rect && rect.h >= ROOM_FOR_MORE);
    if (!tile || !rect) return;
    const { x, y, w, h: height } = rect;
    Object.assign(this.#link.style, {
      left: `${x}px`,
      top: `${y}px`,
      width: `${w}px`,
      height: `${height}px`,
    });
    this.#link.href = state.link(opening(tile));
    Object.assign(this.#more.style, { left: `${x + w}px`, top: `${y}px` });
    this.#more.href = state.link(moreLikeThis(tile));
    const { clientWidth, clientHeight, scrollTop } = this.#grid.element;
    this.#link.classList.toggle("from-right", x > clientWidth / 2);
    this.#link.classList.toggle("above", y + height - scrollTop > clientHeight - CAPTION_HEIGHT);
    if (tile !== this.#captioned) fill(this.#caption, captionOf(tile));
    this.#captioned = tile;
  }
}

/**
 * The URL's changes that open a tile. A false positive opens with the object that it lies on, and an
 * object that was chosen for its anchors opens with them drawn, and one that was chosen by a
 * simulation opens in its first training sample.
 * @param {Tile} tile
 * @returns {Changes}
 */
function opening({ item, object, prediction = null, shapes }) {
  if (prediction !== null) return { item, prediction, object: shapes[0]?.id ?? null };
  const drawsAnchors = object !== null && state.asksAudit && state.get("layers") === null;
  const layers = drawsAnchors && { layers: [...state.layers, "positive"].join(",") };
  const sample = object !== null && state.asks(setup.training_keys) && { training_sample: "first" };
  return { item, prediction, object, ...layers, ...sample };
}

/** @param {Tile} tile */
function captionOf({ title, category, shapes }) {
  if (category === null) {
    return [h("b", {}, title), hasObjects && h("span", {}, counted(shapes.length, "object"))];
  }
  const { name, colour } = dataset.categories[category];
  return [swatch(colour), h("b", {}, name), h("span", {}, title)];
}
