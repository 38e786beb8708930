// The viewer's canvas: the image and everything that is drawn on it.

import { dataset, hasObjects, hasServer, state } from "anchorscope/core/context.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { oncePerFrame } from "anchorscope/core/timing.js";
import { namedPoints } from "anchorscope/draw/keypoints.js";
import { drawLabels, drawPointNames, tagOf } from "anchorscope/draw/labels.js";
import { drawBoxes, drawMasks, drawPoses, pickShape } from "anchorscope/draw/shapes.js";
import { drawAnchors, drawInput, drawSingleAnchors } from "anchorscope/lab/anchor-overlay.js";
import { drawHeatmap } from "anchorscope/lab/heatmap.js";
import { drawTrial, trialDrag, trialPartAt } from "anchorscope/lab/trial.js";
import { drawPredicted, drawSuppressions, outcomeTag } from "anchorscope/predictions/draw.js";
import { suppressorOf } from "anchorscope/predictions/panel.js";
import { CAMERA_KEYS, Camera } from "anchorscope/viewer/camera.js";
import { listenForGestures } from "anchorscope/viewer/gestures.js";
import { Pixels } from "anchorscope/viewer/pixels.js";
import { FITTED } from "anchorscope/viewer/url-keys.js";

/** @import { Point, Quad, Shape } from "anchorscope/core/types.js" */
/** @import { Prediction } from "anchorscope/predictions/types.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const ANCHOR_LAYERS = ["positive", "ignored", "negative", "points", "probe"];
const PICK_SLACK = 3; // CSS pixels

/** @param {Quad} box */
export function rectOf([x, y, w, h]) {
  return { x, y, w, h };
}

export class Stage {
  canvas = h("canvas", { class: "stage", tabindex: 0, role: "img", "aria-label": "The image" });
  /** @type {Pixels | null} */
  pixels = null;
  /** Called after each frame that the stage draws. */
  ondraw = () => {};
  redraw = oncePerFrame(() => this.#draw());
  #viewing;

  /** @param {Viewing} viewing */
  constructor(viewing) {
    this.#viewing = viewing;
    viewing.on(["item"], () => {
      this.pixels = viewing.image && new Pixels(viewing.image);
    });
    viewing.on(["item", "chosen", "anchors", "hovered", "suppressed"], this.redraw);
    viewing.on(["pointer"], () => state.layers.has("probe") && this.redraw());
    state.watch([...CAMERA_KEYS, "layers", "opacity", "channel", "anchor", "trial"], this.redraw);
    new ResizeObserver(() => this.#draw()).observe(this.canvas);
    listenForGestures(this.canvas, {
      hover: (point) => {
        const part = point && trialPartAt(this.camera, point);
        this.canvas.dataset.trial = String(part);
        viewing.hover(point && part === null ? this.#shapeAt(point) : null);
        viewing.point(point && this.camera.toImage(point));
      },
      click: (point) => this.#click(point),
      doubleClick: (point) => this.zoomTo(this.#shapeAt(point)),
      drag: (start, { shiftKey }) =>
        trialDrag(this.camera, start, shiftKey && hasObjects && hasServer) ??
        ((to, from) => this.camera.panBy(to.x - from.x, to.y - from.y)),
      zoom: (factor, about) => this.camera.zoomBy(factor, about),
    });
  }

  get camera() {
    const { item, anchors } = this.#viewing;
    const screen = { x: 0, y: 0, w: this.canvas.clientWidth, h: this.canvas.clientHeight };
    const image = { x: 0, y: 0, w: item?.width ?? 1, h: item?.height ?? 1 };
    return new Camera(screen, anchors && state.layers.has("input") ? anchors.inputRect : image);
  }

  /** @param {Shape | Prediction | null} shape With none, the whole image is shown. */
  zoomTo(shape) {
    if (shape?.box) this.camera.frame(rectOf(shape.box));
    else state.adjust(FITTED);
  }

  /**
   * On a heatmap, a click chooses the anchor whose IoU the cell shows; otherwise, an object.
   * @param {Point} point On screen.
   */
  #click(point) {
    const viewing = this.#viewing;
    const [{ anchors, chosenNumber }, { layers }, shape] = [viewing, state, this.#shapeAt(point)];
    if (anchors && (layers.has("heatmap") || layers.has("probe"))) {
      const [anchor] = anchors.under(this.camera.toImage(point), chosenNumber);
      const scores = anchor !== undefined && anchors.best(anchor, chosenNumber).iou > 0;
      if (scores && (chosenNumber === null || !shape || shape === viewing.chosen))
        return viewing.chooseAnchor(anchor);
    }
    if (shape && "score" in shape) viewing.choosePrediction(shape);
    else viewing.choose(trialPartAt(this.camera, point) === null ? shape : null);
  }

  /** @param {Point} point On screen. */
  #shapeAt(point) {
    const { camera } = this;
    const { shapes, predictions } = this.#viewing;
    const shown = state.layers.has("predictions") ? predictions : [];
    const found = new Set(
      shown.map(({ outcome, partner }) => outcome === "true-positive" && partner),
    );
    return pickShape(
      [...shown, ...shapes.filter(({ id }) => !found.has(id))],
      camera.toImage(point),
      PICK_SLACK / camera.zoom,
    );
  }

  #draw() {
    const { canvas, camera, pixels } = this;
    const viewing = this.#viewing;
    const { item, anchors, shapes, chosen, chosenNumber, other, hovered } = viewing;
    const [width, height] = [camera.screen.w, camera.screen.h].map((side) =>
      Math.round(side * devicePixelRatio),
    );
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    const ctx = context2d(canvas);
    ctx.reset();
    ctx.scale(devicePixelRatio, devicePixelRatio);
    if (!item || !pixels || !width) return;

    const { layers } = state;
    const heated = anchors !== null && layers.has("heatmap");
    const anchored = anchors !== null && ANCHOR_LAYERS.some((kind) => layers.has(kind));
    const posed = layers.has("keypoints") && chosen?.keypoints ? chosen : null;
    const predicted = layers.has("predictions") ? item.predicted : null;
    const { prediction, suppressed } = viewing;
    const strong = [
      chosen,
      other,
      hovered,
      prediction,
      prediction && suppressorOf(viewing, prediction),
    ];
    /** @param {Shape | Prediction} thing */
    const emphasis = (thing) => {
      if (strong.includes(thing)) return "strong";
      const outshone = prediction || (chosenNumber !== null && (anchored || heated));
      return thing.matches && !outshone && !("score" in thing && thing.id in suppressed)
        ? "normal"
        : "faint";
    };
    const style = {
      layers,
      opacity: heated ? 0 : state.opacity, // a tint would falsify the heatmap's colours
      line: 1.5 / camera.zoom,
      posed,
      emphasis,
    };
    if (anchors && layers.has("input")) drawInput(ctx, camera, anchors);
    camera.inImage(ctx, () => {
      const image = pixels.image(Pixels.channel);
      ctx.imageSmoothingEnabled =
        (camera.zoom * item.width) / image.width < (dataset.packed_shape ? 1 : 3);
      ctx.drawImage(image, 0, 0, item.width, item.height);
      if (heated) drawHeatmap(ctx, anchors.heatmap, camera.bounds);
      drawMasks(ctx, shapes, style);
      ctx.fillStyle = "rgb(0 0 0 / 0.4)"; // thin lines need a quiet ground
      if (anchored && !heated) ctx.fillRect(0, 0, item.width, item.height);
    });
    if (anchors) drawAnchors(ctx, camera, anchors, viewing);
    camera.inImage(ctx, () => {
      if (predicted) drawPredicted(ctx, shapes, predicted, style);
      else drawBoxes(ctx, shapes, style);
      drawPoses(ctx, shapes, style);
      drawSuppressions(ctx, predicted?.predictions ?? [], suppressed, style.line);
    });
    if (anchors) drawSingleAnchors(ctx, camera, anchors, viewing);
    drawTrial(ctx, camera);

    const boxes = [...shapes, ...(predicted?.predictions ?? [])].flatMap((thing) => {
      if (!thing.box) return [];
      const tag = predicted
        ? outcomeTag(thing, predicted, emphasis(thing))
        : tagOf(/** @type {Shape} */ (thing));
      const tagged =
        layers.has("labels") &&
        !posed &&
        emphasis(thing) !== "faint" &&
        !("quiet" in tag && tag.quiet);
      return {
        ...tag,
        rect: camera.toScreen(rectOf(thing.box)),
        tagged,
        forced: emphasis(thing) === "strong",
      };
    });
    const tags = drawLabels(ctx, boxes, camera.screen);
    if (posed) {
      const points = namedPoints(posed).map(({ name, x, y }) => ({
        name,
        ...camera.toScreen({ x, y, w: 0, h: 0 }),
      }));
      drawPointNames(ctx, points, tags, camera.screen);
    }
    if (!hasObjects && layers.has("labels")) pixels.drawNumbers(ctx, camera);
    this.ondraw();
  }
}
