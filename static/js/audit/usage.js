// How much each level and shape is used.

import { chart, mark } from "anchorscope/charts/marks.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { capitalised, compact, count, counted, percent, size } from "anchorscope/core/format.js";
import { largest, sum } from "anchorscope/core/numbers.js";
import { term } from "anchorscope/core/tooltips.js";

/** @import { AuditView } from "anchorscope/api.js" */
/** @import { Attributes, Child } from "anchorscope/core/dom.js" */
/** @typedef {{objects: number, positives: number}} Use */

/**
 * Each level's and each shape's share of the positives.
 * @param {AuditView} audit
 */
export function usageChart({ levels, anchors_per_image: anchors, candidates_only: candidates }) {
  const noun = candidates ? "candidate" : "positive";
  const shapes = levels.flatMap((level) => level.shapes);
  const positives = sum(shapes.map((shape) => shape.positives));
  const most = largest(
    shapes.map((shape) => shape.positives),
    1,
  );
  const rows = levels.map((level, number) => {
    const stride = `stride ${level.stride}`;
    const cells = level.shapes.map((shape, place) => {
      const name = size(...shape.size_wh);
      const share = shape.positives ? percent(shape.positives, positives) : "unused";
      const look = { class: "shape-use", "--part": shape.positives / most };
      const content = [h("span", {}, name), h("b", {}, share)];
      return useMark(`${number}:${place}`, `${name} at ${stride}`, shape, look, content);
    });
    const figures = [
      h("b", {}, level.positives ? percent(level.positives, positives) : "unused"),
      h("span", { class: "hint" }, `has ${percent(level.anchors_per_image, anchors)} of anchors`),
    ];
    return h(
      "div",
      { class: "level-use" },
      useMark(`${number}`, stride, level, { class: "label" }, [h("span", {}, stride), ...figures]),
      h("div", {}, cells),
    );
  });
  const unused = shapes.filter((shape) => !shape.positives).length;
  const summary = `Shares of ${compact(positives)} ${noun} anchors`;
  return chart(
    [`${capitalised(noun)}s by level and anchor `, term("shape")],
    h("span", { class: "hint" }, summary),
    rows,
    hint(
      `An image has ${count(anchors)} anchors on average. `,
      unused
        ? `${counted(unused, "shape")} ${unused > 1 ? "are" : "is"} unused: never a ${noun} for any object.`
        : `Every shape is a ${noun} for some object.`,
    ),
  );
}

/**
 * @param {string} uses
 * @param {string} name
 * @param {Use} use
 * @param {Attributes} look
 * @param {Child} content
 */
function useMark(uses, name, { objects, positives }, look, content) {
  if (!positives) return h("span", { ...look, class: `${look.class} idle` }, content);
  const label = `${name}: ${counted(positives, "anchor")} for ${counted(objects, "object")}`;
  return mark({ uses }, label, look, content);
}
