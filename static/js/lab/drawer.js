// The drawer under the image, which holds one of the panes.

import { dataset, hasServer, state } from "anchorscope/core/context.js";
import { errorProblem, hint, iconButton, segmented } from "anchorscope/core/controls.js";
import { fill, h, scrollWithin } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { costsPane } from "anchorscope/lab/costs.js";
import { heatScale, measureMenu } from "anchorscope/lab/heatmap.js";
import { levelsPane, overlapsPane, shapesPane } from "anchorscope/lab/panes.js";
import { predictionsPane } from "anchorscope/predictions/overlaps.js";
import { matchIou } from "anchorscope/predictions/sliders.js";

/** @import { HeatScale } from "anchorscope/api.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Pane } from "anchorscope/lab/panes.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

/**
 * @typedef {object} Tab
 * @property {string} name
 * @property {string} title
 * @property {string} about
 * @property {Pane} load
 * @property {(anchors: Anchors) => boolean} [suits] Only the panes of an assignment have it.
 */

/** @type {Tab[]} */
const PANES = [
  {
    name: "levels",
    title: "Levels",
    about: "Each level’s best value at each position; with a level chosen, each of its shapes’.",
    load: levelsPane,
    suits: ({ queries }) => !queries,
  },
];
// An exported file can work out only the first.
if (hasServer) {
  PANES.push(
    {
      name: "shapes",
      title: "Objects × shapes",
      about:
        "Each object’s best IoU with each shape. A corner marks the shapes that it owns anchors of.",
      load: shapesPane,
      suits: ({ queries, heatScale }) => !queries && !heatScale,
    },
    {
      name: "costs",
      title: "Objects × queries",
      about: "The cost of each pair. A corner marks a match, and the matched queries come first.",
      load: costsPane,
      suits: ({ queries }) => Boolean(queries?.length),
    },
    {
      name: "overlaps",
      title: "Objects × objects",
      about: "How much the objects overlap each other.",
      load: overlapsPane,
    },
  );
}
if (dataset.predictions && hasServer) {
  PANES.push({
    name: "predictions",
    title: "Predictions × ground truth",
    about: "Each prediction’s IoU with each object. A corner marks a match.",
    load: predictionsPane,
  });
}

/**
 * The drawer, and the tabs for the top bar that open it.
 * @param {Viewing} viewing
 */
export function drawer(viewing) {
  let offered = PANES.filter(({ name }) => name !== "costs");
  const openPane = () => offered.find(({ name }) => name === state.get("pane"));
  const measures = h("span", {}, measureMenu(viewing));
  const tabs = segmented(
    "Heatmaps",
    PANES.map(({ name, title, about }) => [name, title, about]),
    (pane) => state.adjust({ pane: pane === state.get("pane") ? null : pane }),
  );
  tabs.element.classList.add("overlays");
  const by = segmented(
    "Overlap by",
    [
      ["box", "Box"],
      ["mask", "Mask"],
    ],
    (value) => state.adjust({ by: value === "mask" ? value : null }),
  );
  const caption = hint();
  const legend = h("span", { class: "legend" });
  const body = h("div", { class: "pane" });
  const close = iconButton("close", "Close the heatmap", () => state.adjust({ pane: null }));
  const element = h(
    "section",
    { class: "drawer", "aria-label": "Heatmap" },
    h("header", { class: "row" }, by.element, measures, caption, legend, close),
    body,
  );
  /** @param {string} text */
  const describe = (text) => fill(caption, text ? h("b", {}, text) : openPane()?.about);

  /** @type {() => Child} */
  let draw = () => null;
  const load = oneAtATime(async () => {
    const pane = openPane();
    const { item, anchors } = viewing;
    draw = () => null;
    const aboutAnchors = Boolean(pane?.suits);
    let scale = /** @type {HeatScale | null} */ (null);
    const showScale = (/** @type {HeatScale | null} */ own) => {
      scale = own;
    };
    if (viewing.sample && !aboutAnchors) {
      draw = () => hint("This is about the plain image, and a training sample is open.");
    } else if (pane && item && anchors) {
      try {
        const scene = { viewing, item, anchors, describe, scroller: body, showScale };
        const loaded = await viewing.track(pane.load(scene));
        if (item === viewing.item) draw = loaded;
      } catch (error) {
        draw = () => errorProblem(error);
      }
      const marked = pane.name === "predictions" ? [matchIou()] : [];
      const title = anchors.usesIou || !aboutAnchors ? "IoU" : "IoU, not used by this assigner";
      fill(
        legend,
        h("span", {}, scale?.title ?? title),
        heatScale(aboutAnchors ? anchors.thresholds : marked, scale),
      );
    }
    fill(body, draw() ?? (!viewing.anchorsError && hint("Loading…")));
    const row = body.querySelector("tr.chosen");
    if (row) scrollWithin(body, row, body.querySelector("thead")?.clientHeight);
  });

  viewing.on(["item", "anchors"], () => {
    const { anchors } = viewing;
    if (anchors) offered = PANES.filter(({ suits }) => suits?.(anchors) ?? true);
    arrange();
  });
  state.watch(["anchor", "other", "prediction"], () => {
    const content = draw();
    if (content) fill(body, content);
  });
  state.watch(["pane", "by"], arrange);
  function arrange() {
    const pane = openPane();
    for (const tab of tabs.element.querySelectorAll("button")) {
      tab.hidden = !offered.some(({ name }) => name === tab.value);
    }
    measures.hidden = pane?.name !== "levels" || !viewing.anchors?.heatScale;
    element.hidden = !pane;
    tabs.press(pane?.name ?? "");
    by.element.hidden = pane?.name !== "overlaps";
    by.press(state.get("by") === "mask" ? "mask" : "box");
    describe("");
    load();
  }
  shortcut("Viewer", ["d"], "Next heatmap under the image", () => {
    const now = offered.findIndex(({ name }) => name === state.get("pane"));
    state.adjust({ pane: offered[now + 1]?.name ?? null });
  });
  return { element, tabs: tabs.element };
}
