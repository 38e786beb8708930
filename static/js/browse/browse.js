// The Browse screen: a sidebar of filters beside the grid.

import { Cursor } from "anchorscope/browse/cursor.js";
import { clearFilters, tileCount, watchPlaceInGrid } from "anchorscope/browse/filters.js";
import { Grid } from "anchorscope/browse/grid.js";
import { Sidebar } from "anchorscope/browse/sidebar.js";
import { embeddingNote, mapHolder, watchExample } from "anchorscope/browse/similar.js";
import { toolbar } from "anchorscope/browse/toolbar.js";
import { currentPage, gridMode, setup, source, state } from "anchorscope/core/context.js";
import { button, stateMessage } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { Latest } from "anchorscope/core/timing.js";
import { canEdit } from "anchorscope/edits/store.js";
import { inEditorWords } from "anchorscope/recipe/state.js";
import { onSavedChange } from "anchorscope/saved/store.js";

/**
 * Build the screen in `root`, and reload the grid whenever the query changes.
 * @param {HTMLElement} root
 */
export function mountBrowse(root) {
  watchExample();
  watchPlaceInGrid();
  const map = mapHolder(root);
  const message = h("div", { class: "cover" });
  const grid = new Grid(fail);
  const cursor = new Cursor(grid);
  const sidebar = new Sidebar();
  const bar = toolbar(() => root.classList.toggle("filtering"));
  bar.element.append(embeddingNote());
  // This button comes after the first tiles, and would move them if the toolbar then had to wrap.
  const selectButtonPlace = h("span", { class: "button quiet square", inert: true });
  if (canEdit) bar.tools.append(selectButtonPlace);
  fill(
    root,
    sidebar.element,
    bar.element,
    h("div", { class: "results" }, grid.element, map.element, message),
    h("div", { class: "scrim", onclick: () => root.classList.remove("filtering") }),
  );

  root.addEventListener(
    "keydown",
    ({ key }) => key === "Escape" && root.classList.remove("filtering"),
  );

  const latest = new Latest();
  state.watchQuery(["mode", "page", "caption"], () => load());
  onSavedChange(() => {
    grid.forgetTiles();
    load(true);
  });

  function load(isRefresh = false) {
    const query = state.query;
    const mode = gridMode();
    root.ariaBusy = String(currentPage() === "browse");
    if (currentPage() !== "browse") return latest.cancel();
    // An audit can take seconds, and the grid must not pass for its result meanwhile.
    const work = state.asks(setup.training_keys) ? "Simulating training…" : "Auditing…";
    fill(message, state.asksAudit && h("p", { class: "state delayed", role: "status" }, work));
    latest.run(
      (signal) => source.selection(query, signal),
      (selection) => {
        bar.show(selection);
        sidebar.show(selection);
        root.classList.remove("uncounted");
        if (!(isRefresh && grid.refresh(selection, query, mode))) {
          cursor.moveTo(null);
          if (document.activeElement === document.body) grid.element.focus({ preventScroll: true });
          grid.show(selection, query, mode);
        }
        const empty = !tileCount(selection);
        const why = selection.items
          ? "These images have no objects."
          : "No image passes all of these filters.";
        fill(
          message,
          empty && stateMessage("Nothing to show", why, button("Clear filters", clearFilters)),
        );
        root.ariaBusy = "false";
      },
      (error) => {
        bar.show(null);
        root.classList.add("uncounted");
        fail(error);
      },
    );
    grid.prepare(query, mode);
  }

  /** @param {Error} error */
  function fail(error) {
    const reset = () => {
      clearFilters();
      state.adjust({ sort: null, seed: null, caption: null }); // these may be what was refused
    };
    const actions = [
      button("Try again", () => load()),
      (state.query.size > 0 || state.get("caption") !== null) && button("Clear filters", reset),
    ];
    fill(message, stateMessage("This view cannot be shown", inEditorWords(error), actions));
    root.ariaBusy = "false";
  }

  return {
    grid,
    cursor,
    selectButtonPlace,
    sidebar,
    /** @param {number | null} index The tile that the viewer last showed. */
    resume(index) {
      grid.element.focus({ preventScroll: true });
      if (index !== null) grid.reveal(index);
      cursor.moveTo(index);
      map.focus();
    },
  };
}
