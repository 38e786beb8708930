// The drawer under the image, which holds one of the panes.

import { dataset, hasServer, state } from "anchorscope/core/context.js";
import { errorProblem, hint, iconButton, segmented } from "anchorscope/core/controls.js";
import { fill, h, scrollWithin } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { heatScale } from "anchorscope/lab/heatmap.js";
import { levelsPane, overlapsPane, shapesPane } from "anchorscope/lab/panes.js";
import { predictionsPane } from "anchorscope/predictions/overlaps.js";
import { matchIou } from "anchorscope/predictions/sliders.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Pane } from "anchorscope/lab/panes.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

/** @type {{name: string, title: string, about: string, load: Pane}[]} */
const PANES = [
  {
    name: "levels",
    title: "Levels",
    about: "Each level’s best IoU at each position; with a level chosen, each of its shapes’.",
    load: levelsPane,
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
    },
    {
      name: "overlaps",
      title: "Objects × objects",
      about: "How much the objects overlap each other.",
      load: overlapsPane,
    },
  );
}
if (dataset.predictions) {
  PANES.push({
    name: "predictions",
    title: "Predictions × ground truth",
    about: "Each prediction’s IoU with each object. A corner marks a match.",
    load: predictionsPane,
  });
}

const openPane = () => PANES.find(({ name }) => name === state.get("pane"));

/**
 * The drawer, and the tabs for the top bar that open it.
 * @param {Viewing} viewing
 */
export function drawer(viewing) {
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
    h("header", { class: "row" }, by.element, caption, legend, close),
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
    const aboutAnchors = ["levels", "shapes"].includes(pane?.name ?? "");
    if (viewing.sample && !aboutAnchors) {
      draw = () => hint("This is about the plain image, and a training sample is open.");
    } else if (pane && item && anchors) {
      try {
        const loaded = await viewing.track(pane.load({ viewing, item, anchors, describe }));
        if (item === viewing.item) draw = loaded;
      } catch (error) {
        draw = () => errorProblem(error);
      }
      const marked = pane.name === "predictions" ? [matchIou()] : [];
      fill(
        legend,
        h("span", {}, anchors.usesIou || !aboutAnchors ? "IoU" : "IoU, not used by this assigner"),
        heatScale(aboutAnchors ? anchors.thresholds : marked),
      );
    }
    fill(body, draw() ?? (!viewing.anchorsError && hint("Loading…")));
    const row = body.querySelector("tr.chosen");
    if (row) scrollWithin(body, row, body.querySelector("thead")?.clientHeight);
  });

  viewing.on(["item", "anchors"], load);
  state.watch(["anchor", "other", "prediction"], () => {
    const content = draw();
    if (content) fill(body, content);
  });
  state.watch(["pane", "by"], () => {
    const pane = openPane();
    element.hidden = !pane;
    tabs.press(pane?.name ?? "");
    by.element.hidden = pane?.name !== "overlaps";
    by.press(state.get("by") === "mask" ? "mask" : "box");
    describe("");
    load();
  });
  shortcut("Viewer", ["d"], "Next heatmap under the image", () => {
    const now = PANES.findIndex(({ name }) => name === state.get("pane"));
    state.adjust({ pane: PANES[now + 1]?.name ?? null });
  });
  return { element, tabs: tabs.element };
}
