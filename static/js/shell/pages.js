// The masthead's links between pages. The filter and the recipe go along.

import { markUndone } from "anchorscope/charts/marks.js";
import { currentPage, hasObjects, state } from "anchorscope/core/context.js";
import { viewLink } from "anchorscope/core/controls.js";
import { fill } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { cleared } from "anchorscope/core/state.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/bars.js";

/** @import { Changes } from "anchorscope/core/state.js" */

/** @type {[page: string, title: string, key: string, () => Changes][]} */
const PAGES = [
  ["browse", "Browse", "B", () => ({ page: null })],
  [
    "anchors",
    "Anchors",
    "A",
    () => ({ ...markUndone(), page: "anchors", at: null, ...cleared(state.auditKeys) }),
  ],
];

/** @param {HTMLElement} root */
export function mountPages(root) {
  if (!hasObjects) return;
  for (const [, title, key, changes] of PAGES) {
    shortcut("Everywhere", [key], `Go to ${title}`, () =>
      state.go({ ...LEAVING_VIEWER, ...changes() }),
    );
  }
  state.watch(["page"], () => {
    const links = PAGES.map(([page, title, , changes]) => {
      const attributes = {
        "aria-current": page === currentPage() ? "page" : null,
        "data-key": page,
      };
      return viewLink(() => ({ ...LEAVING_VIEWER, ...changes() }), attributes, title);
    });
    fill(root, links);
  });
}
