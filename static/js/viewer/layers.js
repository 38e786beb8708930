// The controls for what is drawn on the image.

import { dataset, hasObjects, state } from "anchorscope/core/context.js";
import { button, section, slider } from "anchorscope/core/controls.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { CHANNELS, isGrey, Pixels } from "anchorscope/viewer/pixels.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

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
  const inGrid = ["masks", "boxes", "labels", "keypoints", "predictions"].includes(layer);
  shortcut(inGrid ? "Everywhere" : "Viewer", [key], title, toggle);
  return h("div", { class: "layer" }, h("label", { title: `Key: ${key}` }, box, title), ...extras);
}

export function layerPanel() {
  const opacity = slider("Mask opacity", { min: 0, max: 1, step: 0.05 }, (value) =>
    state.adjust({ opacity: value }),
  );
  state.watch(["opacity"], () => {
    opacity.valueAsNumber = state.opacity;
  });
  return section(
    "Annotations",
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
  const choices = (isGrey || hasObjects ? [] : [-1, 0, 1, 2]).map((channel) => {
    const canvas = h("canvas");
    const element = button([canvas, CHANNELS[channel] ?? "all"], () => choose(channel), {
      class: "channel",
    });
    return { channel, canvas, element };
  });
  const hint = h(
    "p",
    { class: "hint" },
    `Zoom in${isGrey ? "" : " on one channel"} to see every value.`,
  );
  viewing.on(["item"], () => {
    const preview = stage.pixels?.preview(PREVIEW_SIDE);
    hint.hidden = !stage.pixels?.exact;
    for (const { channel, canvas } of choices) {
      const image = preview?.image(channel);
      Object.assign(canvas, { width: image?.width ?? 1, height: image?.height ?? 1 });
      if (image) context2d(canvas).drawImage(image, 0, 0);
    }
  });
  state.watch(["channel"], () => {
    for (const { channel, element } of choices)
      element.ariaPressed = String(channel === Pixels.channel);
  });
  if (choices.length) shortcut("Viewer", ["c"], "Next channel", () => choose(Pixels.channel + 1));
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
    hint,
  );
}
