// The sidebar's filter by flag. It is there once something is flagged.

import { filterValues, toggleFilter } from "anchorscope/browse/filters.js";
import { state } from "anchorscope/core/context.js";
import { button, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { compact } from "anchorscope/core/format.js";
import { term } from "anchorscope/core/tooltips.js";
import { onSavedChange, savedListing } from "anchorscope/saved/store.js";

/**
 * A button for each label, with its count.
 * @param {Promise<unknown>} gridDrawn The flags are not asked for until this settles.
 */
export function flagFacet(gridDrawn) {
  const list = h("div", { class: "choices" });
  const element = section(term("flag", "Flags"), null, list);
  element.hidden = true;
  element.classList.add("flag-facet");
  const show = async () => {
    await gridDrawn;
    // The Views page says why, if flags cannot be read.
    const labels = await savedListing().then(
      (saved) => saved.labels,
      () => [],
    );
    const rows = labels.map(({ label, items, objects }) => {
      const content = [
        h("span", { class: "name" }, label),
        h("span", { class: "tally" }, compact(items + objects)),
      ];
      const look = {
        class: "choose",
        title: label,
        "data-key": label,
        "aria-pressed": filterValues("flag").includes(label),
      };
      return button(content, () => toggleFilter("flag", label), look);
    });
    fill(list, rows);
    element.hidden = !rows.length;
  };
  state.watch(["flag"], show);
  onSavedChange(show);
  return element;
}
