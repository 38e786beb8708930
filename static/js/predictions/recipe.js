// A verdict says something about a model only under its own recipe, so the page asks for that.

import { dataset, state } from "anchorscope/core/context.js";
import { select } from "anchorscope/core/controls.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { chooseRecipe, PRESETS, presetName } from "anchorscope/recipe/state.js";

/** Whether there are predictions, and nobody has said which recipe their model was trained with. */
export function awaitsRecipe() {
  const isChosen = state.asksAudit || RECIPE_KEYS.some((key) => state.get(key) !== null);
  return dataset.predictions !== null && !isChosen;
}

/** The menu of presets. It shows none until one is chosen. */
export function modelRecipeMenu() {
  /** @type {[string, string][]} */
  const unknown = awaitsRecipe() ? [["", "Choose…"]] : [];
  const menu = select("The model’s recipe", [...unknown, ...PRESETS], chooseRecipe);
  menu.value = awaitsRecipe() ? "" : presetName();
  menu.className = "small";
  menu.dataset.key = "preset";
  return menu;
}
