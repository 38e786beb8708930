// A trial box, which competes for anchors as one more object. The URL holds it as x,y,w,h.

import { state } from "anchorscope/core/context.js";
import { button, hint, icon, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { cornersOf } from "anchorscope/draw/rect.js";
import { wantsSample } from "anchorscope/lab/sample.js";
import { verdictBadge } from "anchorscope/lab/verdict.js";

/** @import { Point, Rect } from "anchorscope/draw/rect.js" */
/** @import { Camera } from "anchorscope/viewer/camera.js" */
/** @import { Drag } from "anchorscope/viewer/gestures.js" */
/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const GRIP = 7; // CSS pixels around a corner
const NEW_SIDE = 90; // CSS pixels
const FIELDS = /** @type {const} */ (["x", "y", "w", "h"]);

/**
 * The URL's trial box, if it has a valid one. A training sample has none.
 * @returns {Rect | null} In image pixels.
 */
export function trialBox() {
  if (wantsSample()) return null;
  const [x, y, w, h, ...rest] = (state.get("trial") ?? "").split(",").map(Number);
  return Number.isFinite(x + y + w + h) && w > 0 && h > 0 && !rest.length ? { x, y, w, h } : null;
}

/**
 * Write the box to the URL. It becomes the chosen object.
 * @param {Rect} box
 * @param {number} decimals
 */
function place({ x, y, w, h }, decimals = 1) {
  const least = 10 ** -decimals;
  const values = [x, y, Math.max(w, least), Math.max(h, least)].map((value) =>
    Number(value.toFixed(decimals)),
  );
  state.adjust({ trial: values.join(","), object: null, other: null, anchor: null });
}

/**
 * The part of the trial box that is at a point, if any.
 * @param {Camera} camera
 * @param {Point} point On screen.
 * @returns {number | "inside" | null} A number is a corner.
 */
export function trialPartAt(camera, point) {
  const box = trialBox();
  if (!box) return null;
  const rect = camera.toScreen(box);
  const inside =
    point.x >= rect.x &&
    point.x <= rect.x + rect.w &&
    point.y >= rect.y &&
    point.y <= rect.y + rect.h;
  const reach = inside ? Math.min(GRIP, rect.w / 3, rect.h / 3) : GRIP;
  const corner = cornersOf(rect).findIndex(
    ({ x, y }) => Math.hypot(x - point.x, y - point.y) <= reach,
  );
  if (corner >= 0) return corner;
  return inside ? "inside" : null;
}

/**
 * What a drag from a point does to the trial box, if anything.
 * @param {Camera} camera
 * @param {Point} start On screen.
 * @param {boolean} drawing Whether to draw a new box.
 * @returns {Drag | null}
 */
export function trialDrag(camera, start, drawing) {
  const box = trialBox();
  const part = trialPartAt(camera, start);
  const from = camera.toImage(start);
  /** @type {(fixed: Point) => Drag} */
  const stretchFrom = (fixed) => (to) => {
    const { x, y } = camera.toImage(to);
    place({
      x: Math.min(x, fixed.x),
      y: Math.min(y, fixed.y),
      w: Math.abs(x - fixed.x),
      h: Math.abs(y - fixed.y),
    });
  };
  if (drawing) return stretchFrom(from);
  if (!box || part === null) return null;
  if (part !== "inside") return stretchFrom(cornersOf(box)[(part + 2) % 4]);
  return (to) => {
    const { x, y } = camera.toImage(to);
    place({ ...box, x: box.x + x - from.x, y: box.y + y - from.y });
  };
}

/**
 * Draw the trial box with a grip at each corner.
 * @param {CanvasRenderingContext2D} ctx In CSS pixels.
 * @param {Camera} camera
 */
export function drawTrial(ctx, camera) {
  const box = trialBox();
  if (!box) return;
  const rect = camera.toScreen(box);
  ctx.save();
  /** @type {(colour: string, width: number) => void} */
  const outline = (colour, width) => {
    ctx.strokeStyle = colour;
    ctx.fillStyle = colour;
    ctx.lineWidth = width;
    ctx.strokeRect(rect.x, rect.y, rect.w, rect.h);
    const half = 2 + width / 2;
    for (const { x, y } of cornersOf(rect)) ctx.fillRect(x - half, y - half, 2 * half, 2 * half);
  };
  outline("#000", 4);
  outline("#fff", 2);
  ctx.restore();
}

/**
 * The button that adds and removes the trial box, and the panel with its numbers.
 * @param {Viewing} viewing
 * @param {Stage} stage
 */
export function trialControls(viewing, stage) {
  const toggle = () => {
    if (wantsSample()) return;
    if (trialBox()) return state.adjust({ trial: null, anchor: null });
    const { centre, zoom } = stage.camera;
    const side = Math.max(Math.round(NEW_SIDE / zoom), 4);
    const layers = [...new Set(state.layers).add("positive")].join(",");
    state.adjust({ layers });
    place({
      x: Math.round(centre.x - side / 2),
      y: Math.round(centre.y - side / 2),
      w: side,
      h: side,
    });
  };
  shortcut("Viewer", ["t"], "Trial box (or Shift and drag)", toggle);
  const add = button([icon("plus"), "Trial box"], toggle, {
    class: "button quiet",
    title: "Add a box to drag. Shift and drag draws one anywhere.",
  });

  const inputs = FIELDS.map((field) => {
    const input = h("input", { type: "number", step: "any", "aria-label": `Trial box ${field}` });
    input.addEventListener("input", () => {
      const box = trialBox();
      const value = input.valueAsNumber;
      const valid = field === "w" || field === "h" ? value > 0 : Number.isFinite(value);
      if (box && valid) place({ ...box, [field]: value }, 6);
    });
    return input;
  });
  const verdict = h("span");
  const panel = section(
    "Trial box",
    verdict,
    h(
      "div",
      { class: "row even" },
      inputs.map((input, k) => h("label", { class: "row hint" }, FIELDS[k], input)),
    ),
    hint("Drag it or its corners. Shift and drag draws a new one."),
  );
  panel.classList.add("trial");
  state.watch(["trial", "training_sample"], () => {
    const box = trialBox();
    add.disabled = wantsSample();
    panel.hidden = !box;
    add.ariaPressed = String(box !== null);
    for (const [k, input] of inputs.entries()) {
      if (box && input.valueAsNumber !== box[FIELDS[k]]) input.valueAsNumber = box[FIELDS[k]];
    }
  });
  viewing.on(["anchors"], () => {
    const outcome = viewing.anchors?.objects[viewing.item?.shapes.length ?? 0];
    fill(verdict, outcome && verdictBadge(outcome.verdict));
  });
  return { add, panel };
}
