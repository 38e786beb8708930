// Moving, resizing or drawing a box on the viewer's stage. Nothing is edited until it is saved.

import { button } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { size } from "anchorscope/core/format.js";
import { ARROW_KEYS, ARROW_STEPS, shortcut } from "anchorscope/core/keys.js";
import { clamp } from "anchorscope/core/numbers.js";
import { DARK, strokeWith } from "anchorscope/draw/canvas.js";
import { rectAround, turned, uprightRect } from "anchorscope/draw/rect.js";
import { pickCategory } from "anchorscope/edits/category-picker.js";
import { postEdit } from "anchorscope/edits/store.js";

/** @import { Shape } from "anchorscope/api.js" */
/** @import { Point, Rect } from "anchorscope/draw/rect.js" */
/** @import { Drag } from "anchorscope/viewer/gestures.js" */
/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */
/** @typedef {[across: number, down: number]} Handle Each is -1, 0 or 1. The middle moves the box. */

const GRIP = matchMedia("(pointer: coarse)").matches ? 18 : 8; // CSS pixels around an edge
const HANDLE = 7;
const NEW_SIDE = 90;
const CURSORS = ["nwse", "ns", "nesw", "ew", "", "ew", "nesw", "ns", "nwse"];

export class BoxTool {
  /** Its part of the bar under the stage. */
  element = h("div", {
    class: "row box-tool",
    role: "group",
    "aria-label": "Box",
    hidden: true,
  });
  #status = h("b");
  #advice = h("p", { class: "hint name" });
  #saveButton = button("Save", () => this.#save(), {
    class: "button primary",
    title: "Key: Enter",
  });
  #viewing;
  #stage;
  /** @type {{item: string, object: string | null} | null} */
  #target = null;
  /** @type {Rect | null} In image pixels, which are turned until a rotated box is upright. */
  #box = null;
  #radians = 0;
  /** @type {Point[]} Of a rotated box before the edit, turned likewise. */
  #corners = [];
  #hasChanged = false;
  #isDrawing = false;

  /**
   * @param {Viewing} viewing
   * @param {Stage} stage
   */
  constructor(viewing, stage) {
    this.#viewing = viewing;
    this.#stage = stage;
    const cancel = button("Cancel", () => this.stop(), { title: "Key: Esc" });
    fill(
      this.element,
      this.#status,
      this.#advice,
      h("div", { class: "row" }, cancel, this.#saveButton),
    );
    viewing.on(["item", "chosen"], () => {
      const { item, chosen, sample } = viewing;
      const isSame =
        item?.id === this.#target?.item && (chosen?.id ?? null) === this.#target?.object;
      if (this.#target && (sample || !isSame)) this.stop();
    });
    document.addEventListener("keydown", (event) => this.#press(event));
    stage.canvas.addEventListener("pointerup", () => this.#isDrawing && this.#save());
    shortcut("Viewer", ARROW_KEYS, "Move the box that is being edited; with Shift, resize it");
    shortcut("Viewer", ["Enter"], "Save that box");
  }

  /** @param {Shape | null} shape With none, a new box is drawn. */
  start(shape) {
    const { item } = this.#viewing;
    if (!item) return;
    this.stop();
    if (!shape) this.#viewing.choose(null);
    this.#target = { item: item.id, object: shape?.id ?? null };
    this.#stage.tool = this;
    this.element.hidden = false;
    this.#radians = ((shape?.rotated?.[2] ?? 0) * Math.PI) / 180;
    this.#corners = (shape?.corners ?? []).flatMap((x, k, all) =>
      k % 2 ? [] : turned({ x, y: all[k + 1] }, -this.#radians),
    );
    const upright = shape?.box ? uprightRect(shape.box) : null;
    this.#show(this.#corners.length ? rectAround(this.#corners) : upright, false);
    this.#stage.canvas.focus();
  }

  stop() {
    if (this.element.contains(document.activeElement)) this.#stage.canvas.focus();
    [this.#target, this.#stage.tool, this.element.hidden] = [null, null, true];
    this.#stage.canvas.style.cursor = "";
    this.#stage.redraw();
  }

  /** @param {Point} point On screen. */
  cursorAt(point) {
    const handle = this.#handleAt(point);
    if (!handle) return this.#box ? "grab" : "crosshair";
    const way = CURSORS[3 * handle[1] + handle[0] + 4];
    return way ? `${way}-resize` : "move";
  }

  /**
   * What a drag from a point does, unless it is left to pan.
   * @param {Point} start On screen.
   * @returns {Drag | null}
   */
  drag(start) {
    const [box, handle] = [this.#box, this.#handleAt(start)];
    if (box && !handle) return null;
    const from = this.#toBox(start);
    return (to) => {
      const { x, y } = this.#toBox(to);
      this.#isDrawing = !box;
      this.#pull(box ?? { ...from, w: 0, h: 0 }, handle ?? [1, 1], x - from.x, y - from.y);
    };
  }

  /** @param {CanvasRenderingContext2D} ctx In CSS pixels. */
  draw(ctx) {
    if (!this.#box) return;
    const { camera } = this.#stage;
    const { x, y, w, h } = this.#box;
    /** @type {(k: number) => Point} One of the nine places of `CURSORS`, on screen. */
    const place = (k) => {
      const own = { x: x + ((k % 3) * w) / 2, y: y + (Math.floor(k / 3) * h) / 2 };
      return camera.toScreen({ ...turned(own, this.#radians), w: 0, h: 0 });
    };
    const [outline, outside, handles] = [new Path2D(), new Path2D(), new Path2D()];
    for (const corner of [0, 2, 8, 6].map(place)) outline.lineTo(corner.x, corner.y);
    outline.closePath();
    const image = camera.toScreen(camera.bounds);
    outside.rect(image.x, image.y, image.w, image.h);
    ctx.save();
    ctx.clip(outside);
    outside.addPath(outline);
    ctx.fillStyle = "rgb(0 0 0 / 0.35)";
    ctx.fill(outside, "evenodd");
    ctx.restore();
    for (const [k, way] of CURSORS.entries()) {
      const { x: left, y: top } = place(k);
      if (way) handles.rect(left - HANDLE / 2, top - HANDLE / 2, HANDLE, HANDLE);
    }
    strokeWith(ctx, outline, DARK, 3.5);
    strokeWith(ctx, outline, "white", 1.5);
    strokeWith(ctx, handles, DARK, 2);
    ctx.fillStyle = "white";
    ctx.fill(handles);
  }

  /** @param {Point} point On screen. */
  #toBox(point) {
    return turned(this.#stage.camera.toImage(point), -this.#radians);
  }

  /**
   * @param {Point} point On screen.
   * @returns {Handle | null}
   */
  #handleAt(point) {
    if (!this.#box) return null;
    const [{ x, y, w, h }, own, { zoom }] = [this.#box, this.#toBox(point), this.#stage.camera];
    /** @type {(at: number, length: number) => number} */
    const side = (at, length) => {
      const inside = Math.min(GRIP, length / 3);
      if (at < -GRIP || at > length + GRIP) return Number.NaN;
      return at < inside ? -1 : Number(at > length - inside);
    };
    const [across, down] = [side((own.x - x) * zoom, w * zoom), side((own.y - y) * zoom, h * zoom)];
    return Number.isNaN(across + down) ? null : [across, down];
  }

  /**
   * Pull a handle by some image pixels. The box stays inside the image, or comes no further out.
   * A rotated one is clipped when it is saved.
   * @param {Rect} box
   * @param {Handle} handle
   * @param {number} dx
   * @param {number} dy
   */
  #pull(box, [across, down], dx, dy) {
    const { width = 0, height = 0 } = this.#viewing.item ?? {};
    /** @type {(low: number, length: number, side: number, by: number, limit: number) => number[]} */
    const along = (low, length, side, by, limit) => {
      const ends = [low + (side < 0 ? by : 0), low + length + (side > 0 ? by : 0)];
      if (this.#corners.length) {
        return across || down ? [ends[0], ends[1] - ends[0]] : [low + by, length];
      }
      if (!across && !down) {
        return [clamp(low + by, Math.min(low, 0), Math.max(low, limit - length)), length];
      }
      const [first, last] = ends.map((end) => clamp(end, 0, limit));
      return [first, last - first];
    };
    const [[x, w], [y, h]] = [
      along(box.x, box.w, across, dx, width),
      along(box.y, box.h, down, dy, height),
    ];
    this.#show(uprightRect([x, y, w, h]), true);
  }

  /**
   * @param {Rect | null} box
   * @param {boolean} hasChanged
   */
  #show(box, hasChanged) {
    [this.#box, this.#hasChanged] = [box, hasChanged];
    fill(this.#status, box ? size(box.w, box.h) : "Drag to draw a box");
    fill(this.#advice, box && "Drag it or its edges, or use the arrow keys.");
    this.#saveButton.disabled = !hasChanged;
    this.#stage.redraw();
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { key, shiftKey } = event;
    if (!this.#target || ![...ARROW_KEYS, "Enter", "Escape"].includes(key)) return;
    const hasOwnUse = `dialog, input, select, textarea${key === "Enter" ? ", button, a" : ""}`;
    if (event.target instanceof Element && event.target.closest(hasOwnUse)) return;
    event.preventDefault();
    if (key === "Escape") return this.stop();
    if (key === "Enter") return this.#save();
    const { centre, zoom } = this.#stage.camera;
    const side = Math.max(Math.round(NEW_SIDE / zoom), 4);
    const box = this.#box ?? { x: centre.x - side / 2, y: centre.y - side / 2, w: side, h: side };
    const [dx, dy] = ARROW_STEPS[key].map((way) => way * Math.max(1, Math.round(1 / zoom)));
    const { x, y } = turned({ x: dx, y: dy }, shiftKey ? 0 : -this.#radians);
    this.#pull(box, shiftKey ? [1, 1] : [0, 0], x, y);
  }

  /** @param {Rect} rect Gives the corners that a rotated box has in this one, in the image. */
  #cornersIn(rect) {
    const old = rectAround(this.#corners);
    return this.#corners.map(({ x, y }) => {
      const [across, down] = [(x - old.x) / (old.w || 1), (y - old.y) / (old.h || 1)];
      return turned({ x: rect.x + across * rect.w, y: rect.y + down * rect.h }, this.#radians);
    });
  }

  async #save() {
    const [target, rect] = [this.#target, this.#box];
    this.#isDrawing = false;
    if (!target || !rect || !this.#hasChanged) return this.stop();
    const points = this.#cornersIn(rect);
    const around = points.length ? rectAround(points) : rect;
    const box = [around.x, around.y, around.w, around.h].map((value) => Number(value.toFixed(2)));
    const corners = points.length ? points.flatMap(({ x, y }) => [x, y]) : undefined;
    const category = target.object === null ? await pickCategory("Label the new box") : undefined;
    if (category === null) return; // the box stays, to be adjusted
    this.#show(rect, false); // so that it is not saved twice
    const answer = await postEdit(
      target.object === null
        ? { action: "add", items: [target.item], category, box }
        : { action: "box", objects: [target.object], box, corners },
    );
    if (this.#target !== target) return;
    if (answer) this.stop();
    else this.#show(rect, true);
  }
}
