// The bar of edits for the grid's selected tiles, or for all in its filter.

import { cropsObjects } from "anchorscope/browse/filters.js";
import { dataset, gridMode, hasObjects, source, state } from "anchorscope/core/context.js";
import { button, iconButton } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { keysFor, keyTitle, shortcut } from "anchorscope/core/keys.js";
import { pickCategory, pickSplit } from "anchorscope/edits/category-picker.js";
import { previewEdit } from "anchorscope/edits/preview.js";
import { SelectedTiles } from "anchorscope/edits/selected-tiles.js";
import { postEdit } from "anchorscope/edits/store.js";
import { askAndFlag } from "anchorscope/saved/flags.js";

/** @import { Tile } from "anchorscope/api.js" */
/** @import { Cursor } from "anchorscope/browse/cursor.js" */
/** @import { Grid } from "anchorscope/browse/grid.js" */
/** @import { EditRequest } from "anchorscope/edits/store.js" */

const MOST_UNCHECKED = 24; // tiles that are edited without a dry run

/** What each tile is. */
const noun = () => (gridMode() === "images" ? "image" : cropsObjects() ? "object" : "prediction");

/**
 * A tile as an edit will leave it, as far as the page can tell: a new category has no colour yet.
 * @param {Tile} tile
 * @param {EditRequest} request
 */
function afterEdit(tile, { action, category: name }) {
  if (action === "remove") return null;
  const category = dataset.categories.findIndex((each) => each.name === name);
  if (category < 0) return tile;
  const shapes = tile.shapes.map((own) => (own.id === tile.object ? { ...own, category } : own));
  return { ...tile, category, shapes };
}

/** @param {{grid: Grid, cursor: Cursor, selectButtonPlace: HTMLElement}} browse */
export function mountActionBar({ grid, cursor, selectButtonPlace }) {
  const selected = new SelectedTiles(grid, cursor);
  const what = () => counted(selected.size, noun());

  /** @param {"image" | "object" | "prediction"} kind */
  function idsOf(kind) {
    const tiles = [...selected.tiles.values()];
    if (kind === "image") return { items: [...new Set(tiles.map(({ item }) => item))] };
    if (kind === "object") return { objects: tiles.flatMap(({ object }) => object ?? []) };
    return { predictions: tiles.flatMap(({ prediction }) => (prediction ? +prediction : [])) };
  }

  /** The objects of the selected images that the filter leaves prominent, as under "All". */
  async function objectsInImages() {
    const tiles = [...selected.tiles.values()];
    const all = tiles.flatMap((tile) => [...tile.shapes, ...tile.specks]);
    if (all.every((each) => each.passes_filter)) return idsOf("image");
    // Specks have no IDs, but their image's own answer has.
    const images = tiles.map((tile) =>
      tile.specks.some((each) => each.passes_filter) ? source.item(tile.item, state.query) : tile,
    );
    const shapes = (await Promise.all(images)).flatMap((image) => image.shapes);
    const objects = shapes.filter((shape) => shape.passes_filter).map(({ id }) => id);
    return objects.length ? { objects } : idsOf("image");
  }

  /** @param {EditRequest} request */
  async function edit(request) {
    const { action } = request;
    const onAgreed = () => selected.clear();
    if (selected.isAll) {
      const all = { ...request, filter: true, mode: gridMode() };
      return previewEdit(all, { query: state.query, onAgreed });
    }
    const isIndirect = hasObjects && noun() === "image" && ["relabel", "clip"].includes(action);
    const ids = isIndirect ? await objectsInImages() : idsOf(action === "move" ? "image" : noun());
    const isDrastic = isIndirect || (action === "remove" && noun() === "image");
    if (isDrastic || selected.size > MOST_UNCHECKED) {
      return previewEdit({ ...request, ...ids }, { onAgreed });
    }
    for (const each of buttons) each.disabled = true; // a held key must not post it again
    grid.showEdit((tile) => afterEdit(tile, request));
    const answer = await postEdit({ ...request, ...ids });
    if (answer?.id) return stop();
    grid.showSelected();
    selected.onchange();
  }

  async function relabel() {
    const within = hasObjects && noun() === "image" ? "the objects in " : "";
    const category = await pickCategory(`Relabel ${within}${what()}`);
    if (category !== null) edit({ action: "relabel", category });
  }
  async function move() {
    const to = await pickSplit(`Move ${noun() === "image" ? "" : "the images of "}${what()}`);
    if (to !== null) edit({ action: "move", to });
  }
  function flag() {
    const params = new URLSearchParams([...state.query, ["mode", gridMode()]]);
    askAndFlag(what(), "flags/selection", params, { targets: selected.isAll ? {} : idsOf(noun()) });
  }
  const remove = () => edit({ action: "remove" });
  const accept = () => edit({ action: "accept" });
  const isLabel = () => noun() !== "prediction";
  const canAccept = () =>
    Boolean(dataset.classifier) ||
    !isLabel() ||
    (selected.isAll && noun() === "image" && Boolean(dataset.predictions));

  /** @type {{text: string, act: () => void, applies: () => boolean, key?: string}[]} */
  const actions = [
    { text: "Accept predictions", act: accept, applies: canAccept, key: "Y" },
    { text: "Relabel", act: relabel, applies: isLabel, key: "L" },
    { text: "Clip", act: () => edit({ action: "clip" }), applies: () => hasObjects && isLabel() },
    { text: "Move to split", act: move, applies: isLabel, key: "M" },
    { text: "Remove", act: remove, applies: isLabel, key: "Delete" },
    { text: "Flag", act: flag, applies: () => isLabel() || selected.isAll },
  ];
  const buttons = actions.map(({ text, act, applies, key }) => {
    const element = button(text, act, { class: "button quiet", title: keyTitle(key) });
    if (key)
      shortcut(
        "Browse",
        keysFor(key),
        `${text} (the selected tiles)`,
        () => applies() && element.click(),
      );
    return element;
  });

  const tally = h("b", { role: "status" });
  const all = button("", () => selected.selectAll(), { class: "button quiet link" });
  const stop = () => {
    selected.clear();
    grid.element.focus({ preventScroll: true });
  };
  const bar = h(
    "div",
    { class: "action-bar", role: "group", "aria-label": "Edit the selection" },
    h("div", { class: "row" }, iconButton("close", "Select nothing", stop), tally, all),
    h("div", { class: "row actions" }, buttons),
  );
  const start = iconButton("select", "Select tiles to edit", () =>
    selected.clear(!selected.isActive),
  );
  selected.onchange = () => {
    const { isActive, isAll, isBusy, size, total } = selected;
    Object.assign(bar, { hidden: !isActive, ariaBusy: String(isBusy) });
    start.ariaPressed = String(isActive);
    fill(tally, size ? `${isAll && size > 1 ? "All " : ""}${what()}` : `Select ${noun()}s`);
    fill(all, `All ${count(total)}`);
    all.hidden = isAll || !total;
    for (const [k, element] of buttons.entries()) {
      Object.assign(element, { hidden: !actions[k].applies(), disabled: !size || isBusy });
    }
  };
  selected.onchange();
  grid.onlist = selected.onchange;
  selectButtonPlace.replaceWith(start);
  grid.element.parentElement?.append(bar);
}
