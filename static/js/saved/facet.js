// The sidebar's filter by flag. It is there once something is flagged.

import { choice, withCount } from "anchorscope/browse/choices.js";
import { state } from "anchorscope/core/context.js";
import { section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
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
    // The Flags & views page says why, if flags cannot be read.
    const { labels } = await savedListing().catch(() => ({ labels: [] }));
    const rows = labels.map(({ label, items, objects, boxes }) =>
      choice("flag", label, withCount(label, items + objects + boxes), { title: label }),
    );
    fill(list, rows);
    element.hidden = !rows.length;
  };
  state.watch(["flag"], show);
  onSavedChange(show);
  return element;
}
