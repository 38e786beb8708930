// The picture of the map's dots. A pan moves it, and paints only the strips that come into view.

import { context2d, h } from "anchorscope/core/dom.js";

/** @import { Rect } from "anchorscope/draw/rect.js" */
/** @import { Points } from "anchorscope/map/points.js" */
/** @typedef {{background: number, dimmed: number, opacity: number, largest: number}} Style */

const INK = 0.14; // the share of the canvas that the points would cover if none overlapped
const LEAST_RADIUS = 0.5;
const DRIFT = 1.3; // a pan keeps the dots' radius until it is out by this factor

export class Dots {
  canvas = h("canvas");
  /** @type {{points: Points | null, look: string, radius: number, left: number, top: number}} */
  #last = { points: null, look: "", radius: 0, left: 0, top: 0 };

  /**
   * @param {Points | null} points
   * @param {Rect} view
   * @param {{width: number, height: number}} size In pixels, as is the style's largest radius.
   * @param {Style} style
   */
  update(points, view, { width, height }, style) {
    const [last, scale] = [this.#last, width / view.w];
    const [left, top] = [view.x, view.y].map((edge) => Math.round(edge * scale));
    const [dx, dy] = [left - last.left, top - last.top];
    const look = JSON.stringify([width, height, scale.toPrecision(9), style]);
    const even = Math.sqrt((INK * width * height) / ((points?.countIn(view) ?? 0) + 1) / Math.PI);
    const wanted = Math.max(Math.min(even, style.largest), LEAST_RADIUS);
    const isPan =
      points === last.points &&
      look === last.look &&
      Math.max(Math.abs(dx) / width, Math.abs(dy) / height) < 1 &&
      Math.max(wanted / last.radius, last.radius / wanted) < DRIFT;
    const radius = isPan ? last.radius : wanted;
    this.#last = { points, look, radius, left, top };

    if (!isPan) Object.assign(this.canvas, { width, height });
    const ctx = context2d(this.canvas);
    if (isPan) ctx.drawImage(this.canvas, -dx, -dy);
    const strips = [
      { x: dx > 0 ? width - dx : 0, y: 0, w: Math.abs(dx), h: height },
      { x: 0, y: dy > 0 ? height - dy : 0, w: width, h: Math.abs(dy) },
    ];
    const rim = 2 * Math.ceil(radius) + 2; // for the dots that reach in from outside
    for (const { x, y, w, h: tall } of isPan ? strips : [{ x: 0, y: 0, w: width, h: height }]) {
      if (!w || !tall) continue;
      const image = new ImageData(w + 2 * rim, tall + 2 * rim);
      new Int32Array(image.data.buffer).fill(style.background);
      points?.paint(image, { x: left + x - rim, y: top + y - rim }, scale, { ...style, radius });
      ctx.putImageData(image, x - rim, y - rim, rim, rim, w, tall);
    }
  }
}
