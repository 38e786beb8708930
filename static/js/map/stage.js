// The map's canvas: its camera, its dots and thumbnails, and the lasso.

import { Loader } from "anchorscope/browse/loader.js";
import { moreLikeThis } from "anchorscope/browse/similar.js";
import { dataset, gridMode, source, state } from "anchorscope/core/context.js";
import { swatch } from "anchorscope/core/controls.js";
import { bitmapOf } from "anchorscope/core/decode.js";
import { toast } from "anchorscope/core/dialogs.js";
import { context2d, fill, h } from "anchorscope/core/dom.js";
import { count } from "anchorscope/core/format.js";
import { messageOf } from "anchorscope/core/http.js";
import { ARROW_STEPS } from "anchorscope/core/keys.js";
import { clamp } from "anchorscope/core/numbers.js";
import { ThumbnailQueue } from "anchorscope/core/thumbnails.js";
import { Latest, oncePerFrame } from "anchorscope/core/timing.js";
import { smoothsAt, strokeWith } from "anchorscope/draw/canvas.js";
import { pixelOf } from "anchorscope/map/colours.js";
import { Dots } from "anchorscope/map/dots.js";
import { EXTENT } from "anchorscope/map/points.js";
import { listenForGestures } from "anchorscope/viewer/gestures.js";

/** @import { TileId } from "anchorscope/api.js" */
/** @import { Point, Rect } from "anchorscope/draw/rect.js" */
/** @import { Cell, Points } from "anchorscope/map/points.js" */

const MARGIN = 24; // CSS pixels around the whole map, where it is of dots
const [LEAST_ZOOM, MOST_ZOOM] = [0.5, 1000];
const ZOOM_STEP = Math.SQRT2;
const PAN_STEP = 48; // CSS pixels
const LARGEST_DOT = 4; // its radius, in CSS pixels
const REACH = 12; // CSS pixels within which a dot is picked
const THUMBNAILS_UNDER = 1000; // points that would be in view if they were evenly spread
const LEAST_SIDE = dataset.packed_shape ? 36 : 54; // of a thumbnail, in CSS pixels
const THUMBNAIL_SIZE = 192; // the grid's, so the server may have them already
const NAME_SIZE = 14;
const CARD_SIDE = 128;
const MOST_CORNERS = 40; // of a lasso
const LEAST_AREA = 8; // square CSS pixels that a corner must add to it

/** The key of the lasso on the map that is shown. */
export const lassoKey = () => (gridMode() === "objects" ? "object_lasso" : "lasso");

export class MapStage {
  canvas = h("canvas", {
    tabindex: 0,
    role: "application",
    "aria-label":
      "Map. Arrows move it, plus and minus zoom, Enter opens what is at the centre, and r selects what is in view.",
  });
  #card = h("div", { class: "map-card", hidden: true, "aria-live": "polite" });
  #note = h("p", { class: "map-note hint", hidden: true });
  element = h("div", { class: "map-stage" }, this.canvas, this.#note, this.#card);
  /** Whether a drag draws a lasso, as one with Shift always does. */
  lassoing = false;
  /** False while the places are rough, since a lasso is on the finished map. */
  isFinished = false;
  onlasso = () => {};
  /** @type {(Point & {text: string})[]} The groups that have a place of their own. */
  names = [];
  /** @type {Points | null} */
  #points = null;
  /** @type {(row: number) => {label: string, colour: string}} */
  #groupOf = () => ({ label: "", colour: "" });
  #camera = { x: EXTENT / 2, y: EXTENT / 2, zoom: 1 };
  #dots = new Dots();
  #painted = ""; // what `#dots` shows
  /** @type {Cell[]} */
  #cells = [];
  /** @type {Point[] | null} */
  #drawing = null;
  /** @type {Point | null} On the canvas. */
  #pointer = null;
  /** @type {number | null} */
  #hovered = null;
  #carded = "";
  #naming = new Latest();
  #redraw = oncePerFrame(() => this.#draw());
  #queue = new ThumbnailQueue((tiles, size) => {
    const params = new URLSearchParams({ mode: gridMode(), size: String(size) });
    for (const { item } of JSON.parse(tiles)) params.append("row", item);
    return source.address("map/thumbnails", params);
  });
  /** @type {Loader<ImageBitmap>} */
  #thumbnails = new Loader({
    parallel: 64,
    spare: 600,
    release: (bitmap) => bitmap.close(),
    settled: this.#redraw,
  });

  constructor() {
    new ResizeObserver(this.#redraw).observe(this.element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", this.#redraw);
    listenForGestures(this.canvas, {
      hover: (point) => this.#point(point),
      click: (point) => this.#withTile(this.#pick(point), (tile) => state.go({ ...tile })),
      doubleClick: () => {},
      zoom: (factor, about) => this.zoom(factor, about),
      drag: (start, { shiftKey }) => this.#drag(start, shiftKey),
    });
    this.canvas.addEventListener("pointerup", () => this.#closeLasso(this.#drawing));
    this.canvas.addEventListener("pointercancel", () => this.#closeLasso(null));
    this.canvas.addEventListener("blur", () => this.#point(null));
    this.canvas.addEventListener("keydown", (event) => this.#key(event));
    state.watch(["map_at"], () => {
      const [x, y, zoom] = (state.get("map_at") ?? "").split(",").map(Number.parseFloat);
      const isGiven = [x, y, zoom].every(Number.isFinite);
      this.#camera = limited(isGiven ? { x, y, zoom } : { x: EXTENT / 2, y: EXTENT / 2, zoom: 1 });
      this.#redraw();
    });
    state.watch(["lasso", "object_lasso", "lasso!", "object_lasso!"], this.#redraw);
  }

  /**
   * @param {Points | null} points With their colours.
   * @param {(row: number) => {label: string, colour: string}} [groupOf]
   */
  show(points, groupOf) {
    this.#points = points;
    this.#groupOf = groupOf ?? this.#groupOf;
    this.#painted = this.#carded = "";
    this.#thumbnails.retry();
    this.element.ariaBusy = "true";
    this.#redraw();
  }

  /**
   * @param {number} factor
   * @param {Point} about On the canvas.
   */
  zoom(factor, about = this.#centre) {
    const [{ x, y, zoom }, fixed] = [this.#camera, this.#onMap(about)];
    const to = clamp(zoom * factor, LEAST_ZOOM, MOST_ZOOM);
    const kept = zoom / to;
    this.#moveTo(fixed.x + (x - fixed.x) * kept, fixed.y + (y - fixed.y) * kept, to);
  }

  get #centre() {
    return { x: this.element.clientWidth / 2, y: this.element.clientHeight / 2 };
  }

  /** CSS pixels for each unit of the map. */
  get #scale() {
    const { w, h: height } = this.#points?.size ?? { w: EXTENT, h: EXTENT };
    const margin = (this.#points?.count ?? 0) < THUMBNAILS_UNDER ? LEAST_SIDE : MARGIN;
    const [across, down] = [this.#centre.x, this.#centre.y].map((half) =>
      Math.max(2 * (half - margin), 1),
    );
    const least = EXTENT / 2;
    return (
      this.#camera.zoom * Math.min(across / Math.max(w, least), down / Math.max(height, least))
    );
  }

  /** @returns {Rect} */
  get #view() {
    const [w, height] = [2 * this.#centre.x, 2 * this.#centre.y].map((side) => side / this.#scale);
    return { x: this.#camera.x - w / 2, y: this.#camera.y - height / 2, w, h: height };
  }

  /** A thumbnail's side on the map. It changes in steps, so that they keep their places between. */
  get #side() {
    return ZOOM_STEP ** Math.ceil(Math.log(LEAST_SIDE / this.#scale) / Math.log(ZOOM_STEP));
  }

  /** @param {Point} point */
  #onMap({ x, y }) {
    const [view, scale] = [this.#view, this.#scale];
    return { x: view.x + x / scale, y: view.y + y / scale };
  }

  /** @type {(x: number, y: number, zoom: number) => void} */
  #moveTo = (x, y, zoom) => {
    const numbers = Object.values(limited({ x, y, zoom }));
    state.adjust({ map_at: numbers.map((each) => Number(each.toFixed(3))).join(",") });
  };

  /** @type {(across: number, down: number) => void} */
  #pan = (across, down) => {
    const { x, y, zoom } = this.#camera;
    this.#moveTo(x + across / this.#scale, y + down / this.#scale, zoom);
  };

  /**
   * @param {Point} start
   * @param {boolean} withShift
   * @returns {(to: Point, from: Point) => void}
   */
  #drag(start, withShift) {
    const isLasso = (this.lassoing || withShift) && this.isFinished;
    this.#drawing = isLasso ? [this.#onMap(start)] : null;
    return (to, from) => {
      if (isLasso) this.#drawing?.push(this.#onMap(to));
      else this.#pan(from.x - to.x, from.y - to.y);
      this.#point(null);
    };
  }

  /** @param {Point[] | null} corners */
  #closeLasso(corners) {
    this.#drawing = null;
    this.#redraw();
    if (!corners || corners.length < 3 || !this.isFinished) return;
    const digits = clamp(Math.ceil(Math.log10(this.#scale / 2)), 0, 3);
    const numbers = simplified(corners, LEAST_AREA / this.#scale ** 2).flatMap(({ x, y }) => [
      x,
      y,
    ]);
    const text = numbers.map((each) => Number(each.toFixed(digits))).join(" ");
    state.filter({ [lassoKey()]: text, [`${lassoKey()}!`]: null });
    this.onlasso();
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { x, y, w, h: height } = this.#view;
    const step = event.shiftKey ? PAN_STEP / 6 : PAN_STEP;
    if (key in ARROW_STEPS) this.#pan(ARROW_STEPS[key][0] * step, ARROW_STEPS[key][1] * step);
    else if ("+=-".includes(key)) this.zoom(key === "-" ? 1 / ZOOM_STEP : ZOOM_STEP);
    else if (key === "0") state.adjust({ map_at: null });
    else if (key === "Enter") this.#withTile(this.#hovered, (tile) => state.go({ ...tile }));
    else if (key === "n") this.#withTile(this.#hovered, (tile) => state.go(moreLikeThis(tile)));
    else if (key === "r") {
      const [right, bottom] = [x + w, y + height];
      this.#closeLasso([
        { x, y },
        { x: right, y },
        { x: right, y: bottom },
        { x, y: bottom },
      ]);
    } else return;
    event.preventDefault();
    if (key in ARROW_STEPS || "+=-0".includes(key)) this.#point(this.#centre);
  }

  /** @param {Point | null} point */
  #point(point) {
    this.#pointer = point;
    this.#redraw();
  }

  /** @param {Point} point */
  #pick(point) {
    const place = this.#onMap(point);
    if (!this.#cells.length) return this.#points?.nearest(place, REACH / this.#scale) ?? null;
    const [column, line] = [place.x, place.y].map((each) => Math.floor(each / this.#side));
    return this.#cells.find((cell) => cell.column === column && cell.line === line)?.row ?? null;
  }

  /**
   * @param {number | null} row
   * @param {(tile: TileId) => void} callback
   */
  #withTile(row, callback) {
    if (row === null) return;
    this.canvas.ariaBusy = "true";
    tileAt(row)
      .then(callback, (error) => toast(messageOf(error)))
      .finally(() => this.canvas.removeAttribute("aria-busy"));
  }

  /** @param {number} row */
  #thumbnailKey = (row) => `${gridMode()} ${row}`;

  #draw() {
    const { clientWidth, clientHeight } = this.element;
    const ratio = Math.min(devicePixelRatio, 2);
    const [width, height] = [clientWidth, clientHeight].map((side) => Math.round(side * ratio));
    if (!width || !height) return;
    if (width !== this.canvas.width || height !== this.canvas.height) {
      Object.assign(this.canvas, { width, height });
    }
    const style = getComputedStyle(this.element);
    const [view, scale, side] = [this.#view, this.#scale * ratio, this.#side];
    this.#paintDots(view, ratio, style);
    const ctx = context2d(this.canvas);
    ctx.drawImage(this.#dots.canvas, 0, 0);
    /** @param {Point} place */
    const onCanvas = ({ x, y }) => ({ x: (x - view.x) * scale, y: (y - view.y) * scale });

    this.#hovered = this.#pointer && this.#pick(this.#pointer);
    // Dots at a thumbnail's edge would show as specks around it.
    ctx.fillStyle = style.backgroundColor;
    for (const { row, column, line } of this.#cells) {
      if (!this.#thumbnails.get(this.#thumbnailKey(row))) continue;
      const { x, y } = onCanvas({ x: column * side, y: line * side });
      const rim = LARGEST_DOT * ratio;
      ctx.fillRect(x - rim, y - rim, side * scale + 2 * rim, side * scale + 2 * rim);
    }
    const marks = new Path2D();
    for (const { row, column, line } of this.#cells) {
      const { x, y } = onCanvas({ x: column * side, y: line * side });
      const [left, top] = [Math.round(x + ratio), Math.round(y + ratio)];
      const size = Math.round(side * scale - 2 * ratio);
      const bitmap = this.#thumbnails.get(this.#thumbnailKey(row));
      if (bitmap) {
        ctx.fillStyle = this.#groupOf(row).colour;
        ctx.fillRect(left, top, size, size);
        drawSquare(ctx, bitmap, left + 2 * ratio, top + 2 * ratio, size - 4 * ratio);
      }
      if (row === this.#hovered) marks.rect(left, top, size, size);
    }
    if (this.#points && this.#hovered !== null && !this.#cells.length) {
      const { x, y } = onCanvas(this.#points.placeOf(this.#hovered));
      marks.arc(x, y, (LARGEST_DOT + 2) * ratio, 0, 2 * Math.PI);
    }
    for (const corners of this.#drawing ? [this.#drawing] : this.isFinished ? lassos() : []) {
      for (const [k, { x, y }] of corners.map(onCanvas).entries()) {
        marks[k ? "lineTo" : "moveTo"](x, y);
      }
      marks.closePath();
    }
    ctx.lineJoin = "round";
    for (const { text, ...place } of this.#cells.length ? [] : this.names) {
      drawName(ctx, text, onCanvas(place), ratio, style);
    }
    strokeWith(ctx, marks, style.backgroundColor, 4 * ratio);
    strokeWith(ctx, marks, style.color, 1.5 * ratio);

    const rows = [this.#hovered ?? [], this.#cells.map(({ row }) => row)].flat();
    this.#thumbnails.want(rows, this.#thumbnailKey, async (row, signal) =>
      bitmapOf(
        await this.#queue.file(
          { item: String(row), object: null, prediction: null, box: null },
          THUMBNAIL_SIZE,
          signal,
        ),
      ),
    );
    this.#showNote();
    this.#showCard();
    this.canvas.classList.toggle("on-point", this.#hovered !== null);
    this.element.ariaBusy = String(this.#thumbnails.busy);
  }

  /**
   * Paint the dots and choose the thumbnails, unless they are as they were.
   * @param {Rect} view
   * @param {number} ratio Pixels of the canvas for each of CSS.
   * @param {CSSStyleDeclaration} style
   */
  #paintDots(view, ratio, { backgroundColor, borderColor }) {
    const [points, canvas] = [this.#points, this.canvas];
    const shown = JSON.stringify([view, canvas.width, canvas.height, backgroundColor]);
    if (shown === this.#painted) return;
    this.#painted = shown;
    const isClose = points && points.selected < THUMBNAILS_UNDER * this.#camera.zoom ** 2;
    this.#cells = isClose ? points.mosaic(view, this.#side) : [];
    const [opacity, largest] = isClose ? [0.5, 2.5 * ratio] : [0.85, LARGEST_DOT * ratio];
    const [background, dimmed] = [backgroundColor, borderColor].map(pixelOf);
    this.#dots.update(points, view, canvas, { background, dimmed, opacity, largest });
  }

  /** Say so where thumbnails hide other points. */
  #showNote() {
    const shown = this.#cells.length;
    const total = this.#cells.reduce((sum, cell) => sum + cell.count, 0);
    this.#note.hidden = shown === total;
    this.#note.textContent = `Showing ${count(shown)} of the ${count(total)} ${gridMode()} here. Zoom in for more.`;
  }

  /** Beside the pointer: the point's picture, group and ID. */
  #showCard() {
    const [row, pointer, card] = [this.#hovered, this.#pointer, this.#card];
    card.hidden = row === null;
    if (row === null || !pointer) return;
    card.style.left = `${pointer.x}px`;
    card.style.top = `${pointer.y}px`;
    card.classList.toggle("from-right", pointer.x > this.#centre.x);
    card.classList.toggle("above", pointer.y > this.#centre.y);
    const bitmap = this.#thumbnails.get(this.#thumbnailKey(row));
    const others = (this.#cells.find((cell) => cell.row === row)?.count ?? 1) - 1;
    const shown = `${row} ${others} ${Boolean(bitmap)}`;
    if (shown === this.#carded) return;
    this.#carded = shown;
    const picture = h("canvas", { width: 2 * CARD_SIDE, height: 2 * CARD_SIDE });
    if (bitmap) drawSquare(context2d(picture), bitmap, 0, 0, 2 * CARD_SIDE);
    const { label, colour } = this.#groupOf(row);
    const name = h("span", { class: "hint name" }, "…");
    fill(
      card,
      picture,
      h("span", { class: "row tight" }, swatch(colour), h("b", { class: "name" }, label)),
      name,
      others > 0 && h("span", { class: "hint" }, `and ${count(others)} more here`),
    );
    this.#naming.run(
      (signal) => tileAt(row, signal),
      ({ item, object }) => fill(name, object === null ? item : `object ${object}`),
      () => fill(name),
    );
  }
}

/**
 * @param {number} row
 * @param {AbortSignal} [signal]
 * @returns {Promise<TileId>}
 */
function tileAt(row, signal) {
  const params = new URLSearchParams({ mode: gridMode(), row: String(row) });
  return source.call("GET", "map/tile", { params, signal });
}

/** @param {{x: number, y: number, zoom: number}} camera */
function limited({ x, y, zoom }) {
  return {
    x: clamp(x, 0, EXTENT),
    y: clamp(y, 0, EXTENT),
    zoom: clamp(zoom, LEAST_ZOOM, MOST_ZOOM),
  };
}

/** The corners of the URL's lassos. */
function lassos() {
  return [...state.all(lassoKey()), ...state.all(`${lassoKey()}!`)].map((text) => {
    const numbers = text
      .trim()
      .split(/[\s,]+/)
      .map(Number);
    return numbers.flatMap((x, k) => (k % 2 ? [] : { x, y: numbers[k + 1] }));
  });
}

/**
 * A polygon that is short enough for a link. The corners that change its area least go first.
 * @param {Point[]} corners
 * @param {number} leastArea
 */
function simplified(corners, leastArea) {
  const kept = [...corners];
  while (kept.length > 3) {
    const areas = kept.map(({ x, y }, k) => {
      const [a, b] = [kept[(k || kept.length) - 1], kept[(k + 1) % kept.length]];
      return Math.abs((a.x - x) * (b.y - y) - (a.y - y) * (b.x - x)) / 2;
    });
    const least = Math.min(...areas);
    if (least >= leastArea && kept.length <= MOST_CORNERS) break;
    kept.splice(areas.indexOf(least), 1);
  }
  return kept;
}

/**
 * Fill a square with the middle of a bitmap.
 * @param {CanvasRenderingContext2D} ctx
 * @param {ImageBitmap} bitmap
 * @param {number} x
 * @param {number} y
 * @param {number} size
 */
function drawSquare(ctx, bitmap, x, y, size) {
  const side = Math.min(bitmap.width, bitmap.height);
  const [left, top] = [(bitmap.width - side) / 2, (bitmap.height - side) / 2];
  ctx.imageSmoothingEnabled = size < 2 * side || smoothsAt(size / side);
  ctx.drawImage(bitmap, left, top, side, side, x, y, size, size);
}

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {string} text
 * @param {Point} centre
 * @param {number} ratio
 * @param {CSSStyleDeclaration} style
 */
function drawName(ctx, text, { x, y }, ratio, { color, backgroundColor, fontFamily }) {
  Object.assign(ctx, { textAlign: "center", textBaseline: "middle", lineWidth: 5 * ratio });
  Object.assign(ctx, { fillStyle: color, strokeStyle: backgroundColor });
  ctx.font = `600 ${NAME_SIZE * ratio}px ${fontFamily}`;
  ctx.strokeText(text, x, y);
  ctx.fillText(text, x, y);
}
