// The Changes page: this dataset against its source, or against another open dataset.

import { editList } from "anchorscope/changes/edits.js";
import { ALL_KINDS, changeLists, FIRST_SHOWN, PAGE_SIZE } from "anchorscope/changes/lists.js";
import { headline } from "anchorscope/charts/parts.js";
import { loadedReport } from "anchorscope/charts/report.js";
import { currentPage, dataset, edits, root, state } from "anchorscope/core/context.js";
import { hint, icon, select, stateMessage } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";

/** @import { ChangesView } from "anchorscope/api.js" */

const KEYS = ["against", "original", "edit", "diff", "diff_group", "diff_page"];
/** The server's other datasets, as the masthead lists them. */
const others = [...document.querySelectorAll("#datasets > a:not(.all, [aria-current])")].map(
  (link) => link.textContent ?? "",
);

/** @param {HTMLElement} element */
export function mountChanges(element) {
  let images = new AbortController();
  const list = editList(() => currentPage() === "changes" && !state.get("against"));
  const report = loadedReport({
    kind: "changes",
    keys: KEYS,
    isShown: () => currentPage() === "changes",
    wanted,
    draw(view, redraw) {
      images.abort();
      images = new AbortController();
      if (!view.report.kinds.length && !view.report.categories.length && !state.get("against")) {
        return nothingToCompare(Boolean(edits?.count || edits?.undone));
      }
      return [summary(view), ...changeLists(view, redraw, images.signal)].flat();
    },
  });
  const versions = h("div", { class: "row settings" });
  const body = h("div", { class: "with-edits" }, report, list);
  const page = h("div", { class: "reports", tabindex: -1 }, h("div", {}, versions, body));
  state.watch(["against"], () => fill(versions, others.length > 0 && versionControls()));
  state.watch(["against", "edit", "diff", "diff_page"], () => page.scrollTo(0, 0));
  fill(element, page);

  /** @type {HTMLElement} */
  let lastFocused = page;
  page.addEventListener("focusin", ({ target }) => {
    if (target instanceof HTMLElement) lastFocused = target;
  });
  return {
    focus: () => (page.contains(lastFocused) ? lastFocused : page).focus({ preventScroll: true }),
  };
}

function wanted() {
  const [view, kind] = [state.pick(["against", "original", "edit"]), state.get("diff")];
  const page = Math.floor(state.number("diff_page", 1, 1e9) ?? 1);
  const asked = kind
    ? { kind, group: state.get("diff_group"), start: (page - 1) * PAGE_SIZE, count: PAGE_SIZE }
    : { count: FIRST_SHOWN };
  for (const [key, value] of Object.entries(asked)) {
    if (value !== null) view.set(key, String(value));
  }
  return view;
}

/** @param {ChangesView} view */
function summary({ report }) {
  const scope = state.get("edit") ? "These are the changes of one edit." : report.context;
  return [headline(report.answer, scope), ...report.notes.map((note) => hint(note))];
}

/** @param {boolean} hasEdits */
function nothingToCompare(hasEdits) {
  if (state.get("edit")) {
    return stateMessage("This edit changes nothing", "Its targets are gone, or are in conflict.");
  }
  if (hasEdits) {
    return stateMessage("No changes", "This dataset’s edits are undone, or change nothing.");
  }
  const advice = others.length
    ? "To compare two versions, choose another dataset above."
    : "To compare two versions, run: anchorscope diff OLD NEW --show";
  return stateMessage(
    "No changes yet",
    `Fixes from Findings, and your own edits, are shown here with their before and after.\n${advice}`,
  );
}

/** Which version is the old one. This dataset is always the new one. */
function versionControls() {
  const against = state.get("against");
  const names = [...new Set([...others, ...(against ? [against] : [])])];
  const menu = select(
    "The old version",
    [["", "its files"], ...names.map((name) => /** @type {[string, string]} */ ([name, name]))],
    (name) => state.go({ ...ALL_KINDS, edit: null, against: name || null }),
  );
  Object.assign(menu, { value: against ?? "" }).dataset.key = "against";
  const swapped = state.pick(["original"]);
  swapped.set("page", "changes");
  swapped.set("against", dataset.name);
  const href = `${root}/d/${encodeURIComponent(against ?? "")}?${swapped}`;
  return [
    h("span", {}, "From"),
    menu,
    h("span", { class: "name" }, "to ", h("b", {}, dataset.name)),
    against && h("a", { class: "button quiet", href }, icon("swap"), "Swap"),
  ];
}
