// The recipe's side panel, the same in the lab and on the Anchors page.

import { hasServer, state } from "anchorscope/core/context.js";
import { button, problem, section, select } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { models, onModels } from "anchorscope/core/model.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { term } from "anchorscope/core/tooltips.js";
import { recipeEditor } from "anchorscope/recipe/editor.js";
import { recipeFiles } from "anchorscope/recipe/files.js";
import {
  chooseRecipe,
  inEditorWords,
  PRESETS,
  presetName,
  recipeEdits,
  recipeTables,
  recipeTitle,
  shortened,
} from "anchorscope/recipe/state.js";
import { modelLine } from "anchorscope/shell/model.js";

/** @import { Child } from "anchorscope/core/dom.js" */

/**
 * The panel's head, with the preset and a status, and its editor.
 * @param {Child[]} extras At the end of the head.
 */
export function recipePanel(...extras) {
  const presets = select("Recipe", PRESETS, (name) => chooseRecipe(name, original(name)));
  // A model's own settings, such as its input size, are not the user's changes.
  const original = (name = presetName()) =>
    models.model?.recipe?.recipe === name ? models.model.recipe.set : [];
  const reset = button("", () => chooseRecipe(presetName(), original()), {
    class: "button quiet small link",
  });
  presets.disabled = !hasServer;
  const about = h("p", { class: "section hint" });
  const describe = () => {
    const changes = recipeEdits().filter((change) => !original().includes(change));
    const { upstream, conditions } = recipeTables().about;
    if (presets.value !== presetName()) presets.value = presetName();
    reset.textContent = changes.length ? `Reset ${counted(changes.length, "change")}` : "Reset";
    reset.title = shortened(changes.join("\n"));
    reset.hidden = String(state.all("set")) === String(original()) || !hasServer;
    const ofAudit = state.get("report") === "training" ? "" : conditions;
    about.textContent =
      upstream && `${changes.length ? "Edited from" : "Reproduces"} ${upstream}. ${ofAudit}`;
  };
  state.watch([...RECIPE_KEYS, "report"], describe);
  onModels(describe);

  const summary = h("div", { class: "hint", role: "status" }, "…");
  const notes = h("details", { hidden: true });
  const status = h("div", { class: "status" }, summary, modelLine(), notes);
  const head = section(term("recipe", "Recipe"), reset, presets, status, ...extras);
  head.classList.add("recipe-head");
  const files = hasServer ? recipeFiles() : null;
  const fixed = h("pre", { class: "changes" }, shortened(recipeEdits().join("\n")));
  return {
    head,
    editor: h(
      "div",
      {},
      files ? [files.element, ...recipeEditor()] : state.get("set") && fixed,
      about,
    ),
    /**
     * @param {string} text A summary of the recipe’s result.
     * @param {string[]} [sentences] Notes on using it in the framework; the earlier ones if left out.
     */
    show(text, sentences) {
      // The menu names only the preset, and an imported config may be of another model.
      const own = recipeTables().about.title;
      fill(summary, own && own !== recipeTitle(presetName(), []) && `${own}: `, text);
      if (!sentences) return;
      const title = `${counted(sentences.length, "note")} on using it in the framework`;
      const listed = sentences.map((note) => problem("warning", note));
      fill(notes, h("summary", { "data-key": "notes" }, title), listed);
      notes.hidden = !sentences.length;
    },
    /** @param {Error} error Why the recipe makes no sense. */
    refuse(error) {
      fill(summary, problem("error", inEditorWords(error)));
      notes.hidden = true;
      files?.refuse();
    },
  };
}
