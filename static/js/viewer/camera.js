// Which part of the image the stage shows. It lives in the URL as `zoom`, `x` and `y`.

import { state } from "anchorscope/core/context.js";
import { clamp } from "anchorscope/core/numbers.js";
import { onDevicePixel } from "anchorscope/draw/canvas.js";
import { union } from "anchorscope/draw/rect.js";

/** @import { Point, Rect } from "anchorscope/draw/rect.js" */

export const CAMERA_KEYS = ["zoom", "x", "y"];
const MIN_ZOOM = 0.0005;
const MAX_ZOOM = 96;
const WHOLE_ZOOM_FROM = 6; // a tiny image fits at a whole zoom, so that its pixels are equal
const FRAMING_ZOOM = 12; // the closest that zooming to an object goes
const MAX_CENTRE = 1e7;
const MOST_GROWTH = 2; // of the fitted view's sides, to take in a box outside the image
const MARGIN = 20; // CSS pixels around a fitted image

/**
 * The mapping between image and screen for the URL as it is now. Its moves write to the URL, so a
 * camera is made afresh for each use.
 */
export class Camera {
  /**
   * @param {Rect} screen CSS pixels.
   * @param {Rect} bounds The image, or the network's input, in image pixels.
   * @param {Rect[]} outside The boxes that reach beyond the image.
   * @param {Rect[]} reachable Others that do, for which the fitted view does not grow.
   */
  constructor(screen, bounds, outside, reachable = []) {
    this.screen = screen;
    this.bounds = bounds;
    /** As far as the view can be moved. */
    this.reach = [...outside, ...reachable].reduce(union, bounds);
    const isNear = (/** @type {Rect} */ box) => {
      const { w, h } = union(bounds, box);
      return w <= MOST_GROWTH * bounds.w && h <= MOST_GROWTH * bounds.h;
    };
    /** What is shown when the URL has no zoom. */
    this.fitted = outside.filter(isNear).reduce(union, bounds);
    const { x, y, w, h } = this.fitted;
    const fit = Math.min((screen.w - 2 * MARGIN) / w, (screen.h - 2 * MARGIN) / h);
    /** The zoom at which all of `fitted` is on screen. */
    this.fit = clamp(fit > WHOLE_ZOOM_FROM ? Math.floor(fit) : fit, MIN_ZOOM, MAX_ZOOM);
    /** CSS pixels for each image pixel. */
    this.zoom = state.number("zoom", MIN_ZOOM, MAX_ZOOM) ?? this.fit;
    this.centre = {
      x: state.number("x", -MAX_CENTRE, MAX_CENTRE) ?? x + w / 2,
      y: state.number("y", -MAX_CENTRE, MAX_CENTRE) ?? y + h / 2,
    };
    /** Where the image's top-left corner is on screen. */
    this.origin = {
      x: onDevicePixel(screen.w / 2 - this.centre.x * this.zoom),
      y: onDevicePixel(screen.h / 2 - this.centre.y * this.zoom),
    };
  }

  /** @param {Camera} other */
  equals({ zoom, origin }) {
    return zoom === this.zoom && origin.x === this.origin.x && origin.y === this.origin.y;
  }

  /** @param {Point} point On screen. */
  toImage({ x, y }) {
    return { x: (x - this.origin.x) / this.zoom, y: (y - this.origin.y) / this.zoom };
  }

  /**
   * @param {Rect} rect Image pixels; its sides may be negative.
   * @returns {Rect}
   */
  toScreen({ x, y, w, h }) {
    const { zoom, origin } = this;
    const left = Math.min(x, x + w);
    const top = Math.min(y, y + h);
    return {
      x: origin.x + left * zoom,
      y: origin.y + top * zoom,
      w: Math.abs(w) * zoom,
      h: Math.abs(h) * zoom,
    };
  }

  /**
   * A point's place on screen.
   * @param {Point} point Image pixels.
   */
  pointToScreen({ x, y }) {
    return { x: this.origin.x + x * this.zoom, y: this.origin.y + y * this.zoom };
  }

  /**
   * Draw in image pixels.
   * @param {CanvasRenderingContext2D} ctx In CSS pixels.
   * @param {() => void} draw
   */
  inImage(ctx, draw) {
    ctx.save();
    ctx.translate(this.origin.x, this.origin.y);
    ctx.scale(this.zoom, this.zoom);
    draw();
    ctx.restore();
  }

  /**
   * @param {number} factor
   * @param {Point} about The point on screen that stays where it is.
   */
  zoomBy(factor, about = { x: this.screen.w / 2, y: this.screen.h / 2 }) {
    const zoom = clamp(this.zoom * factor, Math.min(this.fit / 3, 1), MAX_ZOOM);
    const shift = 1 / this.zoom - 1 / zoom;
    this.#moveTo(
      zoom,
      this.centre.x + (about.x - this.screen.w / 2) * shift,
      this.centre.y + (about.y - this.screen.h / 2) * shift,
    );
  }

  /**
   * @param {number} dx CSS pixels.
   * @param {number} dy
   */
  panBy(dx, dy) {
    this.#moveTo(this.zoom, this.centre.x - dx / this.zoom, this.centre.y - dy / this.zoom);
  }

  /** @param {Rect} rect Image pixels, to be shown with its surroundings. */
  frame(rect) {
    const zoom = 0.5 * Math.min(this.screen.w / Math.abs(rect.w), this.screen.h / Math.abs(rect.h));
    this.centreOn(rect, clamp(zoom, this.fit, Math.max(FRAMING_ZOOM, this.fit)));
  }

  /**
   * @param {Rect} rect Image pixels.
   * @param {number} zoom
   */
  centreOn({ x, y, w, h }, zoom) {
    this.#moveTo(zoom, x + w / 2, y + h / 2);
  }

  /**
   * Write a view to the URL. Its centre stays near the image, so the image cannot leave the screen.
   * @param {number} zoom
   * @param {number} x
   * @param {number} y
   */
  #moveTo(zoom, x, y) {
    /** @type {(value: number, start: number, length: number) => number} */
    const near = (value, start, length) =>
      Number(clamp(value, start - length / 4, start + 1.25 * length).toFixed(2));
    const { reach } = this;
    state.adjust({
      zoom: Number(zoom.toPrecision(4)),
      x: near(x, reach.x, reach.w),
      y: near(y, reach.y, reach.h),
    });
  }
}
