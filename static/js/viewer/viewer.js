// The Viewer screen: recipe and layers, the stage, and the objects with their reasons.

import { topClasses } from "anchorscope/classifiers/panels.js";
import { dataset, hasObjects, hasSamples, hasServer, state } from "anchorscope/core/context.js";
import { button, stateMessage } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { canEdit } from "anchorscope/edits/store.js";
import { editPanel } from "anchorscope/edits/viewer-panel.js";
import { anchorPanel } from "anchorscope/lab/anchor-panel.js";
import { anchorDetails, probeCard } from "anchorscope/lab/anchor-table.js";
import { drawer } from "anchorscope/lab/drawer.js";
import { sampleOf } from "anchorscope/lab/sample.js";
import { sampleImages, trainingPanel } from "anchorscope/lab/training.js";
import { trialControls } from "anchorscope/lab/trial.js";
import { imageWarnings, whyPanel } from "anchorscope/lab/why.js";
import { predictionList } from "anchorscope/predictions/panel.js";
import { flagPanel } from "anchorscope/saved/flag-panel.js";
import { onEditsChange, onSavedChange } from "anchorscope/saved/store.js";
import { saveSnapshot } from "anchorscope/share/snapshot.js";
import { closeViewer, statusBar, topBar } from "anchorscope/viewer/bars.js";
import {
  filterProblem,
  imageDetails,
  objectDetails,
  objectProblems,
} from "anchorscope/viewer/details.js";
import { channelPanel } from "anchorscope/viewer/layers.js";
import { objectList } from "anchorscope/viewer/object-list.js";
import { Stage } from "anchorscope/viewer/stage.js";
import { Viewing } from "anchorscope/viewer/viewing.js";

/** @import { Leaf } from "anchorscope/core/dom.js" */
/** @typedef {Partial<Record<"tools" | "over" | "under" | "left", Leaf[]>> & {right: Leaf[]}} Parts */

/** @type {(viewing: Viewing, stage: Stage, flags: Leaf) => Parts} */
function partsForLabels(viewing, stage, flags) {
  const classes = dataset.classifier && topClasses(viewing);
  return { right: [classes, flags, imageDetails(viewing), channelPanel(viewing, stage)] };
}

/** @type {(viewing: Viewing, stage: Stage, flags: Leaf) => Parts} */
function partsForObjects(viewing, stage, flags) {
  const heatmaps = drawer(viewing);
  const trial = hasServer ? trialControls(viewing, stage) : null;
  const details = [
    objectProblems(viewing),
    hasSamples && trainingPanel(viewing),
    flags,
    dataset.predictions && h("div", { class: "plain-only" }, predictionList(viewing)),
    trial?.panel,
    anchorDetails(viewing),
    objectDetails(viewing, stage),
    imageWarnings(viewing),
    whyPanel(viewing),
    imageDetails(viewing),
    sampleImages(viewing),
  ];
  const scrolling = h("div", { class: "scrolling" }, details);
  state.watch(["object", "anchor"], () => scrolling.scrollTo(0, 0));
  return {
    tools: [heatmaps.tabs, trial?.add],
    over: [probeCard(viewing)],
    under: [heatmaps.element],
    left: anchorPanel(viewing),
    right: [objectList(viewing, stage), scrolling],
  };
}

/**
 * Build the screen in `root`. It shows the image that the URL's `item` names.
 * @param {HTMLElement} root
 */
export function mountViewer(root) {
  const viewing = new Viewing();
  const stage = new Stage(viewing);
  const flags = flagPanel(viewing, stage);
  const editing = canEdit ? editPanel(viewing, stage) : null;
  const message = h("div", { class: "cover" });
  const partsOf = hasObjects ? partsForObjects : partsForLabels;
  const { tools = [], over, under, left, right } = partsOf(viewing, stage, flags.element);
  fill(
    root,
    topBar(viewing, stage, [...tools, flags.add]),
    h(
      "div",
      { class: "centre" },
      h("div", { class: "results" }, stage.canvas, over, message),
      statusBar(viewing, stage, editing?.bar),
      under,
    ),
    left && h("aside", { class: "panel left", "aria-label": "Recipe and layers" }, left),
    h(
      "aside",
      { class: "panel right", "aria-label": "Details" },
      filterProblem(viewing),
      editing?.element,
      right,
    ),
  );

  state.watch(["item"], () => {
    if (!viewing.item) fill(message, h("p", { class: "state" }, "Loading…"));
  });
  viewing.on(["item"], () => {
    const { error, sample } = viewing;
    root.classList.toggle("in-sample", sample !== null);
    const actions = [
      button("Try again", () => viewing.refresh()),
      button("Close the viewer", closeViewer),
    ];
    const title = `This ${sampleOf() ? "sample" : "image"} cannot be shown`;
    fill(message, error && stateMessage(title, error.message, actions));
  });
  viewing.on(["busy"], () => {
    root.ariaBusy = String(viewing.busy > 0);
  });
  viewing.start();

  onEditsChange((before) => viewing.followEdit(before));
  onSavedChange(() => state.get("flag") !== null && viewing.refresh());

  return {
    focus: () => stage.canvas.focus(),
    refresh: () => viewing.refresh(),
    position: () => viewing.place?.position ?? null,
    snapshot: () => saveSnapshot(viewing, stage),
  };
}
