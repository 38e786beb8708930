// The heatmaps that open under the image. Each loads its data, and returns how to draw it.

import { dataset, source, state } from "anchorscope/core/context.js";
import { hint, swatch } from "anchorscope/core/controls.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { counted, iou, size } from "anchorscope/core/format.js";
import { drawHeatmap, heatAt, heatText, peakOf } from "anchorscope/lab/heatmap.js";
import { strideOf } from "anchorscope/lab/level-table.js";
import { matrixTable } from "anchorscope/lab/matrix.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { HeatScale, ItemView } from "anchorscope/api.js" */
/** @import { Facet } from "anchorscope/core/decode.js" */
/** @import { Point } from "anchorscope/draw/rect.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */
/**
 * @typedef {object} Scene
 * @property {Viewing} viewing
 * @property {ItemView} item
 * @property {Anchors} anchors
 * @property {(text: string) => void} describe Say what the pointer is on.
 * @property {HTMLElement} scroller What the pane is put into.
 * @property {(scale: HeatScale | null) => void} showScale For colours that are not of an IoU.
 */
/** @typedef {(scene: Scene) => Promise<() => Child>} Pane */

const FACET_SIDE = 420; // of a small heatmap's canvas

/**
 * @param {Scene} scene
 * @param {number} number
 */
export function objectName({ viewing, item }, number) {
  const shape = item.shapes[number];
  const name = h("span", { class: "name" }, viewing.nameOf(number));
  return h(
    "span",
    { class: "row" },
    swatch(shape ? dataset.categories[shape.category].colour : "#888"),
    name,
  );
}

/** @param {number} count */
export const leftOut = (count) =>
  count > 0 && hint(`${counted(count, "more object")} are left out. The chosen one never is.`);

/**
 * A small heatmap for each level, or for each shape of the chosen level.
 * @type {Pane}
 */
export async function levelsPane(scene) {
  const facets = await source.levels(scene.anchors.view);
  scene.showScale(scene.anchors.heatScale);
  const figures = h(
    "div",
    { class: "facet-row" },
    facets.map((facet) => facetFigure(scene, facet)),
  );
  return () => figures;
}

/**
 * One small heatmap over the image. A click chooses the anchor under it.
 * @param {Scene} scene
 * @param {Facet} facet
 */
function facetFigure({ viewing, item, anchors, describe }, { level, shape, heatmap }) {
  const scale = FACET_SIDE / Math.max(item.width, item.height);
  const canvas = h("canvas", {
    width: Math.ceil(item.width * scale),
    height: Math.ceil(item.height * scale),
  });
  const ctx = context2d(canvas);
  ctx.scale(scale, scale);
  if (viewing.image) ctx.drawImage(viewing.image, 0, 0, item.width, item.height);
  drawHeatmap(ctx, heatmap, { x: 0, y: 0, w: item.width, h: item.height });

  const grid = anchors.levels[level];
  const title =
    shape === null ? strideOf(grid) : `${size(...grid.shapes_wh[shape])} px, ${strideOf(grid)}`;
  const peak = peakOf(heatmap);
  /** @type {(event: MouseEvent) => Point} */
  const pointOf = ({ clientX, clientY }) => {
    const { left, top, width } = canvas.getBoundingClientRect();
    return {
      x: ((clientX - left) / width) * item.width,
      y: ((clientY - top) / width) * item.width,
    };
  };
  const attributes = {
    type: "button",
    "data-key": title,
    onpointermove(/** @type {MouseEvent} */ event) {
      const value = heatAt(heatmap, pointOf(event));
      const measure = anchors.heatScale?.title ?? "IoU";
      describe(value === null ? "" : `${title}: ${measure} ${heatText(anchors, value)}`);
    },
    onpointerleave: () => describe(""),
    onclick(/** @type {MouseEvent} */ event) {
      // The keyboard and the caption have no place on the heatmap, so they choose its peak.
      const point = event.detail && event.target === canvas ? pointOf(event) : peak.point;
      viewing.chooseAnchor(anchors.under(point, viewing.chosenNumber, { level, shape })[0]);
    },
  };
  const caption = [
    h("b", {}, title),
    h(
      "span",
      { class: "hint" },
      `${anchors.heatScale ? "best" : "up to"} ${heatText(anchors, peak.value)}`,
    ),
  ];
  return h("button", attributes, canvas, h("span", { class: "heading" }, caption));
}

/**
 * A matrix of objects against anchor shapes.
 * @type {Pane}
 */
export async function shapesPane(scene) {
  const { viewing, item, anchors, describe } = scene;
  const matrix = await source.shapeMatrix(anchors.view);
  if (!matrix.objects.length) return () => hint("No object of this image reaches the assigner.");
  const columns = anchors.levels.flatMap((level) =>
    level.shapes_wh.map((wh) => ({ level, text: size(...wh) })),
  );
  const head = [
    h(
      "tr",
      {},
      h("td"),
      anchors.levels.map((level) =>
        h("th", { colspan: level.shapes_wh.length, class: "group" }, strideOf(level)),
      ),
    ),
    h(
      "tr",
      {},
      h("td"),
      columns.map(({ text }) => h("th", {}, text)),
    ),
  ];
  return () => {
    const rows = matrix.objects.map((number, row) => ({
      name: objectName(scene, number),
      chosen: number === viewing.chosenNumber,
      cells: columns.map(({ level, text }, column) => {
        const value = matrix.ious[row][column];
        const anchor = matrix.anchors[row][column];
        const owned = matrix.positives[row][column];
        return {
          value,
          title: `${viewing.nameOf(number)} and ${text} px at ${strideOf(level)}: best IoU ${iou(value, anchors.thresholds)}, ${counted(owned, "positive")}`,
          marked: owned > 0,
          chosen: number === viewing.chosenNumber && anchor === viewing.chosenAnchor,
          choose: () =>
            state.adjust({
              ...viewing.keysOf(item.shapes[number] ?? null),
              other: null,
              anchor: anchor < 0 ? null : anchor,
            }),
        };
      }),
    }));
    return [matrixTable(head, rows, anchors.thresholds, describe), leftOut(matrix.left_out)];
  };
}

/**
 * A matrix of objects against each other.
 * @type {Pane}
 */
export async function overlapsPane(scene) {
  const { viewing, item, describe } = scene;
  const by = state.get("by") === "mask" ? "mask" : "box";
  const matrix = await source.overlaps({ item: item.id, object: viewing.chosen?.id ?? null, by });
  if (!matrix.objects.length) return () => hint("This image has no objects.");
  const shapes = matrix.objects.map((number) => item.shapes[number]);
  const head = [
    h(
      "tr",
      {},
      h("td"),
      shapes.map((_, place) => h("th", {}, place + 1)),
    ),
  ];
  return () => {
    const rows = shapes.map((shape, row) => ({
      name: h(
        "span",
        { class: "row" },
        h("span", { class: "tally ordinal" }, row + 1),
        objectName(scene, matrix.objects[row]),
      ),
      chosen: shape === viewing.chosen,
      cells: shapes.map((other, column) => {
        const value = matrix.ious[row][column];
        const pair = [row, column]
          .map((place) => viewing.nameOf(matrix.objects[place]))
          .join(" and ");
        return {
          value,
          title: `${pair}: ${value === null ? `one has no ${by}` : `${by} IoU ${iou(value)}`}`,
          chosen: shape === viewing.chosen && other === viewing.other,
          choose: () =>
            state.adjust({
              object: shape.id,
              other: other === shape ? null : other.id,
              anchor: null,
            }),
        };
      }),
    }));
    return [matrixTable(head, rows, [], describe), leftOut(matrix.left_out)];
  };
}
