// The viewer as it stands, as a PNG with its legend.

import { dataset, setup, state } from "anchorscope/core/context.js";
import { context2d, download, h } from "anchorscope/core/dom.js";
import { count, decimal } from "anchorscope/core/format.js";
import { models } from "anchorscope/core/model.js";
import { drawPoint, namedPoints } from "anchorscope/draw/keypoints.js";
import { canvasFont } from "anchorscope/draw/labels.js";
import { scaleText } from "anchorscope/lab/heatmap.js";
import { outcomeName } from "anchorscope/predictions/kinds.js";
import { outcomeColour } from "anchorscope/predictions/outcomes.js";
import { currentRecipeTitle } from "anchorscope/recipe/state.js";

/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */
/** @typedef {{text: string, width: number, draw?: (ctx: CanvasRenderingContext2D) => void}} Key `draw` fills `width`, before the text. */

const GROUND = "#14161b";
const INK = "#e8eaee";
const MARGIN = 12;
const LINE = 24;
const SCALE_WIDTH = 150;
const LEAST_WIDTH = 420;
const KEY_GAP = 16;
const NAMES_MARGIN = 180; // keypoints' names may lie beside the image

/**
 * Download the part of the stage that the image covers, above a legend.
 * @param {Viewing} viewing
 * @param {Stage} stage
 */
export function saveSnapshot(viewing, stage) {
  const { camera, canvas: drawn } = stage;
  const image = camera.toScreen(camera.fitted);
  const beside = viewing.chosen?.keypoints && state.layers.has("keypoints") ? NAMES_MARGIN : MARGIN;
  const left = Math.floor(Math.max(0, image.x - beside));
  const top = Math.floor(Math.max(0, image.y - MARGIN));
  const shownWidth = Math.max(1, Math.min(camera.screen.w, image.x + image.w + beside) - left);
  const height = Math.ceil(
    Math.max(1, Math.min(camera.screen.h, image.y + image.h + MARGIN) - top),
  );
  const width = Math.ceil(Math.max(shownWidth, LEAST_WIDTH));

  const canvas = h("canvas");
  const ctx = context2d(canvas);
  ctx.font = canvasFont(12);
  const placed = flow(ctx, legend(viewing), width);
  const total = height + (placed.at(-1)?.y ?? 0) + LINE;
  canvas.width = width * devicePixelRatio;
  canvas.height = total * devicePixelRatio;
  ctx.scale(devicePixelRatio, devicePixelRatio);
  ctx.fillStyle = GROUND;
  ctx.fillRect(0, 0, width, total);
  const [x, y, w, down] = [left, top, shownWidth, height].map(
    (length) => length * devicePixelRatio,
  );
  ctx.drawImage(drawn, x, y, w, down, 0, 0, shownWidth, height);
  ctx.font = canvasFont(12);
  ctx.textBaseline = "middle";
  for (const { key, x, y } of placed) {
    ctx.save();
    ctx.translate(x, height + y);
    key.draw?.(ctx);
    ctx.fillStyle = INK;
    ctx.fillText(key.text, key.width, 0, width - x - key.width - MARGIN);
    ctx.restore();
  }
  const { sample, item } = viewing;
  const name = sample ? `sample-${sample.epoch}-${sample.place}` : item?.id;
  canvas.toBlob((blob) => blob && download(blob, `${dataset.name}-${name}.png`));
}

/**
 * Place the legend's keys. Each group starts a line, and wraps.
 * @param {CanvasRenderingContext2D} ctx
 * @param {Key[][]} groups
 * @param {number} width
 */
function flow(ctx, groups, width) {
  let y = -LINE / 2;
  return groups.flatMap((keys) => {
    let x = Infinity;
    return keys.map((key) => {
      const length = key.width + ctx.measureText(key.text).width;
      if (x + length > width - MARGIN) {
        x = MARGIN;
        y += LINE;
      }
      const placed = { key, x, y };
      x += length + KEY_GAP;
      return placed;
    });
  });
}

/**
 * The keys for what is drawn, in three groups: annotations, anchors, and the image's credits.
 * @param {Viewing} viewing
 * @returns {Key[][]}
 */
function legend({ item, anchors, shapes, chosen, sample }) {
  const { layers } = state;
  /** @type {(text: string, colour: string) => Key} */
  const swatch = (text, colour) => ({
    text,
    width: 16,
    draw(ctx) {
      ctx.fillStyle = colour;
      ctx.fillRect(0, -5, 10, 10);
    },
  });
  const numbers = new Set([item?.category ?? [], shapes.map((shape) => shape.category)].flat());
  const judged = layers.has("predictions") && item?.predicted;
  const categories = [...(judged && !layers.has("masks") ? [] : numbers)].map((k) =>
    swatch(dataset.categories[k].name, dataset.categories[k].colour),
  );
  for (const outcome of judged ? ["true-positive", "false-positive", "missed", "truth"] : []) {
    categories.push(swatch(outcomeName(outcome), outcomeColour(outcome)));
  }
  if (judged && item.predicted?.baseline && layers.has("baseline")) {
    categories.push(swatch("baseline", outcomeColour("baseline")));
  }
  const points = layers.has("keypoints") ? shapes.flatMap(namedPoints) : [];
  for (const hidden of [false, true].filter((kind) => points.some((p) => p.hidden === kind))) {
    const text = `${hidden ? "hidden" : "visible"} keypoint`;
    categories.push({ text, width: 16, draw: (ctx) => drawPoint(ctx, 5, 0, 6, hidden) });
  }
  const kinds = Object.entries(setup.anchor_colours).filter(
    ([kind]) => anchors && anchors.queries?.length !== 0 && layers.has(kind),
  );
  const lab = kinds.map(([kind, colour]) =>
    swatch(`${kind} ${anchors?.queries ? "queries" : "anchors"}`, colour),
  );
  if (anchors && !anchors.queries && layers.has("heatmap")) {
    const scale = anchors.heatScale ?? { title: "Best anchor IoU", low: 0, high: 1 };
    const limits = anchors.thresholds.map(decimal).join(" and ");
    const text = `${scale.title}${chosen ? " of the chosen object" : ""}, ${scaleText(scale, 0)} to ${scaleText(scale, 1)}${limits && `; marks at ${limits}`}`;
    lab.push({ text, width: SCALE_WIDTH + 8, draw: (ctx) => drawScale(ctx, anchors.thresholds) });
  }
  const recipe = (lab.length > 0 || sample) && currentRecipeTitle();
  const hasOutputs = anchors?.heatScale || anchors?.queries?.length;
  const picture = sample
    ? `training sample ${count(sample.place)} of epoch ${count(sample.epoch)}, seed ${state.get("simulation_seed") ?? 0}`
    : `image ${item?.id}`;
  const model = judged && `${dataset.predictions?.name}, scores from ${state.number("score") ?? 0}`;
  const about = [
    `${dataset.name}, ${picture}`,
    recipe,
    hasOutputs && models.model && `outputs of ${models.model.name}`,
    model,
    item?.licence,
    item?.credit_url,
  ];
  return [categories, lab, about.flatMap((text) => (text ? { text, width: 0 } : []))];
}

/**
 * @param {CanvasRenderingContext2D} ctx
 * @param {number[]} thresholds
 */
function drawScale(ctx, thresholds) {
  const gradient = ctx.createLinearGradient(0, 0, SCALE_WIDTH, 0);
  for (const [k, stop] of setup.heat_stops.entries()) {
    gradient.addColorStop(k / (setup.heat_stops.length - 1), stop);
  }
  ctx.fillStyle = gradient;
  ctx.fillRect(0, -5, SCALE_WIDTH, 10);
  ctx.fillStyle = INK;
  for (const value of thresholds) ctx.fillRect(value * SCALE_WIDTH - 1, -8, 2, 16);
}
