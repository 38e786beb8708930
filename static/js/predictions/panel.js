// The viewer's panels for predictions: their settings, and the list of them.

import { baselineRun, dataset, hasNoLabels, hasServer, state } from "anchorscope/core/context.js";
import { button, hint, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { capitalised, count, counted, iou } from "anchorscope/core/format.js";
import { arrowsWithin } from "anchorscope/core/keys.js";
import { LongList } from "anchorscope/core/long-list.js";
import { changeOf, familyOf, outcomeName } from "anchorscope/predictions/kinds.js";
import { outcomeInWords, outcomeKey, predictionName } from "anchorscope/predictions/outcomes.js";
import {
  matchedBy,
  matchIou,
  measureName,
  nmsIsOn,
  thresholds,
  urlSlider,
} from "anchorscope/predictions/sliders.js";
import { layerToggle } from "anchorscope/viewer/layers.js";

/** @import { Predicted, Prediction } from "anchorscope/api.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

/**
 * The layer's checkbox, and the sliders for score, IoU and NMS.
 * @param {Viewing} viewing
 */
export function predictionSettings(viewing) {
  const range = { min: 0, max: 1, step: 0.05 };
  const text = (/** @type {number} */ value) => (value < 1 ? value.toFixed(2) : "off");
  const across = h("input", { type: "checkbox" });
  across.addEventListener("change", () =>
    state.adjust({ nms_across: across.checked ? "true" : null }),
  );
  const effect = h("p", { class: "hint", role: "status" });
  const more = h(
    "div",
    {},
    h("div", { class: "layer" }, h("label", {}, across, "Across categories")),
    effect,
  );
  state.watch(["nms", "nms_across"], () => {
    across.checked = state.get("nms_across") === "true";
    more.hidden = !nmsIsOn();
  });
  viewing.on(["suppressed"], () => {
    const gone = viewing.predictions.filter(({ id }) => id in viewing.suppressed);
    const good = gone.filter(({ outcome }) => outcome === "true-positive").length;
    const all = counted(viewing.predictions.length, "prediction");
    fill(
      effect,
      `NMS would remove ${count(gone.length)} of ${all}`,
      good > 0 && `, with ${counted(good, "true positive")}`,
      ".",
    );
  });
  return section(
    "Predictions",
    null,
    layerToggle("predictions", "Show them beside the truth", "r"),
    baselineRun && layerToggle("baseline", "Show the baseline’s too", "x", outcomeKey("baseline")),
    thresholds(),
    hasServer && urlSlider("nms", "NMS", "NMS threshold", range, 1, text),
    more,
  );
}

/**
 * A row for each of the image's predictions, under a sentence about what is chosen.
 * @param {Viewing} viewing
 */
export function predictionList(viewing) {
  const element = h("div", { class: "prediction-details" });
  viewing.on(["item", "chosen", "suppressed"], () => {
    const { item, prediction: chosen } = viewing;
    if (!item) return fill(element);
    if (!item.predicted) {
      const said = `The run “${dataset.predictions?.name}” does not cover the ${item.split} split.`;
      return fill(element, section("Predictions", null, hint(said)));
    }
    const { predicted } = item;
    const { predictions, missed, under_score: under, left_out: leftOut } = predicted;
    const scrolled = element.querySelector("ul")?.scrollTop ?? 0;
    const list = h("ul", { class: "object-list", "aria-label": "Predictions" });
    const long = new LongList(list, (/** @type {Prediction} */ each) =>
      row(viewing, predicted, each),
    );
    long.show(predictions, scrolled);
    arrowsWithin(list, "button");
    const rest = [
      missed.length > 0 && `${counted(missed.length, "object")} missed`,
      under > 0 && `${count(under)} under the score`,
      leftOut > 0 && `${count(leftOut)} more not shown`,
    ];
    const aside = h("span", { class: "hint" }, rest.filter(Boolean).join(" · "));
    const said = chosen ? aboutPrediction(viewing, chosen) : aboutObject(viewing);
    fill(
      element,
      section("Predictions", aside, said && h("p", { class: "said" }, said), list),
      baselineRun && baselineList(viewing, predicted, baselineRun.name),
    );
    list.scrollTop = scrolled;
    long.reveal(chosen);
  });
  return element;
}

/**
 * What the baseline made of the image, or of the chosen object. Pointing at a row shows its box.
 * @param {Viewing} viewing
 * @param {Predicted} predicted
 * @param {string} name
 */
function baselineList(viewing, predicted, name) {
  const { baseline } = predicted;
  const { item, chosen } = viewing;
  if (!baseline)
    return section("Baseline", null, hint(`The run “${name}” does not cover this image.`));
  const changes = (item?.shapes ?? []).map(({ id }) => changeOf(predicted, id));
  const tally = ["fixed", "broken"].map(
    (kind) => `${count(changes.filter((each) => each === kind).length)} ${kind}`,
  );
  const listed = baseline.predictions.filter((each) => !chosen || each.object_id === chosen.id);
  /** @param {Prediction} each */
  const baselineRow = (each) => {
    const content = [
      outcomeKey("baseline"),
      h("span", { class: "name" }, predictionName(each)),
      h("span", { class: "tally" }, outcomeName(each.outcome)),
    ];
    const choose = () =>
      viewing.choose(item?.shapes.find(({ id }) => id === each.object_id) ?? null);
    const [show, hide] = [() => viewing.hover(each), () => viewing.hover(null)];
    const events = { onpointerenter: show, onfocus: show, onpointerleave: hide, onblur: hide };
    const look = { class: "object", "data-key": `baseline ${each.id}` };
    return button(content, choose, { ...look, ...events });
  };
  const list = h("ul", { class: "object-list", "aria-label": "The baseline’s predictions" });
  new LongList(list, baselineRow).show(listed);
  arrowsWithin(list, "button");
  const change = chosen && changeOf(predicted, chosen.id);
  const missedIt = chosen && baseline.missed.includes(chosen.id);
  const foundIt = chosen && listed.some(({ outcome }) => outcome === "true-positive");
  const said = `${name} ${missedIt ? "misses" : "finds"} it${change ? "" : " too"}.`;
  return section(
    "Baseline",
    h("span", { class: "hint" }, tally.join(" · ")),
    missedIt || foundIt
      ? h("p", { class: "said" }, change && h("b", {}, `${capitalised(change)}. `), said)
      : hint(name),
    listed.length > 0 && list,
  );
}

/**
 * @param {Viewing} viewing
 * @param {Predicted} predicted
 * @param {Prediction} prediction
 */
function row(viewing, predicted, prediction) {
  const { id, outcome, passes_filter: passesFilter } = prediction;
  const chosen = prediction === viewing.prediction;
  const suppressor = viewing.suppressorOf(prediction);
  const content = [
    !hasNoLabels && outcomeKey(outcome),
    h("span", { class: "name" }, predictionName(prediction)),
    h(
      "span",
      { class: "tally" },
      suppressor ? `lost to ${predictionName(suppressor)}` : outcomeInWords(predicted, prediction),
    ),
  ];
  const element = button(content, () => viewing.choosePrediction(chosen ? null : prediction), {
    class: ["object", !passesFilter && "filtered-out", suppressor && "suppressed"]
      .filter(Boolean)
      .join(" "),
    "aria-pressed": chosen,
    "data-key": `prediction ${id}`,
    onpointerenter: () => viewing.hover(prediction),
    onpointerleave: () => viewing.hover(null),
  });
  return element;
}

/**
 * Why a prediction has its outcome.
 * @param {Viewing} viewing
 * @param {Prediction} prediction
 */
function aboutPrediction(viewing, prediction) {
  const least = matchIou();
  const shape = viewing.item?.shapes.find(({ id }) => id === prediction.object_id);
  const object = shape && `${dataset.categories[shape.category].name} ${shape.id}`;
  const at = `an ${measureName()} of ${iou(prediction.iou ?? 0, [least])}`;
  const why = {
    "true-positive": `It finds ${object}, at ${at}.`,
    "wrong-class": `It fits ${object}, at ${at}, but names another category.`,
    "poor-fit": `It overlaps ${object} at ${at}, and a match needs ${least}.`,
    duplicate: `It fits ${object}, at ${at}, but a higher score found that first.`,
    background: "No object of its category is there, and it fits no other.",
    ignored:
      matchedBy() === "keypoints" && !shape?.crowd
        ? "No keypoint is labelled there, so it counts neither way."
        : shape
          ? `It lies ${shape.crowd ? `in ${shape.category === prediction.category ? "the crowd " : ""}${object}` : `on ${object}, which is marked as difficult or ignored`}, so it counts neither way.`
          : "This image was not labelled exhaustively for its category, so it counts neither way.",
  }[prediction.outcome];
  const suppressor = viewing.suppressorOf(prediction);
  const lead = capitalised(outcomeName(familyOf(prediction.outcome)));
  return [
    h("b", {}, `${lead}. `),
    why,
    prediction.is_new && " The baseline does not make this mistake.",
    suppressor &&
      ` NMS would suppress it by ${predictionName(suppressor)}, at an IoU of ${iou(viewing.suppressed[prediction.id].iou)}.`,
  ];
}

/**
 * Whether the chosen object was found, and by what.
 * @param {Viewing} viewing
 */
function aboutObject({ chosen, item, predictions }) {
  if (!chosen || chosen.crowd) return null;
  if (item?.predicted?.ignored.includes(chosen.id)) {
    return "It is marked as difficult or ignored, so it is neither found nor missed.";
  }
  const near = predictions.find(({ object_id }) => object_id === chosen.id);
  if (!item?.predicted?.missed.includes(chosen.id)) {
    const finder = predictions.find(
      ({ object_id, outcome }) => object_id === chosen.id && outcome === "true-positive",
    );
    return (
      finder && [
        h("b", {}, "Found "),
        `by ${predictionName(finder)}, at an ${measureName()} of ${iou(finder.iou ?? 0)}.`,
      ]
    );
  }
  const closest = near
    ? `The nearest prediction is ${predictionName(near)}: ${outcomeName(near.outcome)}, at an ${measureName()} of ${iou(near.iou ?? 0)}.`
    : "No prediction with this score or more is left for it: each counts for one object at most.";
  return [h("b", {}, "Missed. "), closest];
}
