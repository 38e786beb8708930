// The image's objects. Hovering and choosing work the same here and on the stage.

import { dataset, state } from "anchorscope/core/context.js";
import { button, icon, section, swatch } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, size } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { LongList } from "anchorscope/core/long-list.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { rectOf, sidesOf } from "anchorscope/draw/rect.js";
import { lossBadge, resultBadge } from "anchorscope/lab/verdict.js";
import { awaitsRecipe } from "anchorscope/predictions/recipe.js";

/** @import { ItemView, Shape } from "anchorscope/api.js" */
/** @import { Rect } from "anchorscope/draw/rect.js" */
/** @import { Camera } from "anchorscope/viewer/camera.js" */
/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

/**
 * A row for each object, with its size and verdict. Those that pass the filter come first. In a
 * training sample the targets do, and then the lost boxes that are in view.
 * @param {Viewing} viewing
 * @param {Stage} stage
 */
export function objectList(viewing, stage) {
  const list = h("ul", { class: "object-list", tabindex: 0, "aria-label": "Objects" });
  const tally = h("span", { class: "tally" });
  const long = new LongList(list, objectRow);
  /** @type {Shape[]} */
  let ordered = [];

  /** @param {number[]} sides In a sample, a tenth of a pixel can decide whether a box is kept. */
  const sizeText = (sides) =>
    sides.map((side) => (viewing.sample && side < 10 ? side.toFixed(1) : size(side))).join("×");

  /** @param {Shape} shape */
  function objectRow(shape) {
    const { name, colour } = dataset.categories[shape.category];
    const content = [
      swatch(colour),
      h("span", { class: "name" }, name, shape.crowd && h("i", {}, " crowd")),
      viewing.item && problemsOf(viewing.item, shape).length > 0 && icon("warning"),
      viewing.item?.predicted?.missed.includes(shape.id) &&
        h(
          "span",
          { class: "pill warning", title: "False negative: no prediction found it" },
          "missed",
        ),
      h("span", { class: "tally" }, shape.box ? sizeText(sidesOf(shape)) : "no box"),
      h("span", { class: "verdict-slot" }, verdictOf(shape)),
    ];
    const element = button(content, () => viewing.choose(shape === viewing.chosen ? null : shape), {
      class: shape.passes_filter ? "object" : "object filtered-out",
      "data-object": shape.id,
      title: `${name} ${shape.id}`,
      tabindex: -1, // the arrow keys choose objects from anywhere
      onpointerenter: () => viewing.hover(shape),
      onpointerleave: () => viewing.hover(null),
      ondblclick: () => {
        viewing.choose(shape);
        stage.zoomTo(shape);
      },
    });
    mark(element, shape, viewing.chosen);
    return element;
  }

  /** @param {Shape} shape */
  function verdictOf(shape) {
    const number = viewing.item?.shapes.indexOf(shape) ?? -1;
    const result = !awaitsRecipe() && viewing.anchors?.objects[number];
    const loss = viewing.boxOf(shape)?.loss;
    return loss ? lossBadge(loss) : result && resultBadge(result);
  }

  /** @type {(element: HTMLElement, shape: Shape, chosen: Shape | null) => void} */
  const mark = (element, shape, chosen) => {
    element.ariaPressed = String(shape === chosen);
    element.classList.toggle("hovered", shape === viewing.hovered);
  };

  viewing.on(["item"], () => {
    const shapes = viewing.item?.shapes ?? [];
    const matching = shapes.filter((shape) => shape.passes_filter).length;
    /** @param {Shape} shape */
    const rank = (shape) =>
      Number(shape.passes_filter) + Number(viewing.boxOf(shape)?.in_view ?? 0);
    ordered = shapes.toSorted((a, b) => rank(b) - rank(a));
    long.show(ordered);
    if (viewing.item && !shapes.length) {
      fill(list, h("li", { class: "hint" }, "This image has no objects."));
    }
    fill(
      tally,
      matching < shapes.length
        ? `${count(matching)} of ${count(shapes.length)} ${viewing.sample ? "are targets" : "in the filter"}`
        : count(shapes.length),
    );
  });
  viewing.on(["chosen", "hovered"], () => {
    const { chosen } = viewing;
    for (const [shape, element] of long.rows) mark(element, shape, chosen);
  });
  viewing.on(["item", "chosen"], () => requestAnimationFrame(() => long.reveal(viewing.chosen)));
  const showVerdicts = () => {
    for (const [shape, row] of long.rows) fill(row.lastElementChild ?? row, verdictOf(shape));
  };
  viewing.on(["anchors"], showVerdicts);
  state.watch(RECIPE_KEYS, showVerdicts);

  shortcut("Viewer", ["ArrowUp", "ArrowDown"], "Previous or next object", (key) => {
    // Both ways wrap around. With nothing chosen, Down takes the first and Up the last.
    const now = viewing.chosen ? ordered.indexOf(viewing.chosen) : -1;
    const place = key === "ArrowDown" ? (now + 1) % ordered.length : Math.max(now, 0) - 1;
    const shape = ordered.at(place) ?? null;
    viewing.choose(shape);
    if (shape?.box) reveal(stage.camera, rectOf(shape.box));
  });
  const element = section("Ground-truth objects", tally, list);
  element.classList.add("objects");
  return element;
}

/**
 * Move a zoomed view to a box that is not all on screen. It zooms out only if the box does not fit.
 * @param {Camera} camera
 * @param {Rect} rect Image pixels.
 */
function reveal(camera, rect) {
  const { screen, zoom } = camera;
  const { x, y, w, h } = camera.toScreen(rect);
  const isShown = x >= 0 && y >= 0 && x + w <= screen.w && y + h <= screen.h;
  if (isShown || state.get("zoom") === null) return;
  if (w <= screen.w && h <= screen.h) camera.centreOn(rect, zoom);
  else camera.frame(rect);
}

/**
 * An object's findings, and those problems of its mask and keypoints that are not among them.
 * @param {ItemView} item
 * @param {Shape} shape
 * @returns {{severity: string, message: string, other_object?: string | null}[]}
 */
export function problemsOf(item, shape) {
  const findings = item.findings.filter((finding) => finding.object === shape.id);
  const further = [...shape.mask_problems, ...shape.keypoint_problems]
    .filter((message) => !findings.some((finding) => finding.message === message))
    .map((message) => ({ severity: "warning", message }));
  return [...findings, ...further];
}
