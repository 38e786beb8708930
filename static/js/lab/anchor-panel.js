// The viewer's left panel: the recipe, and two tabs for what to see and what to change.

import { dataset, hasServer, setup, state } from "anchorscope/core/context.js";
import { hint, section, segmented } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count, counted, size } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { levelTable, totals } from "anchorscope/lab/level-table.js";
import { predictionSettings } from "anchorscope/predictions/panel.js";
import { recipePanel } from "anchorscope/recipe/panel.js";
import { namesCandidates } from "anchorscope/recipe/results.js";
import { recipeTables } from "anchorscope/recipe/state.js";
import { layerPanel, layerToggle } from "anchorscope/viewer/layers.js";

/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const KINDS = /** @type {const} */ ([
  ["positive", "Positive", "p"],
  ["ignored", "Ignored", "i"],
  ["negative", "Negative", "n"],
]);

/**
 * The panel's head and its scrolling body.
 * @param {Viewing} viewing
 */
export function anchorPanel(viewing) {
  const layersTab = h(
    "div",
    {},
    dataset.predictions && h("div", { class: "plain-only" }, predictionSettings(viewing)),
    layerPanel(),
    anchorLayers(viewing),
    section("By level and shape", null, levelTable(viewing)),
  );

  /** @param {string} tab */
  const openTab = (tab) => state.adjust({ tab: tab === "recipe" ? tab : null });
  const tabs = segmented(
    "Panel",
    [
      ["layers", "Layers"],
      ["recipe", hasServer ? "Edit recipe" : "Recipe"],
    ],
    openTab,
  );
  tabs.element.classList.add("even");
  const { head, editor: recipeTab, show, refuse } = recipePanel(tabs.element);
  viewing.on(["item", "anchors"], () => {
    const { anchors, anchorsError } = viewing;
    if (anchorsError) return refuse(anchorsError);
    if (!anchors) return show("…");
    const resized = size(...anchors.transform.resized_wh);
    const all = counted(anchors.labels.length, "anchor");
    show(`${viewing.sample ? "Sample of" : "Resized to"} ${resized} · ${all}`, anchors.recipeNotes);
  });
  state.watch(["tab"], () => {
    layersTab.hidden = state.get("tab") === "recipe";
    recipeTab.hidden = !layersTab.hidden;
    tabs.press(layersTab.hidden ? "recipe" : "layers");
  });
  shortcut("Viewer", ["e"], hasServer ? "Edit the recipe" : "Show the recipe", () =>
    openTab(layersTab.hidden ? "layers" : "recipe"),
  );
  return [head, h("div", { class: "scrolling" }, layersTab, recipeTab)];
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
  const legend = hint(narrowed, key);
  const describe = () => {
    narrowed.textContent = narrowing(viewing.anchors?.explanation?.positives);
    legend.hidden = !KINDS.some(([kind]) => state.layers.has(kind));
  };
  viewing.on(["item", "anchors"], describe);
  state.watch(["layers"], describe);
  const toggles = h(
    "div",
    {},
    labels,
    hasServer && sampleToggle(),
    layerToggle("heatmap", "IoU heatmap", "h"),
    layerToggle("probe", "Anchors under the pointer", "u"),
    layerToggle("points", "Grid points", "g"),
    layerToggle("input", "Padded network input", "f"),
  );
  return section("Anchors", null, toggles, legend);
}

/**
 * How the chosen object narrows the layers that are on.
 * @param {number | undefined} positives Its own, if an object is chosen.
 */
function narrowing(positives) {
  if (positives === undefined) return "";
  const parts = [
    state.layers.has("positive") &&
      `its ${counted(positives, namesCandidates() ? "candidate" : "positive")}`,
    state.layers.has("ignored") && "the ignored anchors near it",
  ].filter(Boolean);
  return parts.length ? `For the chosen object: ${parts.join(", and ")}. ` : "";
}

/** The checkbox that shows only the anchors that the loss samples, and its seed. */
function sampleToggle() {
  const toggle = () => state.adjust({ sample: state.get("sample") === null ? 0 : null });
  const box = h("input", { type: "checkbox", onchange: toggle });
  const label = h("label", {}, box, "Only those sampled");
  const seed = h("input", {
    type: "number",
    min: 0,
    class: "small",
    "aria-label": "Sample seed",
    title: "Seed",
  });
  seed.addEventListener("input", () => {
    if (seed.value && seed.validity.valid) state.adjust({ sample: seed.value });
  });
  state.watch(["sample", ...RECIPE_KEYS], () => {
    const { kind, size: quota } = recipeTables().sampler;
    box.checked = state.get("sample") !== null;
    box.disabled = kind === "none" && !box.checked;
    label.title =
      {
        none: "This recipe has no sampler: the loss sees every anchor",
        hardest: "The loss keeps the hardest negatives; as many are drawn at random here",
      }[String(kind)] ?? `${quota} anchors, drawn with the framework’s quotas`;
    seed.hidden = !box.checked;
    seed.value = state.get("sample") ?? "";
  });
  shortcut("Viewer", ["s"], "Only the anchors that are sampled", () => box.click());
  return h("div", { class: "layer" }, label, seed);
}
