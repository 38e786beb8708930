// Saving a recipe, loading one or a framework's config, and the snippet to paste back.

import { source, state } from "anchorscope/core/context.js";
import { button, copyButton, problem } from "anchorscope/core/controls.js";
import { tell } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { chooseRecipe, presetName } from "anchorscope/recipe/state.js";

/** @import { Snippet } from "anchorscope/core/types.js" */

/** @param {string[]} sentences */
const warnings = (sentences) => sentences.map((sentence) => problem("warning", sentence));

/** @param {File} file */
async function load(file) {
  try {
    const { recipe, set, unhonoured } = await source.importRecipe(file);
    chooseRecipe(recipe, set);
    if (unhonoured.length)
      tell(`${file.name} is loaded, except for these settings`, warnings(unhonoured));
    return `Loaded ${file.name}.`;
  } catch (error) {
    tell("The file was not loaded", problem("error", /** @type {Error} */ (error).message));
    return "";
  }
}

/** @param {Snippet} snippet */
export function snippetParts({ text, unhonoured }) {
  return [
    ...warnings(unhonoured),
    h("pre", { tabindex: 0 }, text),
    h(
      "p",
      {},
      copyButton(() => text, "Copy"),
    ),
  ];
}

async function showSnippet() {
  try {
    const snippet = await source.snippet(state.pick(RECIPE_KEYS));
    tell(`Settings for ${snippet.framework || "your framework"}`, snippetParts(snippet));
  } catch (error) {
    tell("There is no snippet", problem("error", /** @type {Error} */ (error).message));
  }
}

export function recipeFiles() {
  const status = h("p", { class: "hint", role: "status" });
  const picker = h("input", { type: "file", accept: ".toml,.yaml,.yml,.py", hidden: true });
  picker.addEventListener("change", async () => {
    for (const file of picker.files ?? []) status.textContent = await load(file);
    picker.value = "";
  });
  const save = h("a", { class: "button", title: "Save this recipe as TOML" }, "Save");
  state.watch(RECIPE_KEYS, () => {
    Object.assign(save, {
      href: source.recipeUrl(state.pick(RECIPE_KEYS)),
      download: `${presetName()}.toml`,
    });
    fill(status);
  });
  const actions = h(
    "div",
    { class: "row even" },
    button("Load…", () => picker.click(), {
      title: "A TOML recipe, or a detectron2, MMDetection or YOLOv5 config",
    }),
    save,
    button("Snippet", showSnippet, { title: "Settings to paste into the framework" }),
  );
  return {
    element: h("div", { class: "section" }, actions, status, picker),
    /** The recipe makes no sense as it stands, so there is nothing to save. */
    refuse: () => save.removeAttribute("href"),
  };
}
