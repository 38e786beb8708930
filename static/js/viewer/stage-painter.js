// One frame of the stage: the image and everything that is drawn on it, from the bottom up.

import { hasObjects, state } from "anchorscope/core/context.js";
import { drawBoxMarkers } from "anchorscope/draw/box-markers.js";
import { smoothsAt } from "anchorscope/draw/canvas.js";
import { drawFlaggedBoxes, FLAG_COLOUR } from "anchorscope/draw/flagged.js";
import { namedPoints } from "anchorscope/draw/keypoints.js";
import { drawLabels, drawPointNames, tagOf } from "anchorscope/draw/labels.js";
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

const ANCHOR_LAYERS = ["positive", "ignored", "negative", "points", "probe"];
const LINE = 1.5; // CSS pixels

/**
 * Draw the layers that the URL asks for.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Viewing} viewing
 * @param {Pixels} pixels
 */
export function paintStage(ctx, camera, viewing, pixels) {
  const { item, anchors, drawnShapes: shapes, chosen, suppressed } = viewing;
  if (!item) return;
  const isLost = (/** @type {Shape} */ shape) => Boolean(viewing.boxOf(shape)?.loss);
  const kept = shapes.filter((shape) => !isLost(shape));
  const { layers } = state;
  const showsHeatmap = anchors !== null && !anchors.queries && layers.has("heatmap");
  const hasMarks = anchors !== null && anchors.queries?.length !== 0;
  const showsAnchors = hasMarks && ANCHOR_LAYERS.some((layer) => layers.has(layer));
  const predicted = layers.has("predictions") ? item.predicted : null;
  const style = {
    layers,
    opacity: showsHeatmap ? 0 : state.opacity, // a tint would falsify the heatmap's colours
    line: LINE / camera.zoom,
    posed: layers.has("keypoints") && chosen?.keypoints ? chosen : null,
    emphasis: emphasisOf(viewing, showsAnchors || showsHeatmap),
  };

  if (anchors && layers.has("input")) drawInput(ctx, camera, anchors);
  camera.inImage(ctx, () => {
    const image = pixels.image(chosenChannel());
    ctx.imageSmoothingEnabled = smoothsAt((camera.zoom * item.width) / image.width);
    ctx.drawImage(image, 0, 0, item.width, item.height);
    if (showsHeatmap) drawHeatmap(ctx, anchors.heatmap, camera.bounds);
    drawMasks(ctx, shapes, style);
    if (showsAnchors && !showsHeatmap) {
      ctx.fillStyle = "rgb(0 0 0 / 0.4)"; // the anchors' thin lines show best on a dimmed image
      ctx.fillRect(0, 0, item.width, item.height);
    }
  });
  if (anchors) drawAnchors(ctx, camera, anchors, viewing);
  camera.inImage(ctx, () => {
    if (predicted) drawPredicted(ctx, shapes, predicted, style);
    else drawBoxes(ctx, kept, style);
    const marked = chosen && viewing.boxOf(chosen)?.in_view === false ? [...kept, chosen] : kept;
    drawBoxMarkers(ctx, marked, { x: 0, y: 0, w: item.width, h: item.height }, style);
    drawPoses(ctx, shapes, style);
    const flagged = viewing.sample ? [] : viewing.flaggedBoxes.map(({ box }) => box);
    drawFlaggedBoxes(ctx, flagged, style.line);
    drawSuppressions(ctx, predicted?.predictions ?? [], suppressed, style.line);
  });
  if (viewing.sample) drawSampleMarks(ctx, camera, shapes.filter(isLost), chosen, style.emphasis);
  if (anchors) drawSingleAnchors(ctx, camera, anchors, viewing);
  drawTrial(ctx, camera);
  paintNames(ctx, camera, viewing, predicted, style);
  drawCropMap(ctx, camera, viewing);
  if (!hasObjects && layers.has("labels")) pixels.drawNumbers(ctx, camera);
}

/**
 * What is chosen or pointed at is strong. All else is faint while a prediction is chosen, or
 * while an object is and its anchors are shown.
 * @param {Viewing} viewing
 * @param {boolean} showsAnchors
 * @returns {Emphasis}
 */
function emphasisOf(viewing, showsAnchors) {
  const { chosen, chosenNumber, other, hovered, prediction, suppressed } = viewing;
  const suppressor = prediction && viewing.suppressorOf(prediction);
  const strong = [chosen, other, hovered, prediction, suppressor];
  const othersFade = prediction !== null || (chosenNumber !== null && showsAnchors);
  return (thing) => {
    if (strong.includes(thing)) return "strong";
    const isSuppressed = "score" in thing && thing.id in suppressed;
    const passes = thing.passes_filter || viewing.sample !== null;
    return passes && !othersFade && !isSuppressed ? "normal" : "faint";
  };
}

/**
 * The boxes' tags, and the names of the keypoints of the object that is `posed`.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 * @param {Viewing} viewing
 * @param {Predicted | null} predicted
 * @param {{layers: Set<string>, posed: Shape | null, emphasis: Emphasis}} style
 */
function paintNames(ctx, camera, viewing, predicted, { layers, posed, emphasis }) {
  const boxes = [...viewing.drawnShapes, ...(predicted?.predictions ?? [])].flatMap((thing) => {
    if (!thing.box) return [];
    const weight = emphasis(thing);
    const tag = predicted
      ? outcomeTag(thing, predicted, weight)
      : tagOf(/** @type {Shape} */ (thing));
    const loss = viewing.boxOf(thing)?.loss;
    const rect = camera.toScreen(rectOf(taggedBox(thing.box, thing.corners)));
    // A sample is crowded, so while an object is followed, the other targets go without tags.
    const follows = viewing.sample !== null && viewing.chosen !== null;
    const isQuiet = tag.quiet || (follows && !loss);
    return {
      ...(loss ? { text: `${tag.text}: ${causeName(loss)}`, colour: LOST_COLOUR } : tag),
      rect: (follows && thing === viewing.chosen && ringAround(rect)) || rect,
      wanted: layers.has("labels") && !posed && weight !== "faint" && !isQuiet,
      forced: weight === "strong",
    };
  });
  const flags = (viewing.sample ? [] : viewing.flaggedBoxes).map(({ box, label }) => ({
    text: label,
    colour: FLAG_COLOUR,
    rect: camera.toScreen(rectOf(box)),
    wanted: layers.has("labels"),
    forced: false,
  }));
  const tags = drawLabels(ctx, [...flags, ...boxes], camera.screen);
  if (!posed) return;
  const points = namedPoints(posed).map((point) => ({ ...point, ...camera.pointToScreen(point) }));
  drawPointNames(ctx, points, tags, camera.screen);
}
