// The bars above and below the stage: moving between images, zoom, and what is under the pointer.

import { currentPage, dataset, hasObjects, state } from "anchorscope/core/context.js";
import { button, icon, iconButton } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count } from "anchorscope/core/format.js";
import { ARROW_KEYS, ARROW_STEPS, shortcut } from "anchorscope/core/keys.js";
import { heatLegend } from "anchorscope/lab/heatmap.js";
import { wantsSample } from "anchorscope/lab/sample.js";
import { saveSnapshot } from "anchorscope/share/snapshot.js";
import { isGrey } from "anchorscope/viewer/pixels.js";
import { LEAVING_VIEWER, PER_IMAGE } from "anchorscope/viewer/url-keys.js";

/** @import { Leaf } from "anchorscope/core/dom.js" */
/** @import { Place } from "anchorscope/api.js" */
/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const PAN_STEP = 80; // CSS pixels
const ZOOM_STEP = 1.5;
const MAX_WAITING = 3; // so that a held key stops soon after it is released

export function closeViewer() {
  state.go(LEAVING_VIEWER);
}

/**
 * The way back, the image's name, some tools, and the steps to its neighbours in the grid.
 * @param {Viewing} viewing
 * @param {Stage} stage
 * @param {Leaf[]} tools
 */
export function topBar(viewing, stage, tools) {
  /** @type {("previous" | "next")[]} Steps asked for before the server said where they lead. */
  const waiting = [];
  /** @param {"previous" | "next"} way */
  const step = (way) => {
    if (!viewing.place) {
      if (waiting.length < MAX_WAITING) waiting.push(way);
      return;
    }
    const tile = viewing.place[way];
    const sample = tile?.object && wantsSample() ? "first" : null;
    if (tile) state.go({ ...PER_IMAGE, ...tile, training_sample: sample });
  };
  const previous = iconButton("previous", "Previous", () => step("previous"));
  const next = iconButton("next", "Next", () => step("next"));
  const title = h("h1", { class: "name" });
  const position = h("span", { class: "position tally" });
  const png = button([icon("download"), "PNG"], () => saveSnapshot(viewing, stage), {
    class: "button quiet",
    title: "The image as it is shown, with a legend",
  });

  viewing.on(["place"], () => {
    const { place } = viewing;
    previous.disabled = !place?.previous;
    next.disabled = !place?.next;
    position.textContent = place ? positionText(place) : "";
    const way = waiting.shift();
    if (way && place) step(way);
  });
  viewing.on(["item"], () => {
    const { item, sample } = viewing;
    png.disabled = !item;
    title.textContent = sample
      ? `Epoch ${count(sample.epoch)}, sample ${count(sample.place)}`
      : (item?.file_name ?? state.get("item"));
    document.title = [title.textContent, dataset.name, "Anchorscope"].filter(Boolean).join(" · ");
  });

  shortcut("Viewer", ["ArrowLeft", "ArrowRight"], "Previous or next image", (key) =>
    step(key === "ArrowLeft" ? "previous" : "next"),
  );
  shortcut("Viewer", ["Escape"], "Close the viewer", closeViewer);
  const backLabel = h("span");
  state.watch(["page", "view"], () =>
    fill(backLabel, currentPage() === "browse" && state.get("view") !== "map" ? "Grid" : "Back"),
  );
  return h(
    "div",
    { class: "toolbar" },
    button([icon("back"), backLabel], closeViewer, { class: "button quiet" }),
    title,
    h("div", { class: "row tools" }, tools),
    h("div", { class: "row tight" }, previous, position, next),
    png,
  );
}

/** @param {Place} place */
function positionText({ position, total }) {
  return position === null ? "not in the filter" : `${count(position + 1)} of ${count(total)}`;
}

/**
 * The pixel under the pointer, the heatmap's legend, and the zoom.
 * @param {Viewing} viewing
 * @param {Stage} stage
 * @param {Leaf} tool Shown in place of the pixel while it is not hidden.
 */
export function statusBar(viewing, stage, tool) {
  const readout = h("span", { class: "readout" });
  const fit = () => stage.zoomTo(null);
  const zoom = button("", fit, { class: "button quiet zoom", title: "Fit the image" });
  const zoomIn = () => stage.camera.zoomBy(ZOOM_STEP);
  const zoomOut = () => stage.camera.zoomBy(1 / ZOOM_STEP);
  stage.ondraw = () => {
    zoom.textContent = `${count(Math.round(stage.camera.zoom * 100))}%`;
  };

  viewing.on(["pointer", "item"], () => {
    const { pointer, item, image } = viewing;
    if (!pointer || !item || !image) return fill(readout);
    // Only an image of its declared size has one true value at each point.
    const exact =
      stage.pixels?.covers({ w: item.width, h: item.height }) && !item.image_problems.length;
    const values = exact ? (stage.pixels?.at(pointer) ?? []) : [];
    /** @type {(name: string, value: number) => HTMLElement} */
    const entry = (name, value) => h("span", {}, `${name} `, h("b", {}, Math.floor(value)), " ");
    fill(
      readout,
      entry("x", pointer.x),
      entry("y", pointer.y),
      values.map((value, k) => entry(isGrey ? "value" : "RGB"[k], value)),
    );
  });

  shortcut("Viewer", ["-", "+", "="], "Zoom out or in", (key) =>
    key === "-" ? zoomOut() : zoomIn(),
  );
  shortcut("Viewer", ["0"], "Fit the image", fit);
  shortcut("Viewer", ["1"], "Actual size", () => stage.camera.zoomBy(1 / stage.camera.zoom));
  if (hasObjects) {
    shortcut("Viewer", ["z"], "Zoom to the selected object", () => stage.zoomTo(viewing.chosen));
  }
  const panKeys = ARROW_KEYS.map((arrow) => `Shift+${arrow}`);
  shortcut("Viewer", panKeys, "Pan", (key) => {
    const [across, down] = ARROW_STEPS[key.replace("Shift+", "")];
    stage.camera.panBy(-across * PAN_STEP, -down * PAN_STEP);
  });
  return h(
    "div",
    { class: "statusbar" },
    tool,
    readout,
    heatLegend(viewing),
    h(
      "div",
      { class: "row tight" },
      iconButton("minus", "Zoom out", zoomOut),
      zoom,
      iconButton("plus", "Zoom in", zoomIn),
    ),
  );
}
