// The Changes page: this dataset against its source, or against another open dataset.

import { ALL_KINDS, changeLists, FIRST_SHOWN, PAGE_SIZE } from "anchorscope/changes/lists.js";
import { headline } from "anchorscope/charts/parts.js";
import { loadedReport } from "anchorscope/charts/report.js";
import { currentPage, dataset, root, state } from "anchorscope/core/context.js";
import { icon, problem, select, stateMessage } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";

/** @import { ChangesView } from "anchorscope/api.js" */

const KEYS = ["against", "diff", "diff_group", "diff_page"];
/** The server's other datasets, as the masthead lists them. */
const others = [...document.querySelectorAll("#datasets > a:not(.all, [aria-current])")].map(
  (link) => link.textContent ?? "",
);

/** @param {HTMLElement} element */
export function mountChanges(element) {
  let images = new AbortController();
  const report = loadedReport({
    kind: "changes",
    keys: KEYS,
    isShown: () => currentPage() === "changes",
    wanted,
    draw(view, redraw) {
      images.abort();
      images = new AbortController();
      if (!view.report.kinds.length && !view.report.categories.length && !state.get("against")) {
        return nothingToCompare();
      }
      return [summary(view), ...changeLists(view, redraw, images.signal)].flat();
    },
  });
  const versions = h("div", { class: "row settings" });
  const page = h("div", { class: "reports", tabindex: -1 }, h("div", {}, versions, report));
  state.watch(["against"], () => fill(versions, others.length > 0 && versionControls()));
  state.watch(KEYS, () => page.scrollTo(0, 0));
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
  const [view, kind] = [state.pick(["against"]), state.get("diff")];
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
  return [
    headline(report.answer, report.context),
    ...report.notes.map((note) => problem("info", note)),
  ];
}

function nothingToCompare() {
  const advice = others.length
    ? "Choose another dataset above to compare it with."
    : "To compare two versions, run: anchorscope diff OLD NEW --show";
  return stateMessage("This dataset is as its files have it", advice);
}

/** Which version is the old one. This dataset is always the new one. */
function versionControls() {
  const against = state.get("against");
  const names = [...new Set([...others, ...(against ? [against] : [])])];
  const menu = select(
    "The old version",
    [["", "its files"], ...names.map((name) => /** @type {[string, string]} */ ([name, name]))],
    (name) => state.go({ ...ALL_KINDS, against: name || null }),
  );
  Object.assign(menu, { value: against ?? "" }).dataset.key = "against";
  const swapped = new URLSearchParams({ page: "changes", against: dataset.name });
  const href = `${root}/d/${encodeURIComponent(against ?? "")}?${swapped}`;
  return [
    h("span", {}, "From"),
    menu,
    h("span", { class: "name" }, "to ", h("b", {}, dataset.name)),
    against && h("a", { class: "button quiet", href }, icon("swap"), "Swap"),
  ];
}
