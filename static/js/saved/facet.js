// The sidebar's filter by flag. It is there once something is flagged.

import { filterValues, toggleFilter } from "anchorscope/browse/filters.js";
import { state } from "anchorscope/core/context.js";
import { button, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { compact } from "anchorscope/core/format.js";
import { listing, onSavedChange } from "anchorscope/saved/store.js";

/** @param {Promise<unknown>} turn The grid has the server first. */
export function flagFacet(turn) {
  const list = h("div", { class: "choices" });
  const element = section("Flags", null, list);
  Object.assign(element, { hidden: true }).classList.add("flag-facet");
  const show = async () => {
    await turn;
    // The Views page says why, if flags cannot be read.
    const labels = await listing().then(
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
