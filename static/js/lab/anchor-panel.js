// The choice of recipe, and of which anchors to see.

import { setup, state } from "anchorscope/core/context.js";
import { problem, section, select } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, size } from "anchorscope/core/format.js";
import { layerToggle } from "anchorscope/viewer/layers.js";

/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

/** @param {Viewing} viewing */
export function anchorPanel(viewing) {
  const presets = select("Recipe", Object.entries(setup.presets), (name) =>
    state.go({ recipe: name, set: null, level: null, shape: null, anchor: null }),
  );
  state.watch(["recipe"], () => {
    presets.value = state.get("recipe") ?? setup.default_preset;
  });

  const summary = h("div", { class: "hint" });
  const kinds = /** @type {const} */ ([
    ["positive", "Positive", "p"],
    ["ignored", "Ignored", "i"],
    ["negative", "Negative", "n"],
  ]);
  const tallies = kinds.map(() => h("span", { class: "tally" }));
  viewing.on(["item", "anchors"], () => {
    const { anchors, anchorsError } = viewing;
    const counts = anchors?.levels.flatMap((level) => level.counts);
    for (const [k, tally] of tallies.entries()) {
      tally.textContent = counts ? count(counts.reduce((sum, own) => sum + own[k], 0)) : "";
    }
    if (anchorsError) return fill(summary, problem("error", anchorsError.message));
    fill(summary, anchors && `Resized to ${size(...anchors.frame.resized_wh)}`);
  });

  const toggles = kinds.map(([kind, title, key], k) =>
    layerToggle(
      kind,
      title,
      key,
      h("span", { class: `sample ${kind}`, "--colour": setup.anchor_colours[kind] }),
      tallies[k],
    ),
  );
  return section(
    "Anchors",
    null,
    presets,
    summary,
    h("div", {}, toggles, layerToggle("heatmap", "IoU heatmap", "h")),
  );
}
