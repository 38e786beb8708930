// The heatmap of an image's predictions against its objects.

import { source, state } from "anchorscope/core/context.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { iou } from "anchorscope/core/format.js";
import { matrixTable } from "anchorscope/lab/matrix.js";
import { outcomeKey, predictionName } from "anchorscope/predictions/outcomes.js";
import { matchIou } from "anchorscope/predictions/sliders.js";

/** @import { Pane } from "anchorscope/lab/panes.js" */
/** @import { PredictionOverlaps } from "anchorscope/api.js" */

/**
 * The IoUs of the image's predictions with its objects, and what NMS would remove.
 * @returns {Promise<PredictionOverlaps>}
 */
export function loadOverlaps() {
  const view = state.pick(["item", "score", "iou", "overlap", "max_dets", "nms", "nms_across"]);
  return source.call("GET", "predictions/overlaps", { params: view });
}

/**
 * A matrix of predictions against objects.
 * @type {Pane}
 */
export async function predictionsPane({ viewing, item, describe }) {
  const overlaps = await loadOverlaps();
  const predictions = viewing.predictions.slice(0, overlaps.predictions.length);
  if (!predictions.length || !overlaps.objects.length) {
    const lacking = predictions.length ? "objects" : "predictions at this score";
    return () => hint(`This image has no ${lacking}.`);
  }
  const numbers = overlaps.objects.map((id) => item.shapes.findIndex((shape) => shape.id === id));
  const names = numbers.map((number) => viewing.nameOf(number));
  const titles = overlaps.objects.map((id, column) =>
    h(
      "th",
      { class: "upright", title: names[column] },
      h(
        "span",
        {},
        outcomeKey(item.predicted?.missed.includes(id) ? "missed" : "truth"),
        names[column].slice(0, -id.length),
      ),
    ),
  );
  const limits = [matchIou()];
  return () => {
    const rows = predictions.map((prediction) => ({
      name: h(
        "span",
        { class: "row" },
        outcomeKey(prediction.outcome),
        h("span", { class: "name" }, predictionName(prediction)),
      ),
      chosen: prediction === viewing.prediction,
      cells: overlaps.objects.map((object, column) => {
        const value = overlaps.ious[overlaps.predictions.indexOf(prediction.id)]?.[column] ?? 0;
        const measure = item.shapes[numbers[column]].crowd ? "share in the crowd" : "IoU";
        return {
          value,
          title: `${predictionName(prediction)} and ${names[column]}: ${measure} ${iou(value, limits)}`,
          marked: prediction.outcome === "true-positive" && prediction.object_id === object,
          chosen: prediction === viewing.prediction && object === viewing.chosen?.id,
          choose: () => state.adjust({ prediction: prediction.id, object, anchor: null }),
        };
      }),
    }));
    return matrixTable([h("tr", {}, h("td"), titles)], rows, limits, describe);
  };
}
