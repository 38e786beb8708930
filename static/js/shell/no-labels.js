// What the pages that need ground truth say for a folder of plain images.

import { currentPage, dataset, state } from "anchorscope/core/context.js";
import { stateMessage, viewLink } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { chooseButton } from "anchorscope/predictions/files.js";
import { waitForModel } from "anchorscope/shell/model.js";

/** @param {string} text */
function toImages(text) {
  return viewLink(() => ({ page: null }), { class: "button primary" }, text);
}

/** @param {HTMLElement} root */
export function mountAnchorsWithoutLabels(root) {
  const text =
    "This page shows which anchors each labelled box gets, and these images have none.\nOpen an image to try a box on it, or open a dataset with labels.";
  root.classList.remove("anchors"); // which has a column for the recipe
  fill(root, stateMessage("Anchors need labels", text, toImages("Browse the images")));
}

/** @param {HTMLElement} root */
export function mountPredictionsWithoutLabels(root) {
  state.watch(["page"], () => {
    if (currentPage() === "predictions" && !root.hasChildNodes())
      fill(root, h("div", { class: "reports" }, h("div", {}, aboutPredictions())));
  });
}

function aboutPredictions() {
  const { predictions, has_model: hasModel } = dataset;
  if (predictions) {
    const text = `${predictions.name} makes ${counted(predictions.count, "prediction")}. These images have no ground truth, so there is no mAP, and no prediction is right or wrong.`;
    return stateMessage("Scores need labels", text, toImages("See the predictions"));
  }
  if (hasModel) return waitForModel();
  const text =
    "Drop an ONNX detector on this page to see what it finds. These images have no labels, so it cannot be scored.\nOr start anchorscope with --model best.onnx.";
  return stateMessage(
    "See a model’s predictions",
    text,
    chooseButton("button primary", "Open a model…"),
  );
}
