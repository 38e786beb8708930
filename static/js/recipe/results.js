// What a recipe does with an object, in words that claim no more than its assigner decides.

import { currentPage, setup, state } from "anchorscope/core/context.js";
import { counted } from "anchorscope/core/format.js";
import { usesModel } from "anchorscope/core/model.js";
import { term } from "anchorscope/core/tooltips.js";
import { queryCount, recipeTables } from "anchorscope/recipe/state.js";

/** The values of `training`, from best to worst. */
export const TRAINING = ["mostly-matched", "seldom-matched", "never-seen", "dropped"];
/** The values of `loss`, in the order in which a sample meets them. */
export const LOSSES = ["tiled-out", "cropped-out", "shrunk", "too-thin", "no-anchor"];
export const TILED = ["whole", "cut", "lost"];
/** @type {Record<string, string>} */
const OF_QUERIES = {
  matched: "In training, the matcher gives it a query. This is not a true positive",
  outbid: "It gets no query, because its image has more objects than there are queries",
};

/** Whether a simulation runs the model on its samples. */
export const simulatesOutputs = () => usesModel() && state.get("simulation_outputs") === "true";

/** Whether the results in front use a model's outputs. A sweep never does. */
function showsOutputs() {
  const report = currentPage() === "anchors" && state.get("item") === null && state.get("report");
  return report === "training" ? simulatesOutputs() : usesModel() && report !== "sweep";
}

/** Whether the assigner only names candidates, for want of a model's outputs to choose by. */
export function namesCandidates(hasOutputs = showsOutputs()) {
  return !hasOutputs && setup.candidate_rules.includes(recipeTables().matching.rule);
}

/** @param {string} value Of `verdict` or `training`. */
const isOfCandidates = (value) =>
  namesCandidates(value.endsWith("-matched") ? simulatesOutputs() : undefined);

/** @param {string} value Of `verdict`, `training` or `loss`. */
export function resultName(value, candidates = isOfCandidates(value)) {
  if (value === "no-anchor" && queryCount()) return "no query";
  const words = value.replaceAll("-", " ");
  return candidates ? words.replace("matched", "has candidates") : words;
}

/** @param {string} value Of `tiled`. */
export function tiledName(value) {
  return value === "whole" ? "whole on a tile" : `${value} by tiles`;
}

/**
 * A result as it follows a noun: "matched", or "with candidates".
 * @param {string} value
 */
export function resultAdjective(value, candidates = isOfCandidates(value)) {
  return resultName(value, candidates).replace("has ", "with ");
}

/**
 * As in "3 objects matched".
 * @param {number} objects
 * @param {string} value
 */
export function countedResult(objects, value) {
  return `${counted(objects, "object")} ${resultAdjective(value)}`;
}

/**
 * A result's name, which shows its definition.
 * @param {string} value
 */
export function resultTerm(value, candidates = isOfCandidates(value)) {
  const name = resultName(value, candidates);
  return term(value === "matched" ? name : resultName(value, false), name);
}

/** @param {string} value Of `verdict` or `training`. */
export function resultMeaning(value, candidates = isOfCandidates(value)) {
  if (value === "matched" && candidates) return setup.candidates_meaning;
  const usual = setup.verdict_meanings[value] ?? setup.training_meanings[value];
  const meaning = queryCount() ? (OF_QUERIES[value] ?? usual) : usual;
  return candidates
    ? meaning.replace(/^Matched/, "It has candidates").replace("matched", "with candidates")
    : meaning;
}
