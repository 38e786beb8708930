// The controls for what is drawn on the image.

import { dataset, hasObjects, state } from "anchorscope/core/context.js";
import { button, hint, section, slider } from "anchorscope/core/controls.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { ALL_CHANNELS, CHANNELS, chosenChannel, isGrey } from "anchorscope/viewer/pixels.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const GRID_LAYERS = ["masks", "boxes", "labels", "keypoints", "predictions", "baseline"];
const PREVIEW_SIDE = 128;

/**
 * A checkbox for a layer, with its key.
 * @param {string} layer
 * @param {string} title
 * @param {string} key
 * @param {Child[]} extras
 */
export function layerToggle(layer, title, key, ...extras) {
  const toggle = () => state.toggleLayer(layer);
  const box = h("input", { type: "checkbox", onchange: toggle });
  state.watch(["layers"], () => {
    box.checked = state.layers.has(layer);
  });
  shortcut(GRID_LAYERS.includes(layer) ? "Everywhere" : "Viewer", [key], title, toggle);
  const classes = ["masks", "keypoints"].includes(layer) ? "layer plain-only" : "layer";
  return h("div", { class: classes }, h("label", { title: `Key: ${key}` }, box, title), ...extras);
}

/** The checkboxes for an image's own annotations. */
export function layerPanel() {
  const opacity = slider("Mask opacity", { min: 0, max: 1, step: 0.05 }, (value) =>
    state.adjust({ opacity: value }),
  );
  state.watch(["opacity"], () => {
    opacity.valueAsNumber = state.opacity;
  });
  return section(
    "Ground truth",
    null,
    h(
      "div",
      {},
      layerToggle("masks", "Masks", "m", opacity),
      layerToggle("boxes", "Boxes", "b"),
      layerToggle("labels", "Labels", "l"),
      dataset.has_keypoints && layerToggle("keypoints", "Keypoints", "k"),
    ),
  );
}

/**
 * For one label per image: the image and each of its channels, to choose from.
 * @param {Viewing} viewing
 * @param {Stage} stage
 */
export function channelPanel(viewing, stage) {
  /** @param {number} channel */
  const choose = (channel) => state.adjust({ channel: CHANNELS[channel] ?? null });
  const choices = (isGrey || hasObjects ? [] : [ALL_CHANNELS, ...CHANNELS.keys()]).map(
    (channel) => {
      const canvas = h("canvas");
      const element = button([canvas, CHANNELS[channel] ?? "all"], () => choose(channel), {
        class: "channel",
      });
      return { channel, canvas, element };
    },
  );
  const advice = hint(`Zoom in${isGrey ? "" : " on one channel"} to see every value.`);
  viewing.on(["item"], () => {
    const preview = stage.pixels?.preview(PREVIEW_SIDE);
    advice.hidden = !stage.pixels?.exact;
    for (const { channel, canvas } of choices) {
      const image = preview?.image(channel);
      canvas.width = image?.width ?? 1;
      canvas.height = image?.height ?? 1;
      if (image) context2d(canvas).drawImage(image, 0, 0);
    }
  });
  state.watch(["channel"], () => {
    for (const { channel, element } of choices) {
      element.ariaPressed = String(channel === chosenChannel());
    }
  });
  if (choices.length) shortcut("Viewer", ["c"], "Next channel", () => choose(chosenChannel() + 1));
  return section(
    "Pixels",
    null,
    choices.length > 0 &&
      h(
        "div",
        { class: "channels" },
        choices.map((choice) => choice.element),
      ),
    layerToggle("labels", "Labels and values", "l"),
    advice,
  );
}
