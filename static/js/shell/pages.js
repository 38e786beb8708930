// The masthead's links between pages. The filter and the recipe go along.

import { CHARTED, markUndone } from "anchorscope/charts/marks.js";
import { currentPage, edits, hasServer, pageNames, state } from "anchorscope/core/context.js";
import { viewLink } from "anchorscope/core/controls.js";
import { fill } from "anchorscope/core/dom.js";
import { capitalised } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { cleared } from "anchorscope/core/state.js";
import { tally } from "anchorscope/findings/checking.js";
import { onEditsChange } from "anchorscope/saved/store.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/url-keys.js";

/** @import { Changes } from "anchorscope/core/state.js" */

/** The filters that the Anchors page drops. An exported file has one audit, of all that it holds. */
const NOT_AUDITED = hasServer ? state.auditKeys : state.queryKeys;

const KEYS = { browse: "B", anchors: "A", stats: "T", findings: "C", predictions: "P", views: "V" };

/**
 * The URL's changes that go to a page.
 * @param {string} page
 * @returns {Changes}
 */
export function changesFor(page) {
  const charts = CHARTED.includes(page) && { ...markUndone(), at: null };
  const inapplicable = cleared(page === "anchors" ? NOT_AUDITED : []);
  return { ...LEAVING_VIEWER, ...charts, ...inapplicable, page: page === "browse" ? null : page };
}

/**
 * Changes has a link only while there is something to compare, and Review while it is shown.
 * @param {string} page
 */
function isListed(page) {
  if (page === "review") return page === currentPage();
  const hasVersions = edits?.count || edits?.undone || state.get("against");
  return page !== "changes" || page === currentPage() || Boolean(hasVersions);
}

/**
 * Fill the masthead with a link for each page, and give each its key.
 * @param {HTMLElement} root
 */
export function mountPages(root) {
  if (pageNames.length < 2) return;
  for (const [page, key] of Object.entries(KEYS).filter(([page]) => pageNames.includes(page))) {
    shortcut("Everywhere", [key], `Go to ${capitalised(page)}`, () => state.go(changesFor(page)));
  }
  const show = () => {
    const links = pageNames.filter(isListed).map((page) => {
      const attributes = {
        "aria-current": page === currentPage() ? "page" : null,
        "data-key": page,
      };
      return viewLink(
        () => changesFor(page),
        attributes,
        capitalised(page),
        page === "findings" && tally,
      );
    });
    fill(root, links);
  };
  state.watch(["page", "against"], show);
  onEditsChange(show);
}
