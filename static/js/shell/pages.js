// The masthead's links between pages. The filter and the recipe go along.

import { markUndone } from "anchorscope/charts/marks.js";
import { currentPage, hasObjects, hasServer, state } from "anchorscope/core/context.js";
import { viewLink } from "anchorscope/core/controls.js";
import { fill } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { cleared } from "anchorscope/core/state.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/bars.js";

/** @import { Changes } from "anchorscope/core/state.js" */

/** In an exported file, the audit is of all that the file holds. */
const NOT_AUDITED = hasServer ? state.auditKeys : state.queryKeys;

/** @type {[page: string, title: string, key: string, () => Changes][]} */
const PAGES = [["browse", "Browse", "B", () => ({ page: null })]];
if (hasObjects) {
  PAGES.push([
    "anchors",
    "Anchors",
    "A",
    () => ({ ...markUndone(), page: "anchors", at: null, ...cleared(NOT_AUDITED) }),
  ]);
}
if (hasServer) PAGES.push(["views", "Views", "V", () => ({ page: "views" })]);

/** @param {HTMLElement} root */
export function mountPages(root) {
  if (PAGES.length < 2) return;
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
