// Anchors counted by level and shape. Choosing a row limits what is drawn to it.

import { state } from "anchorscope/core/context.js";
import { button } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { compact, size } from "anchorscope/core/format.js";
import { sum } from "anchorscope/core/numbers.js";

/** @import { LevelView } from "anchorscope/api.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

/**
 * The positive, ignored and negative anchors of several shapes together.
 * @param {number[][]} counts Positive, ignored and negative, for each of several shapes.
 */
export function totals(counts) {
  return [0, 1, 2].map((kind) => sum(counts.map((shape) => shape[kind])));
}

/**
 * A level's stride in words. torchvision derives its own, which can differ from the nominal one.
 * @param {LevelView} level
 */
export function strideOf({ stride_xy: [x, y] }) {
  const [across, down] = [x, y].map((step) => Number(step.toFixed(1)));
  return `stride ${across === down ? across : `${across}×${down}`}`;
}

/**
 * A row for each level, and one for each shape of the chosen or only level.
 * @param {Viewing} viewing
 */
export function levelTable(viewing) {
  const element = h("div", {
    class: "level-table",
    role: "group",
    "aria-label": "Levels and shapes",
  });
  viewing.on(["item", "anchors"], () => {
    const { anchors } = viewing;
    if (!anchors) return fill(element);
    const { scope } = anchors;
    /** @type {(label: string, counts: number[], level: number, shape: number | null) => HTMLElement} */
    const row = (label, counts, level, shape) => {
      const pressed = scope.level === level && scope.shape === shape;
      const wider = { level: shape === null ? null : level, shape: null };
      const cells = counts.map((value) =>
        h("span", { class: value ? "tally" : "tally zero" }, compact(value)),
      );
      return button(
        [h("span", { class: "name" }, label), ...cells],
        () => state.adjust(pressed ? wider : { level, shape }),
        {
          class: shape === null ? "level" : "level shape",
          "aria-pressed": pressed,
          "data-key": `${level} ${shape}`,
        },
      );
    };
    const rows = anchors.levels.flatMap((level, number) => [
      row(strideOf(level), totals(level.counts), number, null),
      ...(scope.level === number || anchors.levels.length === 1
        ? level.shapes_wh.map((wh, shape) =>
            row(`${size(...wh)} px`, level.counts[shape], number, shape),
          )
        : []),
    ]);
    const titles = ["", "pos.", "ign.", "neg."].map((title) =>
      h("span", { class: "tally" }, title),
    );
    fill(element, h("div", { class: "level", "aria-hidden": true }, titles), rows);
  });
  return element;
}
