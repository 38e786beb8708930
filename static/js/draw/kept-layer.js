// A layer with too many shapes to draw in each frame. It is drawn once, and its picture is kept.

import { context2d, h } from "anchorscope/core/dom.js";

/** @import { Camera } from "anchorscope/viewer/camera.js" */

export class KeptLayer {
  #canvas = h("canvas");
  /** @type {{camera: Camera, inputs: unknown[]} | null} What the picture was drawn for. */
  #drawn = null;

  /**
   * While the camera moves, the picture is only moved and scaled with it.
   * @param {CanvasRenderingContext2D} ctx In CSS pixels.
   * @param {Camera} camera
   * @param {boolean} isMoving
   * @param {unknown[]} inputs All that the picture depends on, beside the camera.
   * @param {(ctx: CanvasRenderingContext2D) => void} paint
   */
  draw(ctx, camera, isMoving, inputs, paint) {
    const canvas = this.#canvas;
    const isStale = this.#drawn?.inputs.some((input, k) => input !== inputs[k]);
    if (!this.#drawn || isStale || !(isMoving || camera.equals(this.#drawn.camera))) {
      canvas.width = ctx.canvas.width;
      canvas.height = ctx.canvas.height;
      const own = context2d(canvas);
      own.setTransform(ctx.getTransform());
      paint(own);
      this.#drawn = { camera, inputs };
    }
    const before = this.#drawn.camera;
    const { x, y } = camera.pointToScreen(before.toImage({ x: 0, y: 0 }));
    const scale = camera.zoom / before.zoom / devicePixelRatio;
    ctx.imageSmoothingEnabled = camera.zoom !== before.zoom;
    ctx.drawImage(canvas, x, y, canvas.width * scale, canvas.height * scale);
  }
}
