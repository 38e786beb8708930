// A page's marks must lead to what they count, so a filter that it cannot apply is removed.

import { CATEGORY_KEYS, filterValues, matchOf } from "anchorscope/browse/filters.js";
import { currentPage, dataset, setup, state } from "anchorscope/core/context.js";
import { toast } from "anchorscope/core/dialogs.js";
import { cleared } from "anchorscope/core/state.js";
import { familyOf } from "anchorscope/predictions/kinds.js";

/** @import { Changes } from "anchorscope/core/state.js" */

let hadCategories = true; // a link's `match` alone is left over, too

function removeInapplicableFilters() {
  const page = currentPage();
  const objects = filterValues("outcome").filter((each) => familyOf(each) !== "false-positive");
  /** @type {Changes} */
  let changes = {};
  if (["anchors", "stats"].includes(page)) changes = { outcome: objects, truth: null };
  if (page === "predictions" && dataset.predictions) {
    changes = cleared([...setup.object_keys, ...(matchOf() === "all" ? ["match"] : [])]);
  }
  const inapplicable = Object.keys(changes).filter(
    (key) => String(filterValues(key)) !== String(changes[key] ?? ""),
  );
  if (!inapplicable.length) return;
  state.adjust(changes);
  const why =
    page === "predictions"
      ? "mAP is computed over whole images and categories"
      : "This page counts ground truth, not predictions";
  toast(`${why}, so the filter by ${inapplicable.join(" and ")} was removed.`);
}

/**
 * `match` has no chip of its own, so it goes when the last category does. Only the sidebar, which
 * shows it, can set it before the first.
 */
function dropUnusedMatch() {
  const hasCategories = state.pick(CATEGORY_KEYS).size > 0;
  const isUnused = !hasCategories && (hadCategories || currentPage() !== "browse");
  hadCategories = hasCategories;
  if (isUnused && state.get("match") !== null) state.adjust({ match: null });
}

/** Start watching. Call it before any page listens, so that none asks with such a filter. */
export function watchInapplicableFilters() {
  state.watch(["page", "match", ...CATEGORY_KEYS], dropUnusedMatch);
  state.watchQuery(["page"], removeInapplicableFilters);
}
