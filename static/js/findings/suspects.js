// The labels that are probably wrong, likeliest first. Each crop has its evidence under it.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { nextStep } from "anchorscope/charts/parts.js";
import { hasObjects, shownRun, state } from "anchorscope/core/context.js";
import { hint, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { cleared } from "anchorscope/core/state.js";
import { flagButton, imageLink, pager } from "anchorscope/findings/kinds.js";
import { kindTitle } from "anchorscope/findings/names.js";
import { decisionLinks, reviewingIssues } from "anchorscope/review/links.js";
import { canReview } from "anchorscope/saved/store.js";
import { changesFor } from "anchorscope/shell/pages.js";

/** @import { SuspectsView, SuspectView } from "anchorscope/api.js" */
/** @import { KindLink } from "anchorscope/findings/kinds.js" */

/** The page's `kind` that lists all suspects. Each kind of them is a `kind` too. */
const ALL = "label-issues";
const KINDS = ["wrong-class", "missing-label", "bad-box", "spurious-label"];
export const FIRST_SHOWN = 12;

/** The value of `label_issue` that the page shows, or null on the page of a finding's kind. */
export function chosenIssue() {
  const kind = state.get("kind");
  if (kind === null || kind === ALL) return "any";
  return KINDS.includes(kind) ? kind : null;
}

/** The step from a model's errors to the labels that may be at fault. */
export function toSuspects() {
  const changes = () => ({ ...changesFor("findings"), kind: ALL, from: null });
  return nextStep(changes, "wrong labels", "Some errors may be ");
}

/** @param {SuspectsView} view */
export function suspectCount({ counts }) {
  return Object.values(counts).reduce((sum, own) => sum + own, 0);
}

/**
 * @param {SuspectsView} view
 * @returns {KindLink[]}
 */
export function suspectLinks(view) {
  const all = suspectCount(view);
  return all ? [{ code: ALL, severity: "info", count: all }] : [];
}

/**
 * The URL's changes that show one kind of suspect in the grid, and nothing else.
 * @param {string} issue
 */
function issueFilter(issue) {
  const filter = {
    ...cleared([...FILTER_KEYS, "at"]),
    mode: hasObjects ? "objects" : null,
    score: null,
  };
  const captioned = { ...filter, sort: "-label_score", caption: "label_suggestion" };
  if (issue === "missing-label") {
    return { ...filter, outcome: "false-positive", label_score: "0.5..", sort: "-label_score" };
  }
  // A missing label has no object, so `label_issue=any` would show all the others of its image.
  return { ...captioned, ...(issue === "any" ? { label_score: "0.5.." } : { label_issue: issue }) };
}

/** @param {SuspectsView} view */
export function suspectSection(view) {
  const issue = chosenIssue() ?? "any";
  const all = issue === "any" ? suspectCount(view) : view.counts[issue];
  const title = issue === "any" ? "Label issues" : kindTitle(issue);
  const browsing = { ...issueFilter(issue), page: null, kind: null, from: null };
  const kinds = KINDS.filter((kind) => view.counts[kind]);
  if (issue === "any" && view.counts["missing-label"]) {
    Object.assign(browsing, { mode: null, label_score: null, label_issue: "any", caption: null });
  }
  return h(
    "section",
    { class: "chart", "aria-label": title },
    h(
      "div",
      { class: "heading" },
      h(
        "h2",
        { class: "row" },
        title,
        view.judged > 0 && h("span", { class: "pill info" }, counted(all, "suspect")),
      ),
      h(
        "span",
        { class: "row ways" },
        decisionLinks(view.proposed, view.rejected),
        !view.judged &&
          !shownRun &&
          viewLink(
            () => changesFor("predictions"),
            { class: "button primary" },
            "Add a model’s predictions",
          ),
        all > 0 &&
          viewLink(
            browsing,
            { class: "action", "data-key": "browse suspects" },
            "Show in the grid",
          ),
        all > 0 &&
          canReview &&
          viewLink(
            reviewingIssues(issue),
            { class: "button primary", "data-key": "review" },
            "Review one by one",
          ),
      ),
    ),
    hint(view.method, all > 0 && " The likeliest mistakes come first; many labels may be right."),
    kinds.length > 1 &&
      h(
        "nav",
        { class: "kinds", "aria-label": "Kinds of label issue" },
        kinds.map((kind) =>
          viewLink(
            { kind: kind === issue ? ALL : kind, from: null },
            { "aria-current": kind === issue ? "true" : null, "data-key": `issue ${kind}` },
            kindTitle(kind),
            h("span", { class: "pill info" }, count(view.counts[kind])),
          ),
        ),
      ),
    all > 0 && h("ol", { class: "suspects" }, view.suspects.map(suspectCard)),
    view.suspects.some(({ tile }) => tile.predicted) &&
      hint("A solid line is the label's box, and a dotted red one is the model's."),
    view.suspects.length < all &&
      (state.get("kind")
        ? pager(all, view.suspects.length)
        : h("p", {}, viewLink({ kind: ALL, from: null }, {}, `Show all ${count(all)}`))),
  );
}

/** @param {SuspectView} suspect */
function suspectCard({ kind, evidence, object, tile }) {
  return h(
    "li",
    { class: "exhibit" },
    h(
      "div",
      { class: "images" },
      h(
        "div",
        {},
        imageLink(tile, object, issueFilter(kind), true),
        canReview &&
          flagButton(
            tile,
            object,
            `${kind} ${tile.prediction}`,
            tile.predicted?.predictions[0]?.box,
          ),
      ),
    ),
    h("p", {}, hasObjects && h("strong", {}, `${kindTitle(kind)}. `), evidence),
  );
}
