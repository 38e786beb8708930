// What a recipe does with an object, in words that claim no more than its assigner decides.

import { setup } from "anchorscope/core/context.js";
import { counted } from "anchorscope/core/format.js";
import { term } from "anchorscope/core/tooltips.js";
import { recipeTables } from "anchorscope/recipe/state.js";

/** The values of `training`, from best to worst. */
export const TRAINING = ["mostly-matched", "seldom-matched", "never-seen", "dropped"];
/** The values of `loss`, in the order in which a sample meets them. */
export const LOSSES = ["tiled-out", "cropped-out", "shrunk", "too-thin", "no-anchor"];
export const TILED = ["whole", "cut", "lost"];

/** Whether the assigner only names candidates, among which the model's outputs choose. */
export function namesCandidates() {
  return setup.candidate_rules.includes(recipeTables().matching.rule);
}

/** @param {string} value Of `verdict`, `training` or `loss`. */
export function resultName(value, candidates = namesCandidates()) {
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
export function resultAdjective(value, candidates = namesCandidates()) {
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
export function resultTerm(value, candidates = namesCandidates()) {
  const name = resultName(value, candidates);
  return term(value === "matched" ? name : resultName(value, false), name);
}

/** @param {string} value Of `verdict` or `training`. */
export function resultMeaning(value) {
  if (value === "matched" && namesCandidates()) return setup.candidates_meaning;
  const meaning = setup.verdict_meanings[value] ?? setup.training_meanings[value];
  return namesCandidates()
    ? meaning.replace(/^Matched/, "It has candidates").replace("matched", "with candidates")
    : meaning;
}
