// One frame of the stage: the image and everything that is drawn on it, from the bottom up.

import { hasObjects, state } from "anchorscope/core/context.js";
import { drawBoxMarkers } from "anchorscope/draw/box-markers.js";
import { drawFlaggedBoxes, FLAG_COLOUR } from "anchorscope/draw/flagged.js";
import { KeptLayer } from "anchorscope/draw/kept-layer.js";
import { namedPoints } from "anchorscope/draw/keypoints.js";
import { drawLabels, drawPointNames, tagOf } from "anchorscope/draw/labels.js";
import { maskReaches } from "anchorscope/draw/mask.js";
import { rectOf } from "anchorscope/draw/rect.js";
import { drawBoxes, drawMasks, drawPoses, taggedBox } from "anchorscope/draw/shapes.js";
import { drawAnchors, drawInput, drawSingleAnchors } from "anchorscope/lab/anchor-overlay.js";
import { drawHeatmap } from "anchorscope/lab/heatmap.js";
import {
  drawCropMap,
  drawSampleMarks,
  LOST_COLOUR,
  ringAround,
} from "anchorscope/lab/sample-overlay.js";
import { drawTrial } from "anchorscope/lab/trial.js";
import { causeName } from "anchorscope/lab/verdict.js";
import { drawPredicted, drawSuppressions, outcomeTag } from "anchorscope/predictions/draw.js";
import { chosenChannel } from "anchorscope/viewer/pixels.js";

/** @import { Predicted, Prediction, Shape } from "anchorscope/api.js" */
/** @import { Weight } from "anchorscope/draw/shapes.js" */
/** @import { Camera } from "anchorscope/viewer/camera.js" */
/** @import { Pixels } from "anchorscope/viewer/pixels.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */
/** @typedef {(thing: Shape | Prediction) => Weight} Emphasis */
/** @typedef {ReturnType<typeof styleOf>} Style */
/** @typedef {(ctx: CanvasRenderingContext2D, style: Style) => void} Paint */

const ANCHOR_LAYERS = ["positive", "ignored", "negative", "points", "probe"];
const LINE = 1.5; // CSS pixels
const MARK_REACH = 20; // CSS pixels beyond a box
const CROWD = 200; // more objects and predictions than these take too long for each frame
const REST_MS = 150; // after the camera's last move, until a crowd is drawn again

export class StagePainter {
  #redraw;
  #kept = { masks: new KeptLayer(), boxes: new KeptLayer(), names: new KeptLayer() };
  /** @type {Camera | null} That of the last frame. */
  #camera = null;
  /** @type {ReturnType<typeof setTimeout> | null} It runs while the camera moves. */
  #moving = null;

  /** @param {() => void} redraw Asks for another frame. */
  constructor(redraw) {
    this.#redraw = redraw;
  }

  /**
   * Draw the layers that the URL asks for.
   * @param {CanvasRenderingContext2D} ctx In CSS pixels.
   * @param {Camera} camera
   * @param {Viewing} viewing
   * @param {Pixels} pixels
   */
  paint(ctx, camera, viewing, pixels) {
    const { item, anchors, drawnShapes: shapes, chosen, suppressed } = viewing;
    if (!item) return;
    const isLost = (/** @type {Shape} */ shape) => Boolean(viewing.boxOf(shape)?.loss);
    const { layers } = state;
    const showsHeatmap = anchors !== null && !anchors.queries && layers.has("heatmap");
    const hasMarks = anchors !== null && anchors.queries?.length !== 0;
    const showsAnchors = hasMarks && ANCHOR_LAYERS.some((layer) => layers.has(layer));
    const predicted = layers.has("predictions") ? item.predicted : null;
    const frame = { x: 0, y: 0, w: item.width, h: item.height };
    const style = styleOf(camera, viewing, showsAnchors, showsHeatmap);
    const paintLayer = this.#layerPainter(ctx, camera, viewing, predicted, style);

    if (anchors && layers.has("input")) drawInput(ctx, camera, anchors);
    pixels.draw(ctx, camera, frame, chosenChannel());
    if (showsHeatmap) camera.inImage(ctx, () => drawHeatmap(ctx, anchors.heatmap, camera.bounds));
    if (layers.has("masks")) {
      paintLayer("masks", (ctx, style) =>
        camera.inImage(ctx, () => drawMasks(ctx, shapes.filter(style.shows), style)),
      );
    }
    if (showsAnchors && !showsHeatmap) {
      ctx.fillStyle = "rgb(0 0 0 / 0.4)"; // the anchors' thin lines show best on a dimmed image
      camera.inImage(ctx, () => ctx.fillRect(0, 0, item.width, item.height));
    }
    if (anchors) drawAnchors(ctx, camera, anchors, viewing);
    paintLayer("boxes", (ctx, style) => {
      const shown = shapes.filter(style.shows);
      const targets = shown.filter((shape) => !isLost(shape));
      const isAway = chosen && shown.includes(chosen) && viewing.boxOf(chosen)?.in_view === false;
      camera.inImage(ctx, () => {
        if (predicted) drawPredicted(ctx, shown, predicted, style);
        else drawBoxes(ctx, targets, style);
        drawBoxMarkers(ctx, isAway ? [...targets, chosen] : targets, frame, style);
        drawPoses(ctx, shown, style);
      });
    });
    camera.inImage(ctx, () => {
      const flagged = viewing.sample ? [] : viewing.flaggedBoxes.map(({ box }) => box);
      drawFlaggedBoxes(ctx, flagged, style.line);
      drawSuppressions(ctx, predicted?.predictions ?? [], suppressed, style.line);
    });
    if (viewing.sample) drawSampleMarks(ctx, camera, shapes.filter(isLost), chosen, style.emphasis);
    if (anchors) drawSingleAnchors(ctx, camera, anchors, viewing);
    drawTrial(ctx, camera);
    paintLayer("names", (ctx, style) => paintNames(ctx, camera, viewing, predicted, style));
    drawCropMap(ctx, camera, viewing);
    if (!hasObjects && layers.has("labels")) pixels.drawNumbers(ctx, camera);
  }

  /**
   * With a crowd in view, a layer is kept from frame to frame, and only the few things that are
   * chosen or pointed at are drawn over it.
   * @param {CanvasRenderingContext2D} ctx
   * @param {Camera} camera
   * @param {Viewing} viewing
   * @param {Predicted | null} predicted
   * @param {Style} style
   * @returns {(name: "masks" | "boxes" | "names", paint: Paint) => void}
   */
  #layerPainter(ctx, camera, viewing, predicted, style) {
    const { item, drawnShapes, suppressed, flaggedBoxes, sample, chosen } = viewing;
    const inView = [drawnShapes, predicted?.predictions ?? []].map((all) =>
      all.filter(style.shows),
    );
    const hasMoved = this.#camera !== null && !camera.equals(this.#camera);
    this.#camera = camera;
    if (inView[0].length + inView[1].length <= CROWD) return (_, paint) => paint(ctx, style);
    if (hasMoved) {
      clearTimeout(this.#moving ?? undefined);
      this.#moving = setTimeout(() => {
        this.#moving = null;
        this.#redraw();
      }, REST_MS);
    }
    const inputs = [
      ...[item, suppressed, flaggedBoxes, style.opacity, style.posed, style.othersFade],
      ...[state.get("layers"), sample && chosen !== null, ctx.canvas.width, ctx.canvas.height],
    ];
    /** @type {Style} */
    const calm = {
      ...style,
      emphasis: style.calmEmphasis,
      shows: (thing) => style.shows(thing) && viewing.boxOf(thing)?.in_view !== false,
    };
    /** @type {Style} */
    const strong = { ...style, shows: (thing) => style.strong.includes(thing), onlyStrong: true };
    return (name, paint) => {
      this.#kept[name].draw(ctx, camera, this.#moving !== null, inputs, (own) => paint(own, calm));
      if (style.strong.length) paint(ctx, strong);
    };
  }
}

/**
 * What is chosen or pointed at is strong. All else is faint while a prediction is chosen, or
 * while an object is and its anchors are shown.
 * @param {Camera} camera
 * @param {Viewing} viewing
 * @param {boolean} showsAnchors
 * @param {boolean} showsHeatmap
 */
function styleOf(camera, viewing, showsAnchors, showsHeatmap) {
  const { chosen, chosenNumber, other, hovered, prediction, suppressed, sample, item } = viewing;
  const { layers } = state;
  const suppressor = prediction && viewing.suppressorOf(prediction);
  const strong = [chosen, other, hovered, prediction, suppressor].filter((thing) => thing !== null);
  const othersFade =
    prediction !== null || (chosenNumber !== null && (showsAnchors || showsHeatmap));
  /** @type {Emphasis} */
  const calmEmphasis = (thing) => {
    const isSuppressed = "score" in thing && thing.id in suppressed;
    const passes = thing.passes_filter || sample !== null;
    return passes && !othersFade && !isSuppressed ? "normal" : "faint";
  };
  const from = camera.toImage({ x: -MARK_REACH, y: -MARK_REACH });
  const to = camera.toImage({ x: camera.screen.w + MARK_REACH, y: camera.screen.h + MARK_REACH });
  /** @type {(start: number, length: number, from: number, to: number, end: number) => boolean} */
  const reaches = (start, length, from, to, end) =>
    length < 0 || start < 0 || start + length > end || (start < to && start + length > from);
  return {
    layers,
    opacity: showsHeatmap ? 0 : state.opacity, // a tint would falsify the heatmap's colours
    line: LINE / camera.zoom,
    posed: layers.has("keypoints") && chosen?.keypoints ? chosen : null,
    strong,
    onlyStrong: false,
    othersFade,
    calmEmphasis,
    /** @type {Emphasis} */
    emphasis: (thing) => (strong.includes(thing) ? "strong" : calmEmphasis(thing)),
    /**
     * Whether any of it may be on screen. A faulty box has marks away from it, and its mask or
     * keypoints may lie elsewhere.
     * @param {Shape | Prediction} thing
     */
    shows: ({ box, mask, keypoints }) =>
      !box ||
      (reaches(box[0], box[2], from.x, to.x, item?.width ?? 0) &&
        reaches(box[1], box[3], from.y, to.y, item?.height ?? 0)) ||
      Boolean(keypoints || (mask && maskReaches(mask, from, to))),
  };
}

/**
 * The boxes' tags, and the names of the keypoints of the object that is `posed`.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Viewing} viewing
 * @param {Predicted | null} predicted
 * @param {Style} style
 */
function paintNames(
  ctx,
  camera,
  viewing,
  predicted,
  { layers, posed, emphasis, shows, onlyStrong },
) {
  const { chosen, sample } = viewing;
  // A sample is crowded, so while an object is followed, the other targets go without tags.
  const follows = sample !== null && chosen !== null;
  const things = [...viewing.drawnShapes, ...(predicted?.predictions ?? [])].filter(shows);
  const boxes = things.flatMap((thing) => {
    if (!thing.box) return [];
    const weight = emphasis(thing);
    const tag = predicted
      ? outcomeTag(thing, predicted, weight)
      : tagOf(/** @type {Shape} */ (thing));
    const loss = viewing.boxOf(thing)?.loss;
    const rect = camera.toScreen(rectOf(taggedBox(thing.box, thing.corners)));
    const isQuiet = tag.quiet || (follows && !loss);
    return {
      ...(loss ? { text: `${tag.text}: ${causeName(loss)}`, colour: LOST_COLOUR } : tag),
      rect: (follows && thing === chosen && ringAround(rect)) || rect,
      wanted: layers.has("labels") && !posed && weight !== "faint" && !isQuiet,
      forced: weight === "strong",
    };
  });
  const flags = (sample || onlyStrong ? [] : viewing.flaggedBoxes).map(({ box, label }) => ({
    text: label,
    colour: FLAG_COLOUR,
    rect: camera.toScreen(rectOf(box)),
    wanted: layers.has("labels"),
    forced: false,
  }));
  const tags = drawLabels(ctx, [...flags, ...boxes], camera.screen);
  if (!posed || emphasis(posed) !== "strong") return;
  const points = namedPoints(posed).map((point) => ({ ...point, ...camera.pointToScreen(point) }));
  drawPointNames(ctx, points, tags, camera.screen);
}
