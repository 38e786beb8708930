// The sidebar's filters about anchors and about training. Their work starts once they are opened.

import { choices, foldedSection } from "anchorscope/browse/choices.js";
import { rangeFacet } from "anchorscope/browse/facets.js";
import { hasServer, setup, source, state } from "anchorscope/core/context.js";
import { select } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { models, usesModel } from "anchorscope/core/model.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { GLOSSARY, term } from "anchorscope/core/tooltips.js";
import { CAUSE_MEANINGS, causeName, VERDICTS, weakBadge } from "anchorscope/lab/verdict.js";
import {
  LOSSES,
  resultMeaning,
  resultName,
  TILED,
  TRAINING,
  tiledName,
} from "anchorscope/recipe/results.js";
import {
  chooseRecipe,
  PRESETS,
  presetName,
  queryCount,
  recipeEdits,
} from "anchorscope/recipe/state.js";

/** @import { Child } from "anchorscope/core/dom.js" */

/** The verdict whose mark each value of `training` has. */
const LOOKS = ["matched", "rescued", "unreachable", "dropped"];

/** @type {(value: string, look: string) => [Child, string]} */
const badge = (value, look) => [
  h("span", { class: `verdict ${look}` }, resultName(value)),
  resultMeaning(value),
];

/** The folded section of the sidebar that filters by verdict, cause and best IoU. */
export function anchorFacets() {
  const verdict = choices("verdict", VERDICTS, (value) => badge(value, value));
  const cause = choices(
    "cause",
    Object.keys(CAUSE_MEANINGS),
    (value) => [causeName(value), CAUSE_MEANINGS[value]],
    { hideEmpty: true },
  );
  const ofModel = {
    weak_target: choices("weak_target", ["true"], () => [weakBadge(), GLOSSARY["hardly trains"]]),
    reassigned: choices("reassigned", ["true"], () => [
      "reassigned",
      `Its positives are not those that ${models.versus?.name} gives it`,
    ]),
  };
  const fraction = { max: 1, step: "any" };
  const bestIou = rangeFacet("best_iou", "Best IoU", "best IoU", fraction);
  const target = rangeFacet("target_score", "Target", "target score", fraction);
  state.watch(RECIPE_KEYS, () => {
    target.hidden = ofModel.weak_target.element.hidden = !(usesModel() && hasServer);
    ofModel.reassigned.element.hidden = target.hidden || !models.versus;
    bestIou.hidden = usesModel() || queryCount() > 0;
  });
  const body = [
    h("h2", {}, term("verdict", "Verdict"), " and ", term("cause")),
    verdict.element,
    ...Object.values(ofModel).map((facet) => facet.element),
    cause.element,
    bestIou,
    target,
    hasServer &&
      rangeFacet("input_side", "Side", "short side in the input", { step: "any" }, "input px"),
  ];
  const keys = state.auditKeys.filter((key) => !setup.training_keys.includes(key));
  return recipeSection(
    "Anchors: verdict, cause and IoU",
    "audit/counts",
    keys,
    { verdict, cause, ...ofModel },
    body,
  );
}

/** The folded section that filters by what a simulation of training finds. */
export function trainingFacets() {
  const hidden = { hideEmpty: true };
  const facets = {
    training: choices("training", TRAINING, (value) =>
      badge(value, LOOKS[TRAINING.indexOf(value)]),
    ),
    loss: choices(
      "loss",
      LOSSES,
      (value) => [resultName(value), setup.loss_meanings[value]],
      hidden,
    ),
    tiled: choices(
      "tiled",
      TILED,
      (value) => [tiledName(value), setup.tile_meanings[value]],
      hidden,
    ),
  };
  facets.training.element.classList.add("long");
  const body = [
    ...Object.values(facets).map((facet) => facet.element),
    rangeFacet("seen_per_epoch", "Seen", "times seen in an epoch", { step: "any" }, "an epoch"),
  ];
  return recipeSection(
    "Training: seen and lost",
    "simulation/counts",
    setup.training_keys,
    facets,
    body,
  );
}

/**
 * @param {string} title
 * @param {"audit/counts" | "simulation/counts"} kind
 * @param {string[]} keys The fields that open it.
 * @param {Record<string, {show: (counts: Record<string, number>) => void}>} facets
 * @param {(HTMLElement | false)[]} body
 */
function recipeSection(title, kind, keys, facets, body) {
  const label = kind === "audit/counts" ? "Preset for these filters" : "Recipe to simulate";
  const presets = select(label, PRESETS, chooseRecipe);
  const status = h("div", { class: "hint" });
  presets.disabled = !hasServer;
  state.watch(RECIPE_KEYS, () => {
    presets.value = presetName();
  });
  return foldedSection(title, [presets, status, ...body], {
    keys: [...RECIPE_KEYS, "caption"],
    isUsed: () => state.asks(keys),
    say: (...words) => fill(status, ...words),
    async load(watcher) {
      const counts = await source.work(kind, state.auditedQuery, watcher);
      for (const [key, facet] of Object.entries(facets)) facet.show(counts[key] ?? {});
      const changes = recipeEdits().length;
      fill(status, changes > 0 && `With ${counted(changes, "change")}`);
    },
  });
}
