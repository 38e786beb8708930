// An image's own pixel values, and its channels one at a time.

import { dataset, hasObjects, hasServer, state } from "anchorscope/core/context.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { onDevicePixel, smoothsAt } from "anchorscope/draw/canvas.js";
import { canvasFont } from "anchorscope/draw/labels.js";

/** @import { Point, Rect } from "anchorscope/draw/rect.js" */
/** @import { Camera } from "anchorscope/viewer/camera.js" */
/** @typedef {Pick<Camera, "zoom" | "screen" | "toImage" | "toScreen">} Viewport */

export const CHANNELS = ["red", "green", "blue"];
export const ALL_CHANNELS = -1;
export const isGrey = dataset.packed_shape?.length === 2;
const NUMBERS_FROM_ZOOM = 22;
// Past these, a photo comes as a JPEG, whose values are not the file's. They repeat
// `app/storage/large_images.py` and `app/exports/offline/contents.py`.
export const SERVED_EXACT_PIXELS = 4_000_000;
const OFFLINE_EXACT_SIDE = 96;

/** The index in `CHANNELS` of the one that the URL asks for, or `ALL_CHANNELS`. */
export function chosenChannel() {
  return isGrey || hasObjects ? ALL_CHANNELS : CHANNELS.indexOf(state.get("channel") ?? "");
}

/** An image, whose values are read from it only when they are first needed. */
export class Pixels {
  #bitmap;
  /** @type {ImageData | undefined} */
  #read;
  /** @type {Map<number, HTMLCanvasElement>} */
  #channels = new Map();

  /** @param {ImageBitmap | HTMLCanvasElement} bitmap */
  constructor(bitmap) {
    this.#bitmap = bitmap;
  }

  /** Whether these are the source's own values. */
  get exact() {
    const { width, height } = this.#bitmap;
    if (dataset.packed_shape) return true;
    return hasServer
      ? width * height <= SERVED_EXACT_PIXELS
      : Math.max(width, height) <= OFFLINE_EXACT_SIDE;
  }

  get #data() {
    if (!this.#read) {
      const { width, height } = this.#bitmap;
      const ctx = context2d(h("canvas", { width, height }));
      ctx.drawImage(this.#bitmap, 0, 0);
      this.#read = ctx.getImageData(0, 0, width, height);
    }
    return this.#read;
  }

  /**
   * One value for grey and three for colour; none outside the image.
   * @param {Point} point
   */
  at({ x, y }) {
    const { width, height, data } = this.#data;
    if (x < 0 || y < 0 || x >= width || y >= height) return [];
    const start = 4 * (Math.floor(y) * width + Math.floor(x));
    return [...data.subarray(start, start + (isGrey ? 1 : 3))];
  }

  /**
   * One channel as grey, or the image itself for `ALL_CHANNELS`.
   * @param {number} channel
   * @returns {ImageBitmap | HTMLCanvasElement}
   */
  image(channel) {
    if (channel === ALL_CHANNELS) return this.#bitmap;
    const known = this.#channels.get(channel);
    if (known) return known;
    const { width, height, data } = this.#data;
    const grey = data.map((_, at) => (at % 4 === 3 ? 255 : data[at - (at % 4) + channel]));
    const canvas = h("canvas", { width, height });
    context2d(canvas).putImageData(new ImageData(grey, width, height), 0, 0);
    this.#channels.set(channel, canvas);
    return canvas;
  }

  /**
   * Draw the image, or one of its channels.
   * @param {CanvasRenderingContext2D} ctx In CSS pixels.
   * @param {Viewport} camera
   * @param {Rect} rect Where it lies, in image pixels.
   * @param {number} channel
   */
  draw(ctx, camera, rect, channel) {
    const image = this.image(channel);
    const { x, y, w, h } = camera.toScreen(rect);
    // Edges lie on the screen's own pixels, so that tiles meet without a seam.
    const [left, top, right, bottom] = [x, y, x + w, y + h].map(onDevicePixel);
    ctx.imageSmoothingEnabled = smoothsAt(w / image.width);
    ctx.drawImage(image, left, top, right - left, bottom - top);
  }

  /**
   * Whether `at` gives the source's own value at each of an image's pixels.
   * @param {{w: number, h: number}} size As the image's record declares it.
   */
  covers({ w, h }) {
    return this.exact && this.#bitmap.width === w && this.#bitmap.height === h;
  }

  /** Stop loading. */
  close() {}

  /**
   * The same image, small enough for its channels to be made at once.
   * @param {number} side
   * @returns {Pixels}
   */
  preview(side) {
    const scale = side / Math.max(this.#bitmap.width, this.#bitmap.height);
    if (scale >= 1) return this;
    const [width, height] = [this.#bitmap.width, this.#bitmap.height].map((length) =>
      Math.ceil(length * scale),
    );
    const canvas = h("canvas", { width, height });
    const ctx = context2d(canvas);
    ctx.imageSmoothingQuality = "medium";
    ctx.drawImage(this.#bitmap, 0, 0, width, height);
    return new Pixels(canvas);
  }

  /**
   * Write each pixel's value on it, once a single channel is zoomed far enough.
   * @param {CanvasRenderingContext2D} ctx In CSS pixels.
   * @param {Camera} camera
   */
  drawNumbers(ctx, camera) {
    const channel = isGrey ? 0 : chosenChannel();
    const { w: width, h: height } = camera.bounds;
    if (
      channel === ALL_CHANNELS ||
      camera.zoom < NUMBERS_FROM_ZOOM ||
      !this.covers(camera.bounds)
    ) {
      return;
    }
    const from = camera.toImage({ x: 0, y: 0 });
    const to = camera.toImage({ x: camera.screen.w, y: camera.screen.h });
    ctx.save();
    ctx.font = canvasFont(Math.min(camera.zoom * 0.36, 13));
    ctx.textAlign = "center";
    ctx.textBaseline = "middle";
    for (let y = Math.max(0, Math.floor(from.y)); y < Math.min(height, to.y); y++) {
      for (let x = Math.max(0, Math.floor(from.x)); x < Math.min(width, to.x); x++) {
        const value = this.at({ x, y })[channel];
        if (value === undefined) continue;
        const centre = camera.pointToScreen({ x: x + 0.5, y: y + 0.5 });
        ctx.fillStyle =
          value > 127 ? "rgb(0 0 0 / 0.75)" : `rgb(255 255 255 / ${value ? 0.8 : 0.2})`;
        ctx.fillText(String(value), centre.x, centre.y);
      }
    }
    ctx.restore();
  }
}
