// The small boxes of a crowded image's tile. `app/browse/specks.py` chooses and groups them.

import { hasNoLabels } from "anchorscope/core/context.js";
import { strokeWith } from "anchorscope/draw/canvas.js";
import { colourOf } from "anchorscope/draw/shapes.js";
import { familyOf } from "anchorscope/predictions/kinds.js";
import { outcomeColour } from "anchorscope/predictions/outcomes.js";

/** @import { Specks, Tile } from "anchorscope/api.js" */
/** @import { ShapeStyle } from "anchorscope/draw/shapes.js" */

const THINNER = 0.6; // than other lines, which would fill a speck
const FAINT = 0.25;
const ORDER = ["truth", "ignored", "baseline", "true-positive", "false-positive", "missed"];

/**
 * Draw a tile's specks: by their outcomes if predictions are shown, and else by their categories.
 * @param {CanvasRenderingContext2D} ctx Transformed to image pixels.
 * @param {Tile} tile
 * @param {ShapeStyle} style
 */
export function drawSpecks(ctx, { specks, predicted }, { layers, line, opacity }) {
  const judged = layers.has("predictions") ? predicted : null;
  /** @type {(group: Specks, colour: string) => void} */
  const outline = (group, colour) => {
    ctx.globalAlpha = group.passes_filter ? 1 : FAINT;
    strokeWith(ctx, pathOf(group), colour, THINNER * line);
  };
  ctx.save();
  for (const group of specks) {
    const isMasked = group.has_masks && layers.has("masks");
    if (isMasked) {
      ctx.fillStyle = colourOf(group);
      ctx.globalAlpha = opacity * (group.passes_filter ? 1 : FAINT);
      ctx.fill(pathOf(group));
    }
    if (!judged && (isMasked || layers.has("boxes"))) outline(group, colourOf(group));
  }
  if (judged) {
    const earlier = (layers.has("baseline") && judged.baseline?.specks) || [];
    const groups = [
      ...(layers.has("boxes") ? specks : []),
      ...earlier.map((group) => ({ ...group, outcome: "baseline" })),
      ...judged.specks,
    ];
    /** @param {Specks} group Mistakes are drawn last, so that a crowd of hits does not hide them. */
    const rank = (group) =>
      Number(group.passes_filter) * ORDER.length + ORDER.indexOf(familyOf(group.outcome));
    for (const group of groups.sort((a, b) => rank(a) - rank(b))) {
      const isOwn = hasNoLabels && group.outcome !== "baseline";
      outline(group, isOwn ? colourOf(group) : outcomeColour(group.outcome));
    }
  }
  ctx.restore();
}

/** @param {Specks} group */
function pathOf({ boxes, corners, step }) {
  const path = new Path2D();
  for (let at = 0; at < boxes.length; at += 4) {
    const [x, y, w, h] = boxes.slice(at, at + 4);
    path.rect(x * step, y * step, (w || 1) * step, (h || 1) * step);
  }
  for (let at = 0; at < corners.length; at += 8) {
    path.moveTo(corners[at] * step, corners[at + 1] * step);
    // Back to the first corner, since `closePath` gets slower as a path grows.
    for (const k of [2, 4, 6, 0]) path.lineTo(corners[at + k] * step, corners[at + k + 1] * step);
  }
  return path;
}
