// The proposals that wait for someone who may edit, and the suggestions that were rejected.

import { headline } from "anchorscope/charts/parts.js";
import { source } from "anchorscope/core/context.js";
import { button, hint, viewLink } from "anchorscope/core/controls.js";
import { toast } from "anchorscope/core/dialogs.js";
import { h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { reviewingIssues } from "anchorscope/review/links.js";
import { thumbnail } from "anchorscope/review/picture.js";
import { canReview, canWrite, changeSaved, toastFailure } from "anchorscope/saved/store.js";
import { dateText } from "anchorscope/saved/threads.js";

/** @import { DecisionEntry, DecisionList } from "anchorscope/api.js" */

const SHOWN = 60;

/** @param {string} which Either `proposed` or `rejected`. */
export async function decisionList(which) {
  const params = new URLSearchParams({ which, count: String(SHOWN) });
  /** @type {DecisionList} */
  const { ids, total, decisions } = await source.call("GET", "review/decisions", { params });
  const areProposals = which === "proposed";
  const [answer, about] = areProposals
    ? [
        `${total ? counted(total, "proposal") : "No proposal"} ${total > 1 ? "wait" : "waits"}`,
        "A reviewer’s link cannot edit, so their changes wait here until they are applied.",
      ]
    : [
        total ? counted(total, "rejected suggestion") : "No suggestion is rejected",
        "These are left out of Findings and of reviews until they are brought back.",
      ];
  const all = { class: `button ${areProposals ? "primary" : ""}`, "data-key": "all" };
  const actions = [
    total > 1 &&
      (areProposals
        ? canWrite && button(`Apply all ${count(total)}`, () => send("apply", ids), all)
        : canReview &&
          ids.length > 1 &&
          button(`Bring back all ${count(ids.length)}`, () => send("withdraw", ids), all)),
    canReview && viewLink(reviewingIssues("any"), { class: "button" }, "Review label issues"),
    areProposals && !total && viewLink({ page: "changes" }, { class: "button" }, "See the changes"),
  ];
  return [
    headline(answer, about),
    h("p", { class: "row" }, actions),
    total > 0 &&
      h(
        "section",
        { class: "chart" },
        h(
          "ol",
          { class: "decided" },
          decisions.map((entry) => decisionCard(entry, areProposals)),
        ),
        total > SHOWN && hint(`These are the latest ${SHOWN}.`),
      ),
  ];
}

/**
 * @param {DecisionEntry} entry
 * @param {boolean} isProposal
 */
function decisionCard({ id, author, created, may_change: mayChange, card }, isProposal) {
  const { item, object } = card.question;
  /** @type {(text: string, path: "apply" | "withdraw") => HTMLElement} */
  const action = (text, path) => button(text, () => send(path, [id]), { "data-key": path + id });
  const takeBack = isProposal ? (canWrite ? "Decline" : "Withdraw") : "Bring back";
  const opens = `Open ${card.file_name} in the viewer`;
  return h(
    "li",
    {},
    viewLink({ item, object }, { title: opens, "aria-label": opens }, thumbnail(card)),
    h("p", {}, card.evidence),
    hint(`${author}, ${dateText(created)}`),
    h(
      "p",
      { class: "row tight" },
      isProposal && canWrite && action("Apply", "apply"),
      canReview && mayChange && action(takeBack, "withdraw"),
    ),
  );
}

/**
 * @param {"apply" | "withdraw"} path
 * @param {string[]} ids
 */
function send(path, ids) {
  /** @param {number} done */
  const say = (done) =>
    toast(
      path === "apply"
        ? `Applied ${counted(done, "proposal")}. Changes can undo that.`
        : `${counted(done, "case")} can be reviewed again.`,
    );
  return toastFailure(changeSaved("POST", `review/${path}`, {}, { ids }).then(say));
}
