// The score from which a prediction counts, the IoU that makes a match, and what is compared.

import { dataset, hasNoLabels, hasServer, state } from "anchorscope/core/context.js";
import { hint, segmented, slider } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";

const USUAL_IOU = 0.5;
const USUAL_OVERLAP = dataset.predictions?.only_keypoints ? "keypoints" : "box";

/** What is compared: `box`, `mask` or `keypoints`. */
export function matchedBy() {
  return state.get("overlap") ?? USUAL_OVERLAP;
}

/** What a match is measured by. */
export function measureName() {
  return matchedBy() === "keypoints" ? "OKS" : "IoU";
}

/**
 * @param {number} iou
 * @param {number | null} score
 */
export function thresholdsInWords(iou, score) {
  return `an ${measureName()} of ${iou} and ${score ? `scores from ${score}` : "any score"}`;
}

/** The least IoU at which a prediction matches an object. */
export function matchIou() {
  return state.number("iou") ?? USUAL_IOU;
}

/** Whether the URL asks what NMS would remove. A threshold of 1 removes nothing. */
export function nmsIsOn() {
  return (state.number("nms") ?? 1) < 1;
}

/**
 * A slider for one number in the URL, with its value beside it.
 * @param {string} key
 * @param {string} title
 * @param {string} label
 * @param {{min: number, max: number, step: number}} range
 * @param {number} unset The value while the URL has none.
 * @param {(value: number) => string} text
 */
export function urlSlider(key, title, label, range, unset, text = (value) => value.toFixed(2)) {
  const input = slider(label, range, (value) => state.adjust({ [key]: value }));
  const output = h("span", { class: "tally" });
  state.watch([key], () => {
    const value = state.number(key) ?? unset;
    input.valueAsNumber = value;
    fill(output, text(value));
  });
  return h("label", { class: "dial" }, h("span", {}, title), input, output);
}

/** The controls that decide the predictions' outcomes. */
export function thresholds() {
  if (!hasServer) {
    return hint(`Matched at ${thresholdsInWords(matchIou(), state.number("score"))}.`);
  }
  /** @type {[string, string][]} */
  const kinds = [["box", "Boxes"]];
  if (dataset.predictions?.has_masks) kinds.push(["mask", "Masks"]);
  if (dataset.predictions?.has_keypoints) kinds.push(["keypoints", "Keypoints"]);
  const overlap = segmented("Match by", kinds, (value) =>
    state.adjust({ overlap: value === USUAL_OVERLAP ? null : value }),
  );
  const range = { min: 0.1, max: 0.95, step: 0.05 };
  const iou = urlSlider("iou", "IoU", "Least IoU of a match", range, USUAL_IOU);
  state.watch(["overlap"], () => {
    overlap.press(matchedBy());
    iou.children[0].textContent = measureName();
  });
  return h(
    "div",
    { class: "thresholds" },
    urlSlider("score", "Score", "Least score", { min: 0, max: 1, step: 0.01 }, 0),
    !hasNoLabels && iou,
    kinds.length > 1 && overlap.element,
  );
}
