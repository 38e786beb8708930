// The Hungarian matcher's costs, of objects by queries. Only the cells in view are in the page.

import { heatColour } from "anchorscope/charts/heat.js";
import { source } from "anchorscope/core/context.js";
import { hint, viewLink } from "anchorscope/core/controls.js";
import { unpack } from "anchorscope/core/decode.js";
import { fill, h } from "anchorscope/core/dom.js";
import { ARROW_KEYS, ARROW_STEPS } from "anchorscope/core/keys.js";
import { clamp } from "anchorscope/core/numbers.js";
import { leftOut, objectName } from "anchorscope/lab/panes.js";

/** @import { CostMatrix } from "anchorscope/api.js" */
/** @import { Pane } from "anchorscope/lab/panes.js" */

// In CSS pixels.
const NAMES = 124;
const WIDTH = 36;
const HEIGHT = 19;
const BLOCK = 5; // cells, by which the part that is drawn moves

/** @type {(first: number, size: number, count: number) => number[]} */
const span = (first, size, count) => [...Array(count).keys()].slice(first, first + size);

/** @type {Pane} */
export async function costsPane(scene) {
  const { viewing, item, anchors, describe, scroller, showScale } = scene;
  /** @type {CostMatrix} */
  const matrix = await source.call("GET", "heatmaps/costs", { params: anchors.view });
  const { objects, queries, scale } = matrix;
  if (!objects.length) return () => hint("No object of this image reaches the assigner.");
  const costs = new Float32Array(await unpack(matrix.costs));
  const { positives } = anchors;
  const matched = new Map(
    [...positives.objects].map((number, k) => [number, positives.anchors[k]]),
  );
  const element = h("div", {
    class: "costs",
    role: "group",
    "aria-label": "Costs of objects by queries",
    ...{ "--rows": objects.length, "--columns": queries.length },
    ...{ "--names": `${NAMES}px`, "--width": `${WIDTH}px`, "--height": `${HEIGHT}px` },
  });
  showScale(scale);
  let drawn = "";

  /** @type {(row: number, column: number) => HTMLElement} */
  function cell(row, column) {
    const [number, query] = [objects[row], queries[column]];
    const cost = costs[row * queries.length + column];
    const isMatched = matched.get(number) === query;
    const title = `${viewing.nameOf(number)} and query ${query}: cost ${cost.toFixed(2)}${isMatched ? ", matched" : ""}`;
    const { colour, isBright } = heatColour(
      clamp((cost - scale.low) / (scale.high - scale.low) || 0, 0, 1),
    );
    const shape = item.shapes[number] ?? null;
    /** @param {boolean} shown */
    const point = (shown) => () => {
      describe(shown ? title : "");
      viewing.hover(shown ? shape : null, shown ? query : null);
    };
    const attributes = {
      class: `${isBright ? "bright" : ""} ${isMatched ? "marked" : ""}`,
      ...{ "--heat": colour, "--row": row, "--column": column, "data-key": `${row} ${column}` },
      "aria-label": title,
      "aria-current": number === viewing.chosenNumber && query === viewing.chosenAnchor,
      tabindex: -1,
      ...{ onpointerenter: point(true), onfocus: point(true) },
      ...{ onpointerleave: point(false), onblur: point(false) },
      onkeydown(/** @type {KeyboardEvent} */ event) {
        if (!ARROW_KEYS.includes(event.key)) return;
        event.preventDefault();
        const [across, down] = ARROW_STEPS[event.key];
        reveal(row + down, column + across)?.focus({ preventScroll: true });
      },
    };
    const changes = { ...viewing.keysOf(shape), other: null, anchor: query };
    return viewLink(changes, attributes, cost.toFixed(Math.abs(cost) < 100 ? 1 : 0));
  }

  function paint() {
    const [top, left] = [scroller.scrollTop / HEIGHT, scroller.scrollLeft / WIDTH].map(
      (cells) => BLOCK * Math.floor(cells / BLOCK),
    );
    if (drawn === `${top} ${left}`) return;
    drawn = `${top} ${left}`;
    const rows = span(top, Math.ceil(innerHeight / 2 / HEIGHT) + BLOCK, objects.length);
    const columns = span(left, Math.ceil(scroller.clientWidth / WIDTH) + BLOCK, queries.length);
    const cells = rows.flatMap((row) => columns.map((column) => cell(row, column)));
    const current = cells.find((each) => each.ariaCurrent === "true") ?? cells[0];
    current?.setAttribute("tabindex", "0");
    const names = rows.map((row) => {
      const look = objects[row] === viewing.chosenNumber ? "of-row chosen" : "of-row";
      return h("span", { class: look, "--row": row }, objectName(scene, objects[row]));
    });
    const heads = columns.map((k) => h("span", { class: "of-column", "--column": k }, queries[k]));
    fill(element, cells, names, heads, h("span", { class: "corner" }, "query"));
  }

  /** @type {(row: number, column: number) => HTMLElement | null} */
  function reveal(row, column) {
    const { scrollTop, scrollLeft, clientHeight, clientWidth } = scroller;
    scroller.scrollTo(
      clamp(scrollLeft, NAMES + (column + 1) * WIDTH - clientWidth, column * WIDTH),
      clamp(scrollTop, (row + 2) * HEIGHT - clientHeight, row * HEIGHT),
    );
    paint();
    return element.querySelector(`[data-key="${row} ${column}"]`);
  }

  return () => {
    drawn = "";
    scroller.onscroll = () => element.isConnected && paint();
    paint();
    const number = viewing.chosenNumber ?? -1;
    const column = queries.indexOf(viewing.chosenAnchor ?? matched.get(number) ?? queries[0]);
    if (objects.includes(number)) queueMicrotask(() => reveal(objects.indexOf(number), column));
    return [element, leftOut(matrix.left_out)];
  };
}
