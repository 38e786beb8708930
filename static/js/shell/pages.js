// The masthead's links between pages. The filter and the recipe go along, except for the
// suspects of a review.

import { placeInGrid } from "anchorscope/browse/filters.js";
import { CHARTED, markUndone } from "anchorscope/charts/marks.js";
import {
  currentPage,
  edits,
  hasNoLabels,
  hasServer,
  pageNames,
  state,
} from "anchorscope/core/context.js";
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

const KEYS = { browse: "B", stats: "T", findings: "C", anchors: "A", predictions: "P", views: "V" };

/** @param {string} page */
export function pageTitle(page) {
  return page === "views" ? "Flags & views" : capitalised(page);
}

/**
 * The URL's changes that go to a page.
 * @param {string} page
 * @returns {Changes}
 */
export function changesFor(page) {
  const leaving = { ...LEAVING_VIEWER, ...(currentPage() === "review" && { label_issue: null }) };
  if (page === "browse") return { ...leaving, ...placeInGrid(), page: null };
  const charts = CHARTED.includes(page) && { ...markUndone(), at: null };
  const inapplicable = cleared(page === "anchors" ? NOT_AUDITED : []);
  return { ...leaving, ...charts, ...inapplicable, page };
}

/** The page whose link is marked. A review has no link: it is a step of the page that leads to it. */
function markedPage() {
  if (currentPage() !== "review") return currentPage();
  return state.get("label_issue") || state.get("decisions") ? "findings" : "browse";
}

/**
 * Whether a page has a link. One that would be empty has it only while it is shown.
 * @param {string} page
 */
function isListed(page) {
  if (page === markedPage()) return true;
  if (page === "changes") return Boolean(edits?.count || edits?.undone || state.get("against"));
  return page === "anchors" ? !hasNoLabels : page !== "review";
}

/**
 * Fill the masthead with a link for each page, and give each its key.
 * @param {HTMLElement} root
 */
export function mountPages(root) {
  if (pageNames.length < 2) return;
  for (const [page, key] of Object.entries(KEYS).filter(([page]) => pageNames.includes(page))) {
    shortcut("Everywhere", [key], `Go to ${pageTitle(page)}`, () => state.go(changesFor(page)));
  }
  const show = () => {
    const links = pageNames.filter(isListed).map((page) => {
      const attributes = {
        "aria-current": page === markedPage() ? "page" : null,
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
  };
  state.watch(["page", "against", "label_issue", "decisions"], show);
  onEditsChange(show);
}
