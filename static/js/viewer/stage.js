// The viewer's canvas: when it is drawn, and what the pointer does on it.

import { gridMode, hasObjects, hasServer, state } from "anchorscope/core/context.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { oncePerFrame } from "anchorscope/core/timing.js";
import { EDGE_TOLERANCE, FAR, rectOf, uprightRect } from "anchorscope/draw/rect.js";
import { pickShape } from "anchorscope/draw/shapes.js";
import { sampleOf, wantsSample } from "anchorscope/lab/sample.js";
import { trialDrag, trialPartAt } from "anchorscope/lab/trial.js";
import { CAMERA_KEYS, Camera } from "anchorscope/viewer/camera.js";
import { listenForGestures } from "anchorscope/viewer/gestures.js";
import { ALL_CHANNELS, Pixels } from "anchorscope/viewer/pixels.js";
import { StagePainter } from "anchorscope/viewer/stage-painter.js";
import { hasTiles, TiledPixels } from "anchorscope/viewer/tiles.js";
import { FITTED } from "anchorscope/viewer/url-keys.js";

/** @import { ItemView, Prediction, Shape } from "anchorscope/api.js" */
/** @import { Point, Rect } from "anchorscope/draw/rect.js" */
/** @import { BoxTool } from "anchorscope/edits/box-tool.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const PICK_SLACK = 3; // CSS pixels
const TOO_SMALL_TO_SEE = 32; // CSS pixels, along an object's longer side

const subjectInUrl = () => String(state.pick(["item", "object"]));

/** @param {ItemView} item */
function boxesOutside({ shapes, width, height }) {
  return shapes
    .flatMap(({ box }) => (box?.every((value) => Math.abs(value) < FAR) ? uprightRect(box) : []))
    .filter(({ x, y, w, h }) => Math.max(-x, -y, x + w - width, y + h - height) > EDGE_TOLERANCE);
}

export class Stage {
  canvas = h("canvas", { class: "stage", tabindex: 0, role: "img", "aria-label": "The image" });
  /** @type {Pixels | null} */
  pixels = null;
  /** @type {BoxTool | null} While a box is edited, it has the pointer. */
  tool = null;
  /** Called after each frame that the stage draws. */
  ondraw = () => {};
  redraw = oncePerFrame(() => this.#draw());
  #painter = new StagePainter(this.redraw);
  #viewing;
  /** @type {Rect[]} */
  #outside = [];
  /** The image and object that were last shown. A link's own view of them is left as it is. */
  #subject = subjectInUrl();
  /** The training sample that was last shown. */
  #sample = sampleOf();
  /** @type {number | null} The zoom to return to, after samples that lack the chosen object. */
  #pausedZoom = null;

  /** @param {Viewing} viewing */
  constructor(viewing) {
    this.#viewing = viewing;
    viewing.on(["item"], () => {
      if (!viewing.image || viewing.image !== this.pixels?.image(ALL_CHANNELS)) this.#takeImage();
      this.#outside = viewing.item && !viewing.sample ? boxesOutside(viewing.item) : [];
    });
    viewing.on(["item", "chosen", "anchors", "hovered", "suppressed"], this.redraw);
    viewing.on(["item", "place"], () => this.#closeIn());
    viewing.on(["item"], () => queueMicrotask(() => this.#follow()));
    viewing.on(["pointer"], () => state.layers.has("probe") && this.redraw());
    state.watch([...CAMERA_KEYS, "layers", "opacity", "channel", "anchor", "trial"], this.redraw);
    new ResizeObserver(() => this.#draw()).observe(this.canvas);
    listenForGestures(this.canvas, {
      hover: (point) => {
        if (this.tool) {
          this.canvas.style.cursor = point ? this.tool.cursorAt(point) : "";
          return viewing.point(point && this.camera.toImage(point));
        }
        const part = point && trialPartAt(this.camera, point);
        this.canvas.dataset.trial = String(part);
        viewing.hover(point && part === null ? this.#shapeAt(point) : null);
        viewing.point(point && this.camera.toImage(point));
      },
      click: (point) => this.tool || this.#click(point),
      doubleClick: (point) => this.zoomTo(this.#shapeAt(point)),
      drag: (start, { shiftKey }) =>
        (this.tool
          ? this.tool.drag(start)
          : trialDrag(this.camera, start, shiftKey && hasObjects && hasServer && !wantsSample())) ??
        ((to, from) => this.camera.panBy(to.x - from.x, to.y - from.y)),
      zoom: (factor, about) => this.camera.zoomBy(factor, about),
    });
  }

  get camera() {
    const { item, anchors, sample, chosen } = this.#viewing;
    const screen = { x: 0, y: 0, w: this.canvas.clientWidth, h: this.canvas.clientHeight };
    const image = { x: 0, y: 0, w: item?.width ?? 1, h: item?.height ?? 1 };
    const bounds = anchors && state.layers.has("input") ? anchors.inputRect : image;
    // Samples all keep one size on screen, wherever the crop has left the chosen box.
    const reachable = sample && chosen?.box ? [uprightRect(chosen.box)] : [];
    return new Camera(screen, bounds, this.#outside, reachable);
  }

  /** @param {Shape | Prediction | null} shape With none, the whole image is shown. */
  zoomTo(shape) {
    if (shape?.box) this.camera.frame(rectOf(shape.box));
    else state.adjust(FITTED);
  }

  #takeImage() {
    const viewing = this.#viewing;
    const { image, item, sample } = viewing;
    const show = () => {
      this.redraw();
      viewing.point(viewing.pointer); // its values may have come
    };
    this.pixels?.close();
    this.pixels =
      image && item && !sample && hasTiles(item)
        ? new TiledPixels(image, item, (load) => viewing.track(load).then(show, () => {}))
        : image && new Pixels(image);
  }

  /** Coming from a crop of a tiny object, zoom to it. */
  #closeIn() {
    const { chosen, isCurrent } = this.#viewing;
    const isLoading = state.get("item") !== null && !isCurrent;
    if (isLoading || subjectInUrl() === this.#subject) return;
    this.#subject = subjectInUrl();
    if (!chosen?.box || gridMode() !== "objects" || wantsSample()) return;
    if (state.get("zoom") !== null) return;
    const [, , width, height] = chosen.box;
    if (Math.max(width, height) * this.camera.zoom < TOO_SMALL_TO_SEE) this.zoomTo(chosen);
  }

  /** From one sample to the next, a view that is zoomed stays on the chosen object. */
  #follow() {
    const { chosen, isCurrent } = this.#viewing;
    const before = this.#sample;
    this.#sample = sampleOf();
    if (!this.#sample) this.#pausedZoom = null;
    if (!isCurrent || !before || !this.#sample || before === this.#sample) return;
    const zoom = state.number("zoom") ?? this.#pausedZoom;
    const box = this.#viewing.boxOf(chosen)?.in_view && chosen?.box;
    this.#pausedZoom = box ? null : zoom;
    if (box && zoom) this.camera.centreOn(rectOf(box), zoom);
    else state.adjust(FITTED);
  }

  /**
   * On a heatmap, a click chooses the anchor whose IoU the cell shows; otherwise, an object.
   * @param {Point} point On screen.
   */
  #click(point) {
    const viewing = this.#viewing;
    const { anchors, chosenNumber } = viewing;
    const { layers } = state;
    const shape = this.#shapeAt(point);
    if (anchors && (layers.has("heatmap") || layers.has("probe"))) {
      const [anchor] = anchors.under(this.camera.toImage(point), chosenNumber);
      const scores = anchor !== undefined && anchors.best(anchor, chosenNumber).iou > 0;
      if (scores && (chosenNumber === null || !shape || shape === viewing.chosen)) {
        return viewing.chooseAnchor(anchor);
      }
    }
    if (shape && "score" in shape) viewing.choosePrediction(shape);
    else viewing.choose(trialPartAt(this.camera, point) === null ? shape : null);
  }

  /**
   * The object or prediction at a point.
   * @param {Point} point On screen.
   */
  #shapeAt(point) {
    const { camera } = this;
    const { drawnShapes: shapes, predictions } = this.#viewing;
    const shown = state.layers.has("predictions") ? predictions : [];
    // An object that was found is picked through the prediction that found it.
    /** @param {Shape | Prediction} thing */
    const isPickable = (thing) =>
      "score" in thing ||
      !shown.some(
        ({ outcome, object_id }) => object_id === thing.id && outcome === "true-positive",
      );
    const slack = PICK_SLACK / camera.zoom;
    return pickShape([...shown, ...shapes], camera.toImage(point), slack, isPickable);
  }

  #draw() {
    const { canvas, camera, pixels } = this;
    const width = Math.round(camera.screen.w * devicePixelRatio);
    const height = Math.round(camera.screen.h * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) {
      canvas.width = width;
      canvas.height = height;
    }
    const ctx = context2d(canvas);
    ctx.reset();
    ctx.scale(devicePixelRatio, devicePixelRatio);
    if (!pixels || !width) return;
    this.#painter.paint(ctx, camera, this.#viewing, pixels);
    this.tool?.draw(ctx);
    this.ondraw();
  }
}
