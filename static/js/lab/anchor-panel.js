// The viewer's left panel: the recipe, and two tabs for what to see and what to change.

import { dataset, hasServer, setup, state } from "anchorscope/core/context.js";
import { hint, section, segmented } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count, counted, size } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { measureMenu } from "anchorscope/lab/heatmap.js";
import { levelTable, totals } from "anchorscope/lab/level-table.js";
import { predictionSettings } from "anchorscope/predictions/panel.js";
import { recipePanel } from "anchorscope/recipe/panel.js";
import { queryCount, recipeTables } from "anchorscope/recipe/state.js";
import { layerPanel, layerToggle } from "anchorscope/viewer/layers.js";

/** @import { Anchors } from "anchorscope/lab/anchors.js" */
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
  const levels = section("By level and shape", null, levelTable(viewing));
  state.watch(RECIPE_KEYS, () => {
    levels.hidden = queryCount() > 0;
  });
  const layersTab = h(
    "div",
    {},
    dataset.predictions && h("div", { class: "plain-only" }, predictionSettings(viewing)),
    layerPanel(),
    anchorLayers(viewing),
    levels,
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
    const all = counted(anchors.labels.length, anchors.queries ? "query" : "anchor");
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
  const explained = h("span");
  const legend = hint(narrowed, explained);
  const title = h("span", {}, "Anchors");
  const heatmap = layerToggle("heatmap", "IoU heatmap", "h", measureMenu(viewing));
  const heatTitle = /** @type {Node} */ (heatmap.firstChild?.lastChild);
  const ofAnchors = [
    ...(hasServer ? [sampleToggle()] : []),
    heatmap,
    layerToggle("probe", "Anchors under the pointer", "u"),
    layerToggle("points", "Grid points", "g"),
  ];
  const describe = () => {
    const { anchors } = viewing;
    const isBlank = anchors?.queries?.length === 0;
    narrowed.textContent = anchors && !isBlank ? narrowing(anchors) : "";
    const ofQueries = isBlank
      ? "A query has no place of its own. With a model, each is drawn as the box that it predicts."
      : "Each query is drawn as the box that it predicts.";
    explained.textContent = anchors?.queries ? ofQueries : key;
    legend.hidden = !isBlank && !KINDS.some(([kind]) => state.layers.has(kind));
    if (!anchors) return;
    for (const each of labels) each.hidden = isBlank;
    for (const each of [labels[1], ...ofAnchors]) each.hidden = anchors.queries !== null;
    title.textContent = anchors.queries ? "Queries" : "Anchors";
    heatTitle.textContent = anchors.heatScale ? "Heatmap" : "IoU heatmap";
  };
  viewing.on(["item", "anchors"], describe);
  state.watch(["layers"], describe);
  const toggles = h(
    "div",
    {},
    labels,
    ofAnchors,
    layerToggle("input", "Padded network input", "f"),
  );
  return section(title, null, toggles, legend);
}

/**
 * How the chosen object narrows the layers that are on.
 * @param {Anchors} anchors
 */
function narrowing({ explanation, candidatesOnly }) {
  if (!explanation) return "";
  const noun = candidatesOnly ? "candidate" : "positive";
  const parts = [
    state.layers.has("positive") &&
      (explanation.positives ? `its ${counted(explanation.positives, noun)}` : `no ${noun}s`),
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
