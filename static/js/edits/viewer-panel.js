// The viewer's edits: of the chosen prediction, of the chosen object, or else of the image.

import { className } from "anchorscope/classifiers/words.js";
import { dataset, hasObjects, state } from "anchorscope/core/context.js";
import { button, icon, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { keysFor, keyTitle, shortcut } from "anchorscope/core/keys.js";
import { EDGE_TOLERANCE } from "anchorscope/draw/rect.js";
import { BoxTool } from "anchorscope/edits/box-tool.js";
import { pickCategory, pickSplit } from "anchorscope/edits/category-picker.js";
import { previewEdit } from "anchorscope/edits/preview.js";
import { postEdit } from "anchorscope/edits/store.js";
import { LEAVING_VIEWER, PER_IMAGE } from "anchorscope/viewer/url-keys.js";

/** @import { ItemView, Prediction, Shape } from "anchorscope/api.js" */
/** @import { EditRequest } from "anchorscope/edits/store.js" */
/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */
/** @typedef {{text: string, act: () => void, key?: string} | false | null} Action */

const KEYS = {
  L: "Relabel the object or the image",
  Delete: "Remove the object, or else the image",
  M: "Move the image to another split",
  ...(hasObjects && { E: "Edit the object’s box", N: "Draw a new box" }),
  ...((dataset.predictions || dataset.classifier) && { Y: "Accept the prediction as a label" }),
};

/**
 * A section of the side panel, and the box tool's controls for the status bar.
 * @param {Viewing} viewing
 * @param {Stage} stage
 */
export function editPanel(viewing, stage) {
  const tool = new BoxTool(viewing, stage);
  const element = h("div", { class: "edit-panel plain-only" });
  /** @type {NonNullable<Exclude<Action, false>>[]} */
  let actions = [];

  /**
   * @param {string} what
   * @param {number | null} now
   * @param {Pick<EditRequest, "items" | "objects">} targets
   * @returns {Action}
   */
  function relabelling(what, now, targets) {
    const except = now === null ? undefined : className(now);
    const act = async () => {
      const category = await pickCategory(`Relabel ${what}`, { except });
      if (category !== null) postEdit({ action: "relabel", category, ...targets });
    };
    return { text: "Relabel", key: "L", act };
  }

  /** @param {EditRequest} request What is chosen will be gone. */
  function postAndLetGo(request) {
    viewing.choose(null);
    postEdit(request);
  }

  /** @type {(prediction: Prediction, object: Shape | null) => Action[]} */
  function ofPrediction({ id, category, outcome }, object) {
    /** @type {EditRequest} */
    const request = { action: "accept", predictions: [Number(id)] };
    const add = () => postAndLetGo(request);
    const replace = () => postAndLetGo({ ...request, objects: object ? [object.id] : [] });
    return [
      outcome !== "true-positive" && {
        text: `Add as ${className(category)}`,
        key: object ? undefined : "Y",
        act: add,
      },
      object && { text: "Use the prediction instead", key: "Y", act: replace },
    ];
  }

  /** @type {(shape: Shape, item: ItemView) => Action[]} */
  function ofObject(shape, { width, height }) {
    const objects = [shape.id];
    const [x, y, w, h] = shape.box ?? [0, 0, 0, 0];
    const isOutside = Math.max(-x, -y, x + w - width, y + h - height) > EDGE_TOLERANCE;
    return [
      relabelling(`this ${className(shape.category)}`, shape.category, { objects }),
      { text: "Edit box", key: "E", act: () => tool.start(shape) },
      isOutside && { text: "Clip", act: () => postEdit({ action: "clip", objects }) },
      { text: "Remove", key: "Delete", act: () => postAndLetGo({ action: "remove", objects }) },
    ];
  }

  /** @type {(item: ItemView) => Action[]} */
  function ofImage({ id, category, split, also_in: alsoIn }) {
    const items = [id];
    const move = async () => {
      const to = await pickSplit("Move this image", alsoIn.length ? undefined : split);
      if (to !== null) postEdit({ action: "move", items, to });
    };
    const onAgreed = () => {
      const { next, previous } = viewing.place ?? {};
      const other = [next, previous].find((tile) => tile && tile.item !== id);
      state.adjust(other ? { ...PER_IMAGE, ...other } : LEAVING_VIEWER);
    };
    const remove = () => previewEdit({ action: "remove", items }, { onAgreed });
    const accept = () => postEdit({ action: "accept", items });
    return [
      !hasObjects && relabelling("this image", category, { items }),
      dataset.classifier && { text: "Accept prediction", key: "Y", act: accept },
      { text: "Move to split", key: "M", act: move },
      { text: "Remove image", key: "Delete", act: remove },
    ];
  }

  viewing.on(["item", "chosen"], () => {
    const { item, chosen, prediction, sample } = viewing;
    actions = [];
    if (!item || sample) return fill(element);
    actions = [
      ...(prediction ? ofPrediction(prediction, chosen) : []),
      ...(chosen ? ofObject(chosen, item) : prediction ? [] : ofImage(item)),
    ].flatMap((action) => action || []);
    /** @param {(typeof actions)[number]} action */
    const control = ({ text, act, key }) =>
      button(text, act, {
        class: "button small",
        title: keyTitle(key),
        "data-key": text,
      });
    const buttons = h("div", { class: "row" }, actions.map(control));
    const drawing = { text: "Add box", key: "N", act: () => tool.start(null) };
    const add = hasObjects && control(drawing);
    if (add) {
      add.prepend(icon("plus"));
      add.classList.add("quiet");
      actions.push(drawing);
    }
    const what = chosen ? className(chosen.category) : prediction ? "prediction" : "image";
    fill(element, section(`Edit this ${what}`, add, buttons));
  });
  for (const [key, does] of Object.entries(KEYS)) {
    const run = () => viewing.isCurrent && actions.find((action) => action.key === key)?.act();
    shortcut("Viewer", keysFor(key), does, run);
  }
  return { element, bar: tool.element };
}
