// Single anchors in words and numbers: under the pointer, in a list, or chosen.

import { state } from "anchorscope/core/context.js";
import { button, facts, hint, iconButton, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, decimal, iou, size } from "anchorscope/core/format.js";
import { strideOf } from "anchorscope/lab/level-table.js";

/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const MOST_PROBED = 12;

/**
 * A row for each anchor, with its shape, stride and IoU.
 * @param {Anchors} anchors
 * @param {number[]} indices
 * @param {number | null} object Whose IoU and targets to give; with none, each anchor's best.
 * @param {boolean} withTargets In place of the label, and with a way to choose each anchor.
 */
export function anchorTable(anchors, indices, object, withTargets) {
  const names = withTargets ? anchors.positives.target_names : ["label"];
  const rows = indices.map((index) => {
    const { level, shape } = anchors.locate(index);
    const { stride, shapes_wh } = anchors.levels[level];
    const text = size(...shapes_wh[shape]);
    const choose = () => state.adjust({ anchor: index });
    const pair = anchors.pairsOf(index).find((each) => each.object === object);
    const rest = withTargets
      ? (pair?.target ?? []).map((value) => value.toFixed(2))
      : [anchors.kindOf(index)];
    return h(
      "tr",
      { class: anchors.kindOf(index) },
      h("td", {}, withTargets ? button(text, choose, { class: "link", "data-key": index }) : text),
      [stride, iou(anchors.best(index, object).iou, anchors.thresholds), ...rest].map((value) =>
        h("td", {}, value),
      ),
    );
  });
  const head = h(
    "tr",
    {},
    ["shape", "stride", "IoU", ...names].map((name) => h("th", {}, name)),
  );
  return h("table", { class: "anchor-table" }, h("thead", {}, head), h("tbody", {}, rows));
}

/**
 * A card on the stage, in the corner that the pointer is not in.
 * @param {Viewing} viewing
 */
export function probeCard(viewing) {
  const element = h("div", { class: "probe" });
  const update = () => {
    const { anchors, pointer, item, chosenNumber } = viewing;
    if (!anchors || anchors.queries || !pointer || !item || !state.layers.has("probe"))
      return fill(element);
    const under = anchors.under(pointer, chosenNumber);
    element.classList.toggle("right", pointer.x < item.width / 2);
    const more =
      under.length > MOST_PROBED && hint(`and ${under.length - MOST_PROBED} of lower IoU`);
    fill(element, anchorTable(anchors, under.slice(0, MOST_PROBED), chosenNumber, false), more);
  };
  viewing.on(["item", "anchors", "pointer"], update);
  state.watch(["layers"], update);
  return element;
}

/**
 * The facts of the anchor that the URL names.
 * @param {Viewing} viewing
 */
export function anchorDetails(viewing) {
  const element = h("div", { class: "anchor-details" });
  const update = () => {
    const { anchors, chosenAnchor: index } = viewing;
    if (!anchors || index === null || anchors.queries?.length === 0) return fill(element);
    // The ranking's own row says all that there is to say, and stays under the pointer.
    if (anchors.candidate(index)) return fill(element);
    const ofModel = anchors.heatScale !== null || anchors.queries !== null;
    const { level, shape, row, column } = anchors.locate(index);
    const own = anchors.levels[level];
    const best = anchors.best(index, viewing.chosenNumber);
    const pairs = anchors.pairsOf(index);
    /** @param {number[]} target */
    const named = (target) =>
      target
        .map((value, k) => `${anchors.positives.target_names[k]}\u00a0${value.toFixed(3)}`)
        .join(", ");
    fill(
      element,
      section(
        `${anchors.queries ? "Query" : "Anchor"} ${count(index)}`,
        iconButton("close", "Deselect the anchor", () => state.adjust({ anchor: null }), {
          class: "button quiet small",
        }),
        facts({
          Shape: !anchors.queries && `${size(...own.shapes_wh[shape])} px, ${strideOf(own)}`,
          Cell: !anchors.queries && `row ${row}, column ${column}`,
          Corners: anchors.box(index).map(decimal).join(", "),
          IoU:
            !anchors.heatScale &&
            (best.object === null
              ? "0"
              : `${iou(best.iou, anchors.thresholds)} with ${viewing.nameOf(best.object)}`),
          Rank: ofModel && anchors.explanation?.ranking && "not among the object’s best candidates",
          Label: anchors.kindOf(index),
          "Assigned to":
            pairs.length > 0 &&
            pairs.map((pair) =>
              h("div", {}, viewing.nameOf(pair.object), pair.byFallback && ", by the fallback"),
            ),
          Target:
            pairs.some((pair) => pair.target.length) &&
            pairs.map((pair) => h("div", {}, named(pair.target))),
        }),
      ),
    );
  };
  viewing.on(["item", "anchors"], update);
  state.watch(["anchor"], update);
  return element;
}
