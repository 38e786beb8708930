// The Findings page: what is wrong with the whole dataset, by severity and kind.

import { headline, progressBar } from "anchorscope/charts/parts.js";
import {
  currentPage,
  dataset,
  edits,
  hasNoLabels,
  hasObjects,
  source,
  state,
} from "anchorscope/core/context.js";
import { button, hint, problem, stateMessage } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { messageOf } from "anchorscope/core/http.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { Checking, DEPTHS, showTally } from "anchorscope/findings/checking.js";
import {
  firstListed,
  kindLinks,
  kindSection,
  PAGE_SIZE,
  restoreFilter,
} from "anchorscope/findings/kinds.js";
import { kindName, NOUNS } from "anchorscope/findings/names.js";
import {
  chosenIssue,
  FIRST_SHOWN,
  suspectCount,
  suspectLinks,
  suspectSection,
} from "anchorscope/findings/suspects.js";
import { onSavedChange } from "anchorscope/saved/store.js";

/** @import { FindingsView, SuspectsView } from "anchorscope/api.js" */

const list = new Intl.ListFormat("en-GB");

/**
 * Build the page in `root`, and start the checks, when it is first shown.
 * @param {HTMLElement} root
 */
export function mountFindings(root) {
  const head = h("div");
  const body = h("div", { class: "figures" });
  const progress = progressBar();
  const page = h(
    "div",
    { class: "reports", tabindex: -1 },
    h("div", { class: "figures" }, head, body),
  );
  /** @type {{view: string, findings: FindingsView, suspects: SuspectsView | null} | null} */
  let shown = null;

  const draw = oneAtATime(async () => {
    root.ariaBusy = String(currentPage() === "findings");
    if (currentPage() !== "findings") return;
    const view = state.pick(["kind"]);
    const asked = { depth: checking.depth, start: firstListed(), count: PAGE_SIZE };
    for (const [key, value] of Object.entries(asked)) view.set(key, String(value));
    try {
      const { hasRanked } = checking;
      const key = `${view} ${hasRanked} ${edits?.revision}`;
      if (shown?.view !== key) {
        const [findings, suspects] = await Promise.all([
          source.call("GET", "findings/kinds", { params: view }),
          hasRanked && !hasNoLabels ? loadSuspects() : null,
        ]);
        shown = { view: key, findings, suspects };
        showTally(findings);
        const listed = shown.findings.kinds.find(({ code }) => code === view.get("kind"));
        // Corrections may have shortened the list since this link was made.
        if (listed && asked.start >= listed.subjects) return state.adjust({ from: null });
        fill(body, ...drawKinds(shown.findings, shown.suspects));
      }
      fill(head, summary(shown.findings, shown.suspects, checking, progress.element));
    } catch (error) {
      shown = null;
      const message = messageOf(error);
      fill(body, stateMessage("The findings cannot be shown", message, button("Try again", draw)));
    }
    if (document.activeElement === document.body) focus();
    root.ariaBusy = String(checking.isRunning);
  });
  const checking = new Checking(draw, progress.show);

  state.watch(["page", "kind", "from"], () => {
    if (root.hasChildNodes()) {
      draw();
    } else if (currentPage() === "findings") {
      fill(root, page);
      checking.start();
    }
  });
  state.watch(["kind", "from"], () => page.scrollTo(0, 0));
  onSavedChange(() => {
    shown = null; // its tiles say which are flagged
    draw();
  });
  let viewingFinding = false;
  state.watch(["item"], () => {
    const viewing = state.get("item") !== null;
    if (viewingFinding && !viewing) restoreFilter();
    viewingFinding = viewing && currentPage() === "findings";
  });
  /** @type {HTMLElement} */
  let lastFocused = page;
  page.addEventListener("focusin", ({ target }) => {
    if (target instanceof HTMLElement) lastFocused = target;
  });
  const focus = () =>
    (page.contains(lastFocused) ? lastFocused : page).focus({ preventScroll: true });
  return { focus };
}

/** @returns {Promise<SuspectsView>} */
function loadSuspects() {
  const params = new URLSearchParams({
    kind: chosenIssue() ?? "any",
    start: String(firstListed()),
    count: String(state.get("kind") ? PAGE_SIZE : FIRST_SHOWN),
  });
  return source.call("GET", "findings/suspects", { params });
}

/**
 * @param {FindingsView} findings
 * @param {SuspectsView | null} suspects
 */
function drawKinds({ depth, kinds }, suspects) {
  const chosen = state.get("kind");
  const soFar = depth === DEPTHS.at(-1) ? "" : " so far";
  const listed = kinds.filter(({ code }) => !chosen || code === chosen);
  const faults = listed.filter(({ severity }) => severity !== "info");
  const links = [...kinds, ...(suspects ? suspectLinks(suspects) : [])];
  const ranked = suspects && chosenIssue() && suspectSection(suspects);
  return [
    (links.length > 1 || chosen) && kindLinks(links),
    faults.map(kindSection),
    suspects?.judged ? ranked : null,
    listed.slice(faults.length).map(kindSection),
    suspects?.judged ? null : ranked,
    !chosenIssue() &&
      !listed.length &&
      hint(`No finding is of the kind “${kindName(chosen ?? "")}”${soFar}.`),
  ];
}

/**
 * @param {FindingsView} findings
 * @param {SuspectsView | null} suspects
 * @param {Checking} checking
 * @param {HTMLElement} progress
 */
function summary({ counts, kinds }, suspects, checking, progress) {
  const found = Object.keys(NOUNS).filter((severity) => counts[severity]);
  const parts = found.map((severity) => counted(counts[severity], NOUNS[severity]));
  const suspected = suspects ? suspectCount(suspects) : 0;
  if (suspected) parts.push(`${counted(suspected, "label")} to review`);
  if (!counts.error) {
    const isClean = !parts.length && (hasNoLabels || suspects?.judged);
    parts.unshift(isClean ? "Nothing wrong was found" : "No errors");
  }
  const answer = list.format(parts) + (checking.isDone && !checking.isRunning ? "" : " so far");

  const unseen = kinds.some(({ code }) => code === "images-not-found");
  const objects = hasObjects ? counted(dataset.objects, "object") : "the labels";
  const images = unseen ? "the images that were found" : counted(dataset.items, "image");
  const status = checkStatus(checking, progress, hasNoLabels ? images : `${objects} and ${images}`);
  return headline(answer, h("span", { class: "row checking" }, status));
}

/**
 * How far the checks are, with the button that goes on or stops them.
 * @param {Checking} checking
 * @param {HTMLElement} progress
 * @param {string} checked What they cover once they are done.
 */
function checkStatus(checking, progress, checked) {
  const control = { class: "button small", "data-key": "checking" };
  /** @type {(text: string, ranks?: boolean) => HTMLElement} */
  const starter = (text, ranks) => button(text, () => checking.start(ranks), control);
  if (checking.isRunning) return [progress, button("Stop", () => checking.stop(), control)];
  if (checking.failure) return [problem("error", checking.failure), starter("Try again")];
  if (!checking.isDone) return [h("span", {}, "The checks are not finished."), starter("Continue")];
  return [
    h("span", {}, `Checked ${checked}.`),
    !checking.hasRanked && !hasNoLabels && starter("Look for wrong labels", true),
    !dataset.packed_shape && starter("Check images again"),
  ];
}
