// Predictions beside the truth. Colour and line both say what became of each.

import { dataset, hasNoLabels, state } from "anchorscope/core/context.js";
import { strokeWith } from "anchorscope/draw/canvas.js";
import { tagOf } from "anchorscope/draw/labels.js";
import { maskPath } from "anchorscope/draw/mask.js";
import { cornersOf, rectOf } from "anchorscope/draw/rect.js";
import { boxPath } from "anchorscope/draw/shapes.js";
import { changeOf, familyOf, misses } from "anchorscope/predictions/kinds.js";
import {
  colourOnImage,
  outcomeColour,
  outcomeInWords,
  predictionName,
} from "anchorscope/predictions/outcomes.js";

/** @import { Predicted, Prediction, PredictionOverlaps, Shape } from "anchorscope/api.js" */
/** @import { Tag } from "anchorscope/draw/labels.js" */
/** @import { Weight } from "anchorscope/draw/shapes.js" */
/** @typedef {PredictionOverlaps["suppressed"]} Suppressed */

/**
 * @typedef {object} Style
 * @property {Set<string>} layers
 * @property {number} line In image pixels.
 * @property {number} [step] See `maskPath`.
 * @property {number} opacity
 * @property {(thing: Shape | Prediction) => Weight} emphasis
 * @property {(thing: Shape | Prediction) => boolean} [shows] The others are left out.
 */

/** @type {Record<string, number[]>} In line widths. */
const DASHES = { "false-positive": [1.6, 1.2], missed: [5, 2], ignored: [3, 3] };
const HALO = "rgb(12 14 18 / 0.55)";

/**
 * Draw the objects and the predictions. Objects that were found are thin white lines, under the
 * predictions that found them. So are the baseline's, in violet.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {Shape[]} shapes
 * @param {Predicted} predicted
 * @param {Style} style
 */
export function drawPredicted(ctx, shapes, predicted, style) {
  const { predictions, baseline } = predicted;
  /** @type {[Shape | Prediction, string][]} */
  const things = shapes
    .filter((shape) => style.layers.has("boxes") || style.emphasis(shape) === "strong")
    .map((shape) => [shape, misses(predicted, shape.id) ? "missed" : "truth"]);
  for (const each of (style.layers.has("baseline") && baseline?.predictions) || []) {
    things.push([each, "baseline"]);
  }
  for (const each of predictions.toReversed()) things.push([each, familyOf(each.outcome)]);
  const shown = things.filter(([thing]) => style.shows?.(thing) ?? true);
  for (const weight of /** @type {Weight[]} */ (["faint", "normal", "strong"])) {
    for (const [thing, outcome] of shown) {
      if (style.emphasis(thing) === weight) drawOne(ctx, thing, outcome, weight, style);
    }
  }
}

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {Shape | Prediction} thing
 * @param {string} outcome
 * @param {Weight} weight
 * @param {Style} style
 */
function drawOne(ctx, thing, outcome, weight, { line, step, opacity }) {
  const { box, mask } = thing;
  if (!box) return;
  const outline = mask && state.get("overlap") === "mask" ? maskPath(mask, step) : null;
  const quiet = ["truth", "ignored", "baseline"].includes(outcome);
  const width =
    line *
    (outcome === "baseline" ? 1 : quiet ? 0.7 : 1.4) *
    { faint: 0.6, normal: 1, strong: 1.5 }[weight];
  const path = outline ?? boxPath(box, thing.corners);
  if ("score" in thing) addPose(path, thing, line);
  ctx.save();
  ctx.lineJoin = "bevel";
  ctx.fillStyle = colourOnImage(thing, outcome);
  ctx.globalAlpha = opacity * (weight === "faint" ? 0.2 : 1);
  if (outline && !quiet) ctx.fill(path, "evenodd");
  ctx.globalAlpha = weight === "faint" ? 0.35 : 1;
  strokeWith(ctx, path, HALO, width + line);
  if (!hasNoLabels) ctx.setLineDash((DASHES[outcome] ?? []).map((length) => length * width));
  strokeWith(ctx, path, colourOnImage(thing, outcome), width);
  ctx.restore();
}

/**
 * Add a prediction's keypoints and their skeleton to its outline.
 * @param {Path2D} path
 * @param {Prediction} prediction
 * @param {number} line
 */
function addPose(path, { keypoints, category }, line) {
  for (const [x, y] of keypoints ?? []) {
    path.moveTo(x + line, y);
    path.arc(x, y, line, 0, 2 * Math.PI);
  }
  for (const ends of keypoints ? dataset.categories[category].skeleton : []) {
    const [from, to] = ends.map((end) => keypoints?.[end]);
    if (!from || !to) continue;
    path.moveTo(from[0], from[1]);
    path.lineTo(to[0], to[1]);
  }
}

/**
 * The tag of an object or a prediction, in the colour of its outcome.
 * @param {Shape | Prediction} thing
 * @param {Predicted} predicted
 * @param {Weight} weight
 * @returns {Tag}
 */
export function outcomeTag(thing, predicted, weight) {
  if ("score" in thing) {
    const said = outcomeInWords(predicted, thing);
    const kind = said && (weight === "strong" || said === "fixed") ? ` · ${said}` : "";
    const quiet = thing.outcome === "ignored";
    return {
      text: predictionName(thing) + kind,
      colour: colourOnImage(thing, thing.outcome),
      quiet,
    };
  }
  const { text } = tagOf(thing);
  if (misses(predicted, thing.id)) {
    return {
      text: `${text} · ${changeOf(predicted, thing.id) ?? "missed"}`,
      colour: outcomeColour("missed"),
    };
  }
  return { text, colour: outcomeColour("truth"), quiet: true };
}

/**
 * Lines join each suppressed box's corners to those of the box that suppressed it.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {Prediction[]} predictions
 * @param {Suppressed} suppressed
 * @param {number} line
 */
export function drawSuppressions(ctx, predictions, suppressed, line) {
  const boxes = new Map(predictions.map(({ id, box }) => [id, box]));
  const path = new Path2D();
  for (const [id, { by }] of Object.entries(suppressed)) {
    const from = boxes.get(id);
    const to = boxes.get(by);
    if (!from || !to) continue;
    const ends = cornersOf(rectOf(to));
    for (const [k, start] of cornersOf(rectOf(from)).entries()) {
      path.moveTo(start.x + 1.5 * line, start.y);
      path.arc(start.x, start.y, 1.5 * line, 0, 2 * Math.PI);
      path.moveTo(start.x, start.y);
      path.lineTo(ends[k].x, ends[k].y);
    }
  }
  ctx.save();
  strokeWith(ctx, path, HALO, 2 * line);
  strokeWith(ctx, path, outcomeColour("suppressed"), line);
  ctx.restore();
}
