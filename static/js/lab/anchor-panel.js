// The viewer's left panel: the recipe, and two tabs for what to see and what to change.

import { setup, state } from "anchorscope/core/context.js";
import { button, problem, section, segmented, select } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, counted, size } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { levelTable, totals } from "anchorscope/lab/level-table.js";
import { recipeEditor } from "anchorscope/lab/recipe-editor.js";
import { recipeFiles } from "anchorscope/lab/recipe-files.js";
import {
  chooseRecipe,
  presetName,
  RECIPE_KEYS,
  recipeTables,
} from "anchorscope/lab/recipe-state.js";
import { layerPanel, layerToggle } from "anchorscope/viewer/layers.js";

/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const KINDS = /** @type {const} */ ([
  ["positive", "Positive", "p"],
  ["ignored", "Ignored", "i"],
  ["negative", "Negative", "n"],
]);

/** @param {Viewing} viewing */
export function anchorPanel(viewing) {
  const seeing = h(
    "div",
    {},
    layerPanel(),
    anchorLayers(viewing),
    section("By level and shape", null, levelTable(viewing)),
  );
  const about = h("p", { class: "section hint" });
  const changing = h("div", {}, recipeEditor(), recipeFiles(viewing), about);
  state.watch(RECIPE_KEYS, () => {
    const { upstream, conditions } = recipeTables().about;
    about.textContent =
      upstream && `${state.get("set") ? "Edited from" : "Reproduces"} ${upstream}. ${conditions}`;
  });

  /** @param {string} tab */
  const open = (tab) => state.adjust({ tab: tab === "recipe" ? tab : null });
  const tabs = segmented(
    "Panel",
    [
      ["layers", "Layers"],
      ["recipe", "Edit recipe"],
    ],
    open,
  );
  tabs.element.classList.add("even");
  state.watch(["tab"], () => {
    seeing.hidden = state.get("tab") === "recipe";
    changing.hidden = !seeing.hidden;
    tabs.press(seeing.hidden ? "recipe" : "layers");
  });
  shortcut("Viewer", ["e"], "Edit the recipe", () => open(seeing.hidden ? "layers" : "recipe"));
  return [recipeHead(viewing, tabs.element), h("div", { class: "scrolling" }, seeing, changing)];
}

/**
 * @param {Viewing} viewing
 * @param {HTMLElement} tabs
 */
function recipeHead(viewing, tabs) {
  /** @type {[string, string][]} */
  const titles = Object.entries(setup.presets).map(([name, { about }]) => [name, about.title]);
  const presets = select("Recipe", titles, chooseRecipe);
  const reset = button("", () => chooseRecipe(presetName()), { class: "button quiet small link" });
  state.watch(RECIPE_KEYS, () => {
    const changes = state.all("set");
    presets.value = presetName();
    reset.textContent = `Reset ${counted(changes.length, "change")}`;
    reset.title = changes.join("\n");
    reset.hidden = !changes.length;
  });

  const summary = h("div", { class: "hint", role: "status" });
  viewing.on(["item", "anchors"], () => {
    const { anchors, anchorsError } = viewing;
    if (anchorsError) return fill(summary, problem("error", anchorsError.message));
    if (!anchors) return fill(summary, "…");
    const { resized_wh: resized } = anchors.frame;
    fill(summary, `Resized to ${size(...resized)} · ${counted(anchors.labels.length, "anchor")}`);
  });
  const notes = h("details", { hidden: true });
  viewing.on(["anchors"], () => {
    const said = viewing.anchors?.recipeNotes ?? [];
    const title = h(
      "summary",
      { "data-key": "notes" },
      `${counted(said.length, "note")} on using it in the framework`,
    );
    fill(
      notes,
      title,
      said.map((note) => problem("warning", note)),
    );
    notes.hidden = !said.length;
  });
  const element = section(
    "Recipe",
    reset,
    presets,
    h("div", { class: "status" }, summary, notes),
    tabs,
  );
  element.classList.add("recipe-head");
  return element;
}

/** @param {Viewing} viewing */
function anchorLayers(viewing) {
  const tallies = KINDS.map(() => h("span", { class: "tally" }));
  viewing.on(["item", "anchors"], () => {
    const counts =
      viewing.anchors && totals(viewing.anchors.levels.flatMap((level) => level.counts));
    for (const [k, tally] of tallies.entries()) tally.textContent = counts ? count(counts[k]) : "";
  });
  const labels = KINDS.map(([kind, title, key], k) => {
    const sample = h("span", { class: `sample ${kind}`, "--colour": setup.anchor_colours[kind] });
    return layerToggle(kind, title, key, sample, tallies[k]);
  });
  const key =
    "Dashed positives come from the fallback. Where anchors are many, dots mark their centres.";
  const narrowed = h("b");
  const hint = h("p", { class: "hint" }, narrowed, key);
  viewing.on(["item", "anchors"], () => {
    const own = viewing.anchors?.explanation?.positives;
    narrowed.textContent =
      own === undefined
        ? ""
        : `Showing the chosen object’s ${counted(own, "positive")}, and ignored anchors near it. `;
  });
  state.watch(["layers"], () => {
    hint.hidden = !KINDS.some(([kind]) => state.layers.has(kind));
  });
  const toggles = h(
    "div",
    {},
    labels,
    sampleToggle(),
    layerToggle("heatmap", "IoU heatmap", "h"),
    layerToggle("probe", "Anchors under the pointer", "u"),
    layerToggle("points", "Grid points", "g"),
    layerToggle("input", "Padded network input", "f"),
  );
  return section("Anchors", null, toggles, hint);
}

function sampleToggle() {
  const toggle = () => state.adjust({ sample: state.get("sample") === null ? 0 : null });
  const box = h("input", { type: "checkbox", onchange: toggle });
  const label = h("label", {}, box, "As the loss samples");
  const seed = h("input", {
    type: "number",
    min: 0,
    class: "small",
    "aria-label": "Sample seed",
    title: "Seed",
  });
  seed.addEventListener(
    "input",
    () => seed.value && seed.validity.valid && state.adjust({ sample: seed.value }),
  );
  state.watch(["sample", ...RECIPE_KEYS], () => {
    const { kind, size: quota } = recipeTables().sampler;
    box.checked = state.get("sample") !== null;
    box.disabled = kind === "none" && !box.checked;
    label.title =
      {
        none: "This recipe has no sampler: the loss sees every anchor",
        hardest: "The loss keeps the hardest negatives; as many are drawn at random here",
      }[String(kind)] ?? `${quota} anchors, drawn with the framework’s quotas`;
    Object.assign(seed, { hidden: !box.checked, value: state.get("sample") });
  });
  shortcut("Viewer", ["s"], "As the loss samples", () => box.click());
  return h("div", { class: "layer" }, label, seed);
}
