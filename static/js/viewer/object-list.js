// The image's objects. Hovering and choosing work the same here and on the stage.

import { dataset, state } from "anchorscope/core/context.js";
import { button, icon, section, swatch } from "anchorscope/core/controls.js";
import { fill, h, scrollWithin } from "anchorscope/core/dom.js";
import { count, size } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { sidesOf } from "anchorscope/draw/rect.js";
import { lossBadge, outcomeBadge } from "anchorscope/lab/verdict.js";
import { awaitsRecipe } from "anchorscope/predictions/recipe.js";

/** @import { ItemView, Shape } from "anchorscope/api.js" */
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
  /** @type {ReturnType<typeof objectRow>[]} */
  let rows = [];

  /** @param {number[]} sides In a sample, a tenth of a pixel can decide whether a box is kept. */
  const sizeText = (sides) =>
    sides.map((side) => (viewing.sample && side < 10 ? side.toFixed(1) : size(side))).join("×");

  /** @param {Shape} shape */
  function objectRow(shape) {
    const { name, colour } = dataset.categories[shape.category];
    const verdict = h("span", { class: "verdict-slot" });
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
      verdict,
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
    return { shape, element, verdict };
  }

  viewing.on(["item"], () => {
    const shapes = viewing.item?.shapes ?? [];
    const matching = shapes.filter((shape) => shape.passes_filter).length;
    /** @param {Shape} shape */
    const rank = (shape) =>
      Number(shape.passes_filter) + Number(viewing.boxOf(shape)?.in_view ?? 0);
    rows = shapes.toSorted((a, b) => rank(b) - rank(a)).map(objectRow);
    const none =
      viewing.item && !rows.length && h("li", { class: "hint" }, "This image has no objects.");
    fill(
      list,
      rows.map((row) => h("li", {}, row.element)),
      none,
    );
    fill(
      tally,
      matching < shapes.length
        ? `${count(matching)} of ${count(shapes.length)} ${viewing.sample ? "are targets" : "in the filter"}`
        : count(shapes.length),
    );
  });
  viewing.on(["item", "chosen", "hovered"], () => {
    const { chosen, hovered } = viewing;
    for (const { shape, element } of rows) {
      element.ariaPressed = String(shape === chosen);
      element.classList.toggle("hovered", shape === hovered);
    }
  });
  viewing.on(["item", "chosen"], () =>
    requestAnimationFrame(() => {
      const row = list.querySelector("[aria-pressed=true]");
      if (row) scrollWithin(list, row);
    }),
  );
  const showVerdicts = () => {
    const known = awaitsRecipe() ? [] : viewing.anchors?.objects;
    const assigned = new Map(viewing.item?.shapes.map((shape, k) => [shape, known?.[k]]));
    for (const { shape, verdict } of rows) {
      const result = assigned.get(shape);
      const loss = viewing.boxOf(shape)?.loss;
      fill(verdict, loss ? lossBadge(loss) : result && outcomeBadge(result));
    }
  };
  viewing.on(["anchors"], showVerdicts);
  state.watch(RECIPE_KEYS, showVerdicts);

  shortcut("Viewer", ["ArrowUp", "ArrowDown"], "Previous or next object", (key) => {
    // Both ways wrap around. With nothing chosen, Down takes the first and Up the last.
    const now = rows.findIndex((row) => row.shape === viewing.chosen);
    const place = key === "ArrowDown" ? (now + 1) % rows.length : Math.max(now, 0) - 1;
    viewing.choose(rows.at(place)?.shape ?? null);
  });
  const element = section("Ground-truth objects", tally, list);
  element.classList.add("objects");
  return element;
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
