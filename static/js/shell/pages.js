// The masthead's links between pages. The filter and the recipe go along.

import { CHARTED, markUndone } from "anchorscope/charts/marks.js";
import { currentPage, hasServer, pageNames, state } from "anchorscope/core/context.js";
import { viewLink } from "anchorscope/core/controls.js";
import { fill } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { cleared } from "anchorscope/core/state.js";
import { tally } from "anchorscope/findings/tally.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/url-keys.js";

/** @import { Changes } from "anchorscope/core/state.js" */

/** In an exported file, the audit is of all that the file holds. */
const NOT_AUDITED = hasServer ? state.auditKeys : state.queryKeys;

const KEYS = { browse: "B", anchors: "A", stats: "T", findings: "C", predictions: "P", views: "V" };

/** @param {string} page */
export function pageTitle(page) {
  return page[0].toUpperCase() + page.slice(1);
}

/**
 * @param {string} page
 * @returns {Changes}
 */
function changesFor(page) {
  const charts = CHARTED.includes(page) && { ...markUndone(), at: null };
  const unfit = cleared(page === "anchors" ? NOT_AUDITED : []);
  return { ...LEAVING_VIEWER, ...charts, ...unfit, page: page === "browse" ? null : page };
}

/** @param {HTMLElement} root */
export function mountPages(root) {
  if (pageNames.length < 2) return;
  for (const [page, key] of Object.entries(KEYS).filter(([page]) => pageNames.includes(page))) {
    shortcut("Everywhere", [key], `Go to ${pageTitle(page)}`, () => state.go(changesFor(page)));
  }
  state.watch(["page"], () => {
    const links = pageNames.map((page) => {
      const attributes = {
        "aria-current": page === currentPage() ? "page" : null,
        "data-key": page,
      };
      return viewLink(
        () => changesFor(page),
        attributes,
        pageTitle(page),
        page === "findings" && tally,
      );
    });
    fill(root, links);
  });
}
