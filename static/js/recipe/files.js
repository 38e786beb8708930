// Saving a recipe, loading one or a framework's config, and the snippet to paste back.

import { source, state } from "anchorscope/core/context.js";
import {
  button,
  copyButton,
  errorProblem,
  fileInput,
  hint,
  problem,
} from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { download, h } from "anchorscope/core/dom.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { currentRecipeTitle, namedRecipe, presetName } from "anchorscope/recipe/state.js";

/** @import { Snippet } from "anchorscope/api.js" */

/** @type {Record<string, string>} By a snippet's language. */
const ENDINGS = {
  yaml: "anchors.yaml",
  python: "anchors.py",
  haskell: "anchors.hs",
  sh: "train.sh",
};
const NOT_THE_FIT =
  "These are the present anchors. The fitted ones have their own snippet, under the fit’s table.";

/** @param {string[]} sentences */
const warnings = (sentences) => sentences.map((sentence) => problem("warning", sentence));

/**
 * A snippet with its warnings and buttons to copy and to download it.
 * @param {Snippet} snippet
 */
export function snippetParts({ text, language, unhonoured }) {
  const save = () => download(new Blob([text]), `${presetName()}-${ENDINGS[language]}`);
  return [
    ...warnings(unhonoured),
    language === "sh" && hint("Run this in a shell. Check that data= names your dataset’s YAML."),
    h("pre", { tabindex: 0 }, text),
    h(
      "p",
      { class: "row" },
      copyButton(() => text, "Copy"),
      button("Download", save),
    ),
  ];
}

async function showSnippet() {
  try {
    const snippet = await source.snippet(namedRecipe());
    const besideFit = state.get("report") === "fit" && state.get("fit") !== null;
    showDialog(
      `Snippet of ${currentRecipeTitle()}`,
      besideFit && warnings([NOT_THE_FIT]),
      snippetParts(snippet),
    );
  } catch (error) {
    showDialog("There is no snippet", errorProblem(error));
  }
}

/** The Load, Save and Snippet buttons. */
export function recipeFiles() {
  const picker = fileInput();
  const save = h("a", { class: "button", title: "Save this recipe as TOML" }, "Save");
  state.watch(RECIPE_KEYS, () => {
    save.href = source.recipeUrl(namedRecipe());
    save.download = `${presetName()}.toml`;
  });
  const actions = h(
    "div",
    { class: "row even" },
    button("Load…", () => picker.click(), {
      title: "A TOML recipe, Ultralytics’ args.yaml, or a detectron2, MMDetection or YOLOv5 config",
    }),
    save,
    button("Snippet", showSnippet, { title: "Settings to paste into the framework" }),
  );
  return {
    element: h("div", { class: "section recipe-files" }, actions, picker),
    /** The recipe makes no sense as it stands, so there is nothing to save. */
    refuse: () => save.removeAttribute("href"),
  };
}
