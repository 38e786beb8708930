// The heatmap over the image, and its legend.

import { setup, state } from "anchorscope/core/context.js";
import { select } from "anchorscope/core/controls.js";
import { FULL_SCALE } from "anchorscope/core/decode.js";
import { fill, h } from "anchorscope/core/dom.js";
import { decimal, iou, significant } from "anchorscope/core/format.js";
import { largest } from "anchorscope/core/numbers.js";
import { heatPixel, rasterCanvas } from "anchorscope/draw/canvas.js";

/** @import { HeatScale } from "anchorscope/api.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @import { Heatmap } from "anchorscope/core/decode.js" */
/** @import { Point, Rect } from "anchorscope/draw/rect.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

// As shares of the scale's length: the room that an end's label needs, and a threshold's.
const END_ROOM = 0.08;
const THRESHOLD_ROOM = 0.17;

/** @type {WeakMap<Heatmap, HTMLCanvasElement>} */
const painted = new WeakMap();

/**
 * The heatmap as a canvas with a pixel for each cell.
 * @param {Heatmap} heatmap
 */
function cellsOf(heatmap) {
  const known = painted.get(heatmap);
  if (known) return known;
  const { columns, rows, values } = heatmap;
  const canvas = rasterCanvas(columns, rows, (pixels) => {
    for (let cell = 0; cell < values.length; cell++) {
      pixels[cell] = heatPixel(values[cell] / FULL_SCALE);
    }
  });
  painted.set(heatmap, canvas);
  return canvas;
}

/**
 * Drain the colour from what is drawn so far, and lay the heatmap on it.
 * @param {CanvasRenderingContext2D} ctx In image pixels.
 * @param {Heatmap} heatmap
 * @param {Rect} bounds
 */
export function drawHeatmap(ctx, heatmap, { x, y, w, h }) {
  const [left, top, right, bottom] = heatmap.extent_xyxy;
  ctx.save();
  ctx.beginPath();
  ctx.rect(x, y, w, h);
  ctx.clip();
  ctx.globalCompositeOperation = "saturation";
  ctx.fillStyle = "#808080";
  ctx.fillRect(x, y, w, h);
  ctx.globalCompositeOperation = "source-over";
  ctx.globalAlpha = setup.heat_opacity;
  ctx.imageSmoothingEnabled = false;
  ctx.drawImage(cellsOf(heatmap), left, top, right - left, bottom - top);
  // Past the last grid points there is no anchor, and so no IoU.
  ctx.rect(left, top, right - left, bottom - top);
  ctx.fillStyle = setup.heat_stops[0];
  ctx.fill("evenodd");
  ctx.restore();
}

/**
 * The IoU at a point, or null outside the heatmap.
 * @param {Heatmap} heatmap
 * @param {Point} point Image pixels.
 * @returns {number | null}
 */
export function heatAt(
  { rows, columns, extent_xyxy: [left, top, right, bottom], values },
  { x, y },
) {
  const column = Math.floor(((x - left) / (right - left)) * columns);
  const row = Math.floor(((y - top) / (bottom - top)) * rows);
  const inside = column >= 0 && row >= 0 && column < columns && row < rows;
  return inside ? values[row * columns + column] / FULL_SCALE : null;
}

/**
 * The highest value, and the middle of its first cell in image pixels.
 * @param {Heatmap} heatmap
 */
export function peakOf({ rows, columns, extent_xyxy: [left, top, right, bottom], values }) {
  const highest = largest(values, 0);
  const cell = values.indexOf(highest);
  const x = left + (((cell % columns) + 0.5) / columns) * (right - left);
  const y = top + ((Math.floor(cell / columns) + 0.5) / rows) * (bottom - top);
  return { value: highest / FULL_SCALE, point: { x, y } };
}

/**
 * What a place on a scale stands for. A cost at the dark end may be any higher one.
 * @param {HeatScale} scale
 * @param {number} heat From 0 to 1.
 */
export function scaleText({ low, high }, heat) {
  const value = low + heat * (high - low);
  return low > high && !heat ? `≥${value.toFixed(1)}` : significant(value).replace(/\.00$/, "");
}

/**
 * A heatmap's value as a number to read.
 * @param {Anchors} anchors
 * @param {number} heat From 0 to 1.
 */
export function heatText({ heatScale: scale, thresholds }, heat) {
  return scale ? scaleText(scale, heat) : iou(heat, thresholds);
}

/**
 * The menu of what a heatmap shows of a model's outputs. It is hidden without them.
 * @param {Viewing} viewing
 */
export function measureMenu(viewing) {
  const menu = select("What the heatmap shows", [], (heat) =>
    state.adjust({ heat: heat === "value" ? null : heat }),
  );
  Object.assign(menu, { className: "small", hidden: true });
  let listed = "";
  viewing.on(["anchors"], () => {
    const measures = Object.entries(viewing.anchors?.measures ?? {});
    if (String(measures) !== listed) {
      fill(menu, ...measures.map(([value, title]) => h("option", { value }, title)));
    }
    listed = String(measures);
    Object.assign(menu, { hidden: !measures.length, value: state.get("heat") ?? "value" });
  });
  return menu;
}

/**
 * The scale, with the thresholds marked.
 * @param {number[]} thresholds
 * @param {HeatScale | null} scale If it is not from 0 to 1.
 */
export function heatScale(thresholds, scale = null) {
  const ends = [0, 1].filter((end) =>
    thresholds.every((value) => Math.abs(value - end) > END_ROOM),
  );
  const ticks = [...ends, ...thresholds].map((value) =>
    h(
      "span",
      { class: ends.includes(value) ? "tick" : "tick threshold", "--at": value },
      scale ? scaleText(scale, value) : decimal(value),
    ),
  );
  const crowded = thresholds.length > 1 && thresholds[1] - thresholds[0] < THRESHOLD_ROOM;
  return h(
    "span",
    {
      class: `scale ${scale ? "measured" : crowded ? "crowded" : ""}`,
      "--stops": setup.heat_stops.join(","),
    },
    ticks,
  );
}

/**
 * The status bar's legend, with the IoU under the pointer.
 * @param {Viewing} viewing
 */
export function heatLegend(viewing) {
  const element = h("div", { class: "legend" });
  const value = h("b", { class: "value" });
  const update = () => {
    const { anchors, chosenNumber } = viewing;
    const shown = anchors && !anchors.queries && state.layers.has("heatmap");
    const whose = chosenNumber === null ? "any object" : "this object";
    const measure = anchors?.heatScale?.title ?? (anchors?.usesIou && "Best anchor IoU");
    const title = measure ? `${measure}, ${whose}` : "IoU, which this rule does not use";
    fill(
      element,
      shown && [h("span", {}, title), value, heatScale(anchors.thresholds, anchors.heatScale)],
    );
  };
  viewing.on(["item", "anchors"], update);
  state.watch(["layers"], update);
  viewing.on(["pointer", "anchors"], () => {
    const { anchors, pointer } = viewing;
    const under = anchors && pointer && heatAt(anchors.heatmap, pointer);
    value.textContent = anchors && under !== null ? heatText(anchors, under) : "";
  });
  return element;
}
