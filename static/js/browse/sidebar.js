// The filters beside the grid.

import { anchorFacets, trainingFacets } from "anchorscope/browse/anchor-facets.js";
import { attributeFacets } from "anchorscope/browse/attributes.js";
import { categoryList } from "anchorscope/browse/categories.js";
import { facets, searchBox } from "anchorscope/browse/facets.js";
import { classifierFacet } from "anchorscope/classifiers/panels.js";
import { dataset, hasNoLabels, hasObjects, hasServer } from "anchorscope/core/context.js";
import { fill, h } from "anchorscope/core/dom.js";
import { outcomeFacet } from "anchorscope/predictions/facet.js";
import { flagFacet } from "anchorscope/saved/facet.js";

/** @import { Selection } from "anchorscope/core/decode.js" */

/** It has its place from the start, and is empty until `build`, so that the tiles can come first. */
export class Sidebar {
  element = h("aside", { class: "sidebar", "aria-label": "Filters" });
  /** @type {{show: (selection: Selection) => void}[]} */
  #counted = [];
  /** @type {Selection | null} */
  #selection = null;

  /** @param {Promise<void>} gridDrawn The filters' own requests wait for it. */
  build(gridDrawn) {
    const categories = categoryList();
    const others = facets();
    const outcomes = dataset.classifier ? classifierFacet() : dataset.predictions && outcomeFacet();
    this.#counted = [categories, others, ...(outcomes ? [outcomes] : [])];
    fill(
      this.element,
      searchBox(),
      outcomes?.element,
      categories.element,
      others.element,
      hasServer && dataset.has_attributes !== false && attributeFacets(gridDrawn),
      hasServer && flagFacet(gridDrawn),
      hasObjects && !hasNoLabels && anchorFacets(),
      hasObjects && !hasNoLabels && hasServer && trainingFacets(),
    );
    if (this.#selection) this.show(this.#selection);
  }

  /** @param {Selection} selection */
  show(selection) {
    this.#selection = selection;
    for (const part of this.#counted) part.show(selection);
  }
}
