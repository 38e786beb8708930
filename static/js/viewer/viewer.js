// The Viewer screen: layers and recipe, the stage, and the objects.

import { hasObjects, state } from "anchorscope/core/context.js";
import { button, stateMessage } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { anchorPanel } from "anchorscope/lab/anchor-panel.js";
import { closeViewer, statusBar, topBar } from "anchorscope/viewer/bars.js";
import { objectDetails, pictureDetails } from "anchorscope/viewer/details.js";
import { channelPanel, layerPanel } from "anchorscope/viewer/layers.js";
import { objectList } from "anchorscope/viewer/object-list.js";
import { Stage } from "anchorscope/viewer/stage.js";
import { Viewing } from "anchorscope/viewer/viewing.js";

/** @param {HTMLElement} root */
export function mountViewer(root) {
  const viewing = new Viewing();
  const stage = new Stage(viewing);
  const message = h("div", { class: "cover" });
  /** @type {(side: string, label: string, ...parts: HTMLElement[]) => HTMLElement} */
  const panel = (side, label, ...parts) =>
    h("aside", { class: `panel ${side}`, "aria-label": label }, parts);

  fill(
    root,
    topBar(viewing),
    h(
      "div",
      { class: "centre" },
      h("div", { class: "results" }, stage.canvas, message),
      statusBar(viewing, stage),
    ),
    hasObjects
      ? [
          panel("left", "Layers and anchors", layerPanel(), anchorPanel(viewing)),
          panel(
            "right",
            "Objects",
            objectList(viewing, stage),
            h(
              "div",
              { class: "scrolling" },
              objectDetails(viewing, stage),
              pictureDetails(viewing),
            ),
          ),
        ]
      : panel("right", "Details", pictureDetails(viewing), channelPanel(viewing, stage)),
  );

  state.watch(["item"], () => {
    if (!viewing.item) fill(message, h("p", { class: "state loading" }, "Loading…"));
  });
  viewing.on(["item"], () => {
    const { error } = viewing;
    const actions = [
      button("Try again", () => viewing.load()),
      button("Back to the grid", closeViewer),
    ];
    fill(message, error && stateMessage("This picture cannot be shown", error.message, actions));
  });
  viewing.on(["busy"], () => {
    root.ariaBusy = String(viewing.busy > 0);
  });
  viewing.start();

  return { focus: () => stage.canvas.focus(), position: () => viewing.place?.position ?? null };
}
