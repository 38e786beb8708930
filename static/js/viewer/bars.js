// The bars above and below the stage: moving between images, zoom, and what is under the pointer.

import { currentPage, dataset, hasObjects, state } from "anchorscope/core/context.js";
import { button, icon, iconButton } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { heatLegend } from "anchorscope/lab/heatmap.js";
import { saveSnapshot } from "anchorscope/share/snapshot.js";
import { isGrey } from "anchorscope/viewer/pixels.js";
import { LEAVING_VIEWER, PER_IMAGE } from "anchorscope/viewer/url-keys.js";

/** @import { Leaf } from "anchorscope/core/dom.js" */
/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const PAN_STEP = 80;
const MAX_WAITING = 3; // so that a held key stops soon after it is released

export function closeViewer() {
  state.go(LEAVING_VIEWER);
}

/**
 * @param {Viewing} viewing
 * @param {Stage} stage
 * @param {Leaf[]} tools
 */
export function topBar(viewing, stage, tools) {
  /** @type {number[]} Steps asked for before the server said where they lead. */
  const waiting = [];
  /** @param {number} forward */
  const step = (forward) => {
    if (!viewing.place) return void (waiting.length < MAX_WAITING && waiting.push(forward));
    const stop = forward ? viewing.place.next : viewing.place.previous;
    if (stop) state.go({ ...PER_IMAGE, ...stop });
  };
  const previous = iconButton("previous", "Previous", () => step(0));
  const next = iconButton("next", "Next", () => step(1));
  const [title, position] = [h("h1", { class: "name" }), h("span", { class: "position tally" })];
  const png = button([icon("download"), "PNG"], () => saveSnapshot(viewing, stage), {
    class: "button quiet",
    title: "The image as it is shown, with a legend",
  });

  viewing.on(["place"], () => {
    const { place } = viewing;
    [previous.disabled, next.disabled] = [!place?.previous, !place?.next];
    const inside =
      place && place.position !== null && `${count(place.position + 1)} of ${count(place.total)}`;
    position.textContent = inside || (place ? "not in the filter" : "");
    const forward = waiting.shift();
    if (forward !== undefined && place) step(forward);
  });
  viewing.on(["item"], () => {
    png.disabled = !viewing.item;
    title.textContent = viewing.item?.file_name ?? state.get("item");
    document.title = [title.textContent, dataset.name, "Anchorscope"].filter(Boolean).join(" · ");
  });

  shortcut("Viewer", ["ArrowLeft", "ArrowRight"], "Previous or next image", step);
  shortcut("Viewer", ["Escape"], "Back to the grid", closeViewer);
  const under = h("span");
  state.watch(["page"], () => fill(under, currentPage() === "browse" ? "Grid" : "Back"));
  return h(
    "div",
    { class: "toolbar" },
    button([icon("back"), under], closeViewer, { class: "button quiet" }),
    title,
    h("div", { class: "row tools" }, tools),
    h("div", { class: "row tight" }, previous, position, next),
    png,
  );
}

/**
 * @param {Viewing} viewing
 * @param {Stage} stage
 */
export function statusBar(viewing, stage) {
  const readout = h("span", { class: "readout" });
  const fit = () => stage.zoomTo(null);
  const zoom = button("", fit, { class: "button quiet zoom", title: "Fit the image" });
  /** @param {number} inwards */
  const zoomStep = (inwards) => stage.camera.zoomBy(inwards ? 1.5 : 1 / 1.5);
  stage.ondraw = () => {
    zoom.textContent = `${count(Math.round(stage.camera.zoom * 100))}%`;
  };

  viewing.on(["pointer", "item"], () => {
    const { pointer, item, image } = viewing;
    if (!pointer || !item || !image) return fill(readout);
    // Only an image of its declared size has one true value at each point.
    const exact =
      image.width === item.width && image.height === item.height && !item.image_problems.length;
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

  shortcut("Viewer", ["-", "+", "="], "Zoom out or in", zoomStep);
  shortcut("Viewer", ["0"], "Fit the image", fit);
  shortcut("Viewer", ["1"], "Actual size", () => stage.camera.zoomBy(1 / stage.camera.zoom));
  if (hasObjects)
    shortcut("Viewer", ["z"], "Zoom to the chosen object", () => stage.zoomTo(viewing.chosen));
  shortcut(
    "Viewer",
    ["Left", "Right", "Up", "Down"].map((way) => `Shift+Arrow${way}`),
    "Pan",
    (way) => {
      const distance = way % 2 ? -PAN_STEP : PAN_STEP;
      stage.camera.panBy(way < 2 ? distance : 0, way < 2 ? 0 : distance);
    },
  );
  return h(
    "div",
    { class: "statusbar" },
    readout,
    heatLegend(viewing),
    h(
      "div",
      { class: "row tight" },
      iconButton("minus", "Zoom out", () => zoomStep(0)),
      zoom,
      iconButton("plus", "Zoom in", () => zoomStep(1)),
    ),
  );
}
