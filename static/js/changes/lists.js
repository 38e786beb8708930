// The changes by kind: a few of each, or a page of one. Every count is a link to its crops.

import { changeCard } from "anchorscope/changes/crops.js";
import { abridged } from "anchorscope/charts/parts.js";
import { state } from "anchorscope/core/context.js";
import { hint, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { capitalised, count, counted } from "anchorscope/core/format.js";

/** @import { CategoryChange, ChangeList, ChangesView, KindCount } from "anchorscope/api.js" */

export const PAGE_SIZE = 24;
export const FIRST_SHOWN = 6;
/** The URL's changes that list every kind again. */
export const ALL_KINDS = { diff: null, diff_group: null, diff_page: null };

/**
 * @param {ChangesView} view
 * @param {() => void} redraw
 * @param {AbortSignal} signal
 */
export function changeLists({ report, lists }, redraw, signal) {
  const chosen = state.get("diff");
  const sections = report.kinds.flatMap((kind) => {
    const list = lists.find((each) => each.kind === kind.kind);
    return list ? kindSection(kind, list, redraw, signal) : [];
  });
  const links = report.kinds.map((kind) =>
    chip({ diff: kind.kind }, kind.kind === chosen, titleOf(kind), kind.count),
  );
  return [
    (links.length > 1 || chosen) &&
      h(
        "nav",
        { class: "kinds", "aria-label": "Kinds of change" },
        chip({}, !chosen, "All changes"),
        links,
      ),
    !chosen && report.categories.length > 0 && categorySection(report.categories, redraw),
    ...sections,
    chosen && !sections.length && hint("There is no change of this kind."),
  ];
}

/** @param {KindCount} kind */
function titleOf({ noun, verb }) {
  return capitalised(`${noun}s ${verb.replace("changed", "that changed")}`);
}

/**
 * @param {Record<string, string>} changes
 * @param {boolean} isCurrent
 * @param {string} name
 * @param {number} [all]
 */
function chip(changes, isCurrent, name, all) {
  return viewLink(
    { ...ALL_KINDS, ...changes },
    { "aria-current": isCurrent ? "true" : null, "data-key": `${changes.diff} ${name}` },
    h("span", { class: "name" }, name),
    all !== undefined && h("span", { class: "pill" }, count(all)),
  );
}

/**
 * @param {KindCount} kind
 * @param {ChangeList} list
 * @param {() => void} redraw
 * @param {AbortSignal} signal
 */
function kindSection(kind, list, redraw, signal) {
  const [title, diff, chosen] = [titleOf(kind), kind.kind, state.get("diff_group")];
  const [groups, more] = abridged(`changes ${diff}`, kind.groups, redraw, 8);
  const chips = groups.map(({ name, count: all }) =>
    chip(name === chosen ? { diff } : { diff, diff_group: name }, name === chosen, name, all),
  );
  const isPartial = list.changes.length < list.total;
  const showAll = viewLink({ ...ALL_KINDS, diff }, {}, `Show all ${count(list.total)}`);
  return h(
    "section",
    { class: "chart", "aria-label": title },
    h(
      "div",
      { class: "heading" },
      h("h2", { class: "row" }, title, h("span", { class: "pill" }, count(list.total))),
      isPartial && (state.get("diff") ? pager(list, "above") : showAll),
    ),
    h("nav", { class: "kinds groups", "aria-label": `Groups of ${title}` }, chips, more),
    h(
      "ol",
      { class: "crops" },
      list.changes.map((change) => changeCard(diff, change, signal)),
    ),
    !list.total && hint(`No change is in the group “${chosen}”.`),
    isPartial && state.get("diff") && pager(list, "below"),
  );
}

/**
 * @param {ChangeList} list
 * @param {string} place Tells a list's two pagers apart.
 */
function pager({ start, total }, place) {
  const [page, last] = [Math.floor(start / PAGE_SIZE) + 1, Math.ceil(total / PAGE_SIZE)];
  /** @param {number} to */
  const turned = (to) => ({ diff_page: to > 1 ? Math.min(to, last) : null });
  /** @type {(text: string, to: number) => HTMLElement} */
  const turn = (text, to) =>
    to < 1 || to > last
      ? h("button", { class: "button", disabled: true }, text)
      : viewLink(turned(to), { class: "button", "data-key": `${text} ${place}` }, text);
  const field = h("input", {
    type: "number",
    min: 1,
    max: last,
    value: page,
    "data-key": `page ${place}`,
    onchange: () => state.go(turned(Math.floor(field.valueAsNumber))),
  });
  return h(
    "p",
    { class: "row pager" },
    turn("Previous", page - 1),
    h("label", { class: "row" }, "Page", field, `of ${count(last)}`),
    turn("Next", page + 1),
  );
}

/**
 * @param {CategoryChange[]} categories
 * @param {() => void} redraw
 */
function categorySection(categories, redraw) {
  const [shown, more] = abridged("changed categories", categories, redraw);
  return h(
    "section",
    { class: "chart", "aria-label": "Categories" },
    h(
      "div",
      { class: "heading" },
      h("h2", {}, `${counted(categories.length, "category")} changed`),
    ),
    h("ul", { class: "category-changes" }, shown.map(categoryLine)),
    more,
  );
}

/** @param {CategoryChange} category */
function categoryLine({ change, old, new: now }) {
  const [was, is] = [old, now].map((name) => name !== null && h("b", {}, name));
  if (!(was && is)) return h("li", {}, was, is, ` was ${change}.`);
  const crops = { ...ALL_KINDS, diff: "relabelled", diff_group: `${old} → ${now}` };
  const verb = change === "merged" ? " was merged into " : " was renamed to ";
  return h("li", {}, was, verb, is, ". ", viewLink(crops, {}, "Show its crops"));
}
