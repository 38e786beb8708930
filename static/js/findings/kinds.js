// The findings by kind: a few of each, or a page of one. A row has the images and the message.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { tileCanvas } from "anchorscope/browse/tile-canvas.js";
import { state } from "anchorscope/core/context.js";
import { hint, iconButton, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { cleared } from "anchorscope/core/state.js";
import { fixButton } from "anchorscope/edits/preview.js";
import { kindTitle, NOUNS } from "anchorscope/findings/names.js";
import { askAndFlag } from "anchorscope/saved/flags.js";
import { canReview } from "anchorscope/saved/store.js";
import { rawRecord } from "anchorscope/viewer/record.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/url-keys.js";

/** @import { Exhibit, Kind, Tile } from "anchorscope/api.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

/** @typedef {Pick<Kind, "code" | "severity" | "count">} KindLink */

export const PAGE_SIZE = 24;

/** The index of the first finding on this page of a kind. */
export function firstListed() {
  return Math.floor(state.number("from", 0, 1e9) ?? 0);
}

/**
 * A link to each kind, with its count.
 * @param {KindLink[]} kinds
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
        kind.subjects > kind.count &&
          images > 0 &&
          h(
            "span",
            { class: "hint" },
            counted(kind.subjects, kind.on_objects ? "object" : "image"),
          ),
      ),
      h(
        "div",
        { class: "row" },
        images > 0 &&
          viewLink(browsing, { class: "action", "data-key": `browse ${code}` }, "Show in the grid"),
        fixButton(kind.fix, "button primary"),
      ),
    ),
    h(
      "ol",
      {},
      exhibits.map((exhibit) => exhibitRow(exhibit, kind.subjects > 1 || !kind.fix)),
    ),
    exhibits.length < kind.subjects &&
      (state.get("kind") ? pager(kind.subjects, exhibits.length) : showAll(kind)),
  );
}

/** @param {Kind} kind */
function showAll({ code, subjects: all, exhibits }) {
  const attributes = { "data-instead": `And ${count(all - exhibits.length)} more` };
  const link = viewLink({ kind: code, from: null }, attributes, `Show all ${count(all)}`);
  return h("p", {}, link);
}

/**
 * @param {number} all
 * @param {number} listed On this page.
 */
export function pager(all, listed) {
  const first = Math.min(firstListed(), all);
  /** @type {(text: string, from: number) => HTMLElement} */
  const turn = (text, from) =>
    viewLink({ from: from > 0 ? from : null }, { class: "button", "data-key": text }, text);
  return h(
    "p",
    { class: "row" },
    first > 0 && turn("Previous", first - PAGE_SIZE),
    first + PAGE_SIZE < all && turn("Next", first + PAGE_SIZE),
    listed > 0 &&
      h("span", { class: "hint" }, `${count(first + 1)}–${count(first + listed)} of ${count(all)}`),
  );
}

/** @type {Changes} The filter from before a finding was opened in the viewer. */
let ownFilter = { finding: null, mode: null };

/** Take back the filter that the viewer borrowed to step through the findings of one kind. */
export function restoreFilter() {
  state.adjust(ownFilter);
}

/**
 * The URL's changes that filter by one kind of finding, and by nothing else.
 * @param {string} code
 * @param {boolean} onObjects
 */
function findingFilter(code, onObjects) {
  return { ...cleared([...FILTER_KEYS, "at"]), finding: code, mode: onObjects ? "objects" : null };
}

/**
 * A finding's row in the list.
 * @param {Exhibit} exhibit
 * @param {boolean} offersFix Not if the kind's own button does the same.
 */
function exhibitRow({ finding, tiles, objects, fix }, offersFix) {
  const { message, file, line, record } = finding;
  const images = tiles.map((tile, k) =>
    h(
      "div",
      {},
      imageLink(tile, objects[k], findingFilter(finding.code, finding.object !== null)),
      canReview && flagButton(tile, objects[k], finding.code),
    ),
  );
  return h(
    "li",
    { class: "exhibit" },
    images.length > 0 && h("div", { class: "images" }, images),
    h(
      "div",
      { class: "said" },
      h("p", {}, message),
      hint(file, line !== null && `, line ${line}`),
      record !== null && rawRecord("Raw record", record),
      offersFix && fixButton(fix, "button small"),
    ),
  );
}

/**
 * @param {Tile} tile
 * @param {string | null} object
 */
function subjectName({ title }, object) {
  return `${object === null ? "image" : "object"} ${title}`;
}

/**
 * @param {Tile} tile
 * @param {string | null} object
 * @param {string} code
 * @param {number[]} [box] What to flag if there is no object.
 */
export function flagButton(tile, object, code, box) {
  const isBox = box && object === null;
  const name = `${isBox ? "the box in " : ""}${subjectName(tile, object)}`;
  const params = new URLSearchParams({ item: tile.item, ...(object === null ? {} : { object }) });
  if (isBox) params.set("box", String(box));
  return iconButton(
    "flag",
    `Flag ${name}${tile.flagged ? " again" : ""}`,
    () => askAndFlag(name, "flags", params),
    {
      "data-flagged": tile.flagged,
      "data-instead": tile.flagged ? "Flagged" : null,
      "data-key": `flag ${code} ${name}`,
    },
  );
}

/**
 * A thumbnail with its overlays, which opens the viewer.
 * @param {Tile} tile
 * @param {string | null} object
 * @param {Changes} filter With it, the arrows step through the findings of this kind.
 * @param {boolean} square Whatever the tile's own shape, for a grid of them.
 */
export function imageLink(tile, object, filter, square = false) {
  const name = subjectName(tile, object);
  const link = viewLink(
    {
      ...filter,
      ...LEAVING_VIEWER,
      item: tile.item,
      object,
      prediction: object ? null : tile.prediction,
    },
    { "aria-label": `Open ${name}`, "data-key": `${tile.item} ${object}`, title: tile.title },
    tileCanvas(tile, square),
    h("span", { class: "name" }, object === null && !square ? tile.title : name),
  );
  const remember = () => {
    ownFilter = Object.fromEntries(Object.keys(filter).map((key) => [key, state.all(key)]));
  };
  link.addEventListener("click", remember, { capture: true });
  return link;
}
