// What every part of the page shares: the dataset, the view's state and the source of data.

import { HttpSource } from "anchorscope/core/source.js";
import { ViewState } from "anchorscope/core/state.js";

/** @import { Dataset, Setup } from "anchorscope/core/types.js" */

/** @type {{root: string, dataset: Dataset, setup: Setup}} */
const page = JSON.parse(document.getElementById("page")?.textContent ?? "");

export const { dataset, setup } = page;
export const hasObjects = dataset.packed_shape === null;
export const state = new ViewState(setup);
export const source = new HttpSource(page.root, dataset);

/** @returns {"browse" | "anchors"} */
export function currentPage() {
  return hasObjects && state.get("page") === "anchors" ? "anchors" : "browse";
}

/** @returns {"images" | "objects"} */
export function gridMode() {
  return hasObjects && state.get("mode") === "objects" ? "objects" : "images";
}
