// One finding: its image or its pair, what is wrong, and where.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { paintTile, paintWaiting } from "anchorscope/browse/tile-painter.js";
import { source, state } from "anchorscope/core/context.js";
import { hint, iconButton, viewLink } from "anchorscope/core/controls.js";
import { context2d, h } from "anchorscope/core/dom.js";
import { clamp } from "anchorscope/core/numbers.js";
import { cleared } from "anchorscope/core/state.js";
import { askAndFlag } from "anchorscope/saved/flags.js";
import { canWrite } from "anchorscope/saved/store.js";
import { rawRecord } from "anchorscope/viewer/record.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/url-keys.js";

/** @import { Changes } from "anchorscope/core/state.js" */
/** @import { Exhibit, Tile } from "anchorscope/api.js" */

const SIDE = 156; // CSS pixels
const LAYERS = new Set(["masks", "boxes", "labels"]);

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
export function findingFilter(code, onObjects) {
  return { ...cleared([...FILTER_KEYS, "at"]), finding: code, mode: onObjects ? "objects" : null };
}

/**
 * A finding's row in the list.
 * @param {Exhibit} exhibit
 */
export function exhibitRow({ finding, tiles }) {
  const { message, file, line, record } = finding;
  const objects = [finding.object, finding.other_object];
  const images = tiles.map((tile, k) =>
    h(
      "div",
      {},
      imageLink(tile, objects[k], findingFilter(finding.code, finding.object !== null)),
      canWrite && flagButton(tile, objects[k], finding.code),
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
 */
function flagButton(tile, object, code) {
  const name = subjectName(tile, object);
  const params = new URLSearchParams({ item: tile.item, ...(object === null ? {} : { object }) });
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
 */
function imageLink(tile, object, filter) {
  const [, , width, height] = tile.window;
  const side = Math.round(SIDE * devicePixelRatio);
  const tall = Math.round(side * clamp(height / width, 0.5, 1));
  const canvas = h("canvas", { width: side, height: tall, "aria-busy": true });
  const ctx = context2d(canvas);
  const cell = { x: 0, y: 0, w: side, h: tall };
  paintWaiting(ctx, cell);
  source
    .thumbnail(tile, side)
    .then((bitmap) => {
      const from = { x: 0, y: 0, w: bitmap.width, h: bitmap.height };
      paintTile(ctx, cell, tile, { bitmap, from }, LAYERS);
      bitmap.close();
    })
    .catch((error) => canvas.setAttribute("title", error.message))
    .finally(() => canvas.removeAttribute("aria-busy"));
  const name = subjectName(tile, object);
  const link = viewLink(
    { ...filter, ...LEAVING_VIEWER, item: tile.item, object },
    { "aria-label": `Open ${name}`, "data-key": `${tile.item} ${object}`, title: tile.title },
    canvas,
    h("span", { class: "name" }, object === null ? tile.title : name),
  );
  const remember = () => {
    ownFilter = Object.fromEntries(Object.keys(filter).map((key) => [key, state.all(key)]));
  };
  link.addEventListener("click", remember, { capture: true });
  return link;
}
