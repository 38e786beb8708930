// The findings by kind: a few of each, or a page of one.

import { state } from "anchorscope/core/context.js";
import { viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { exhibitRow, findingFilter } from "anchorscope/findings/exhibit.js";
import { kindTitle, NOUNS } from "anchorscope/findings/names.js";

/** @import { Kind } from "anchorscope/api.js" */

export const PAGE_SIZE = 24;

/** The place of the first finding on this page of a kind. */
export function firstListed() {
  return Math.floor(state.number("from", 0, 1e9) ?? 0);
}

/**
 * A link to each kind, with its count.
 * @param {Kind[]} kinds
 */
export function kindLinks(kinds) {
  /** @type {(kind: string | null, ...content: (Node | string)[]) => HTMLElement} */
  const link = (kind, ...content) => {
    const current = kind === state.get("kind") ? "true" : null;
    const attributes = {
      "aria-current": current,
      "data-term": kind ? null : "finding",
      "data-key": `kind ${kind}`,
    };
    return viewLink({ kind, from: null }, attributes, ...content);
  };
  return h(
    "nav",
    { class: "kinds", "aria-label": "Kinds of finding" },
    link(null, "All findings"),
    kinds.map(({ code, severity, count: all }) =>
      link(code, kindTitle(code), h("span", { class: `pill ${severity}` }, count(all))),
    ),
  );
}

/**
 * A kind's heading and its findings.
 * @param {Kind} kind
 */
export function kindSection(kind) {
  const { code, severity, images, exhibits } = kind;
  const browsing = { ...findingFilter(code, kind.on_objects), page: null, kind: null, from: null };
  const title = kindTitle(code);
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
        h("span", { class: `pill ${severity}` }, counted(kind.count, NOUNS[severity])),
      ),
      images > 0 &&
        viewLink(browsing, { class: "action", "data-key": `browse ${code}` }, "Show in the grid"),
    ),
    h("ol", {}, exhibits.map(exhibitRow)),
    exhibits.length < kind.count && (state.get("kind") ? pager(kind) : showAll(kind)),
  );
}

/** @param {Kind} kind */
function showAll({ code, count: all, exhibits }) {
  const attributes = { "data-instead": `And ${count(all - exhibits.length)} more` };
  const link = viewLink({ kind: code, from: null }, attributes, `Show all ${count(all)}`);
  return h("p", {}, link);
}

/** @param {Kind} kind */
function pager({ count: all, exhibits }) {
  const first = Math.min(firstListed(), all);
  /** @type {(text: string, from: number) => HTMLElement} */
  const turn = (text, from) =>
    viewLink({ from: from > 0 ? from : null }, { class: "button", "data-key": text }, text);
  return h(
    "p",
    { class: "row" },
    first > 0 && turn("Previous", first - PAGE_SIZE),
    first + PAGE_SIZE < all && turn("Next", first + PAGE_SIZE),
    exhibits.length > 0 &&
      h(
        "span",
        { class: "hint" },
        `${count(first + 1)}–${count(first + exhibits.length)} of ${count(all)}`,
      ),
  );
}
