// The map as a view of Browse: its bar of controls, and the loading of its points and their marks.

import { fieldMenu } from "anchorscope/browse/field-menu.js";
import { showsMap } from "anchorscope/browse/similar.js";
import { progressBar } from "anchorscope/charts/parts.js";
import {
  currentPage,
  dataset,
  gridMode,
  hasObjects,
  source,
  state,
} from "anchorscope/core/context.js";
import { button, iconButton, stateMessage } from "anchorscope/core/controls.js";
import { unpack } from "anchorscope/core/decode.js";
import { fill, h } from "anchorscope/core/dom.js";
import { request } from "anchorscope/core/http.js";
import { shortcut } from "anchorscope/core/keys.js";
import { valueTitle } from "anchorscope/core/query.js";
import { Latest } from "anchorscope/core/timing.js";
import { coloursOf, isScale, legendOf, NO_COLOUR, pixelOf } from "anchorscope/map/colours.js";
import { Points } from "anchorscope/map/points.js";
import { MapStage } from "anchorscope/map/stage.js";
import { onEditsChange, onSavedChange } from "anchorscope/saved/store.js";

/** @import { MapGroup } from "anchorscope/api.js" */
/** @typedef {{field: string, groups: MapGroup[], codes: Uint16Array, selected: Uint8Array}} Marks */

const LONGEST_NAME = 20; // characters of a group's name on the map
const COLOURS = {
  category: "category",
  split: "split",
  typicality: "typicality",
  ...(hasObjects && { size: "object size", objects: "object count", verdict: "verdict" }),
  ...(hasObjects && dataset.predictions && { outcome: "outcome" }),
};

/**
 * Build the map in `root`. It loads only while it is shown.
 * @param {HTMLElement} root
 */
export function mountMap(root) {
  const stage = new MapStage();
  const progress = progressBar();
  const legend = h("div", { class: "map-legend", role: "group", "aria-label": "Colours" });
  const message = h("div", { class: "cover" });
  /** @param {boolean} on */
  const setLasso = (on) => {
    stage.lassoing = on;
    lasso.ariaPressed = String(on);
    root.classList.toggle("lassoing", on);
  };
  const lasso = button("Lasso", () => setLasso(!stage.lassoing), {
    class: "button",
    title: "Draw around points to select them. Shift and drag does so too.",
    "aria-pressed": false,
  });
  stage.onlasso = () => setLasso(false);
  const colour = fieldMenu(
    "Colour by",
    "colour",
    Object.entries(COLOURS).map(([field, name]) => [field, `Colour: ${name}`]),
    (field) => state.go({ colour: field === "category" ? null : field }),
    "Colour: ",
  );
  const tools = h(
    "div",
    { class: "row tight" },
    lasso,
    iconButton("minus", "Zoom out", () => stage.zoom(1 / 2)),
    iconButton("plus", "Zoom in", () => stage.zoom(2)),
    button("Fit", () => state.adjust({ map_at: null }), { title: "Show the whole map. Key: 0" }),
  );
  stage.element.append(progress.element, message);
  fill(root, h("div", { class: "map-bar" }, colour, legend, tools), stage.element);
  shortcut("Browse", ["r"], "On the map, select what is in view");

  const [placing, marking] = [new Latest(), new Latest()];
  /** @type {Uint16Array | null} */
  let places = null;
  /** @type {Marks | null} */
  let marks = null;
  let [placed, busy] = ["", { placing: false, marking: false }];

  /** @param {Partial<typeof busy>} changes */
  function setBusy(changes) {
    busy = { ...busy, ...changes };
    root.ariaBusy = String(busy.placing || busy.marking);
    stage.element.classList.toggle("working", busy.placing || busy.marking);
    lasso.disabled = !stage.isFinished;
  }

  function paint() {
    if (!places || !marks) return;
    const { field, groups, codes, selected } = marks;
    const colours = coloursOf(field, groups);
    const [pixels, plain] = [colours.map(pixelOf), pixelOf(NO_COLOUR)];
    const points = new Points(places, (row) => (selected[row] ? (pixels[codes[row]] ?? plain) : 0));
    // The steps of a scale are spread over the whole map, so no one place is theirs.
    stage.names = (isScale(groups) ? [] : points.centres(codes)).map(({ code, x, y }) => {
      return { x, y, text: valueTitle(groups[code].label).slice(0, LONGEST_NAME) };
    });
    stage.show(points, (row) => ({
      label: valueTitle(groups[codes[row]]?.label ?? `no ${field}`),
      colour: colours[codes[row]] ?? NO_COLOUR,
    }));
    fill(legend, legendOf(field, groups, colours));
  }

  /** @param {AbortSignal} signal */
  async function place(signal) {
    const params = new URLSearchParams({ mode: gridMode() });
    const watcher = { signal, progress: progress.show };
    /** @param {boolean} rough */
    const fetchPoints = async (rough) => {
      const url = source.address("map/points", new URLSearchParams(`${params}&rough=${rough}`));
      const bytes = await (await request(url, { signal })).arrayBuffer();
      signal.throwIfAborted();
      places = new Uint16Array(bytes);
      stage.isFinished = !rough;
      paint();
    };
    const embedding = await source.work("embedding", params, watcher);
    if (embedding.missing === embedding.count) {
      const why = embedding.count ? "its images cannot be read" : "it has none";
      throw new Error(`This dataset's ${gridMode()} cannot be placed, because ${why}.`);
    }
    if (!embedding.has_map) {
      await fetchPoints(true);
      await source.work("map", params, watcher);
    }
    await fetchPoints(false);
  }

  /** @param {AbortSignal} signal */
  async function mark(signal) {
    let field = state.get("colour") ?? "category";
    if (field === "typicality" && gridMode() === "objects") field = "object_typicality";
    const params = state.auditKeys.includes(field) ? state.auditedQuery : state.query;
    params.set("mode", gridMode());
    params.set("colour", field);
    const own = await source.work("map/marks", params, {
      signal,
      progress: (step, done) => busy.placing || progress.show(step, done),
    });
    const [codes, selected] = await Promise.all([own.codes, own.selected].map(unpack));
    return { ...own, field, codes: new Uint16Array(codes), selected: new Uint8Array(selected) };
  }

  /** @param {Error} error */
  function fail(error) {
    const reset = () => state.go({ colour: null });
    const actions = [
      button("Try again", load),
      state.get("colour") !== null && button("Colour by category", reset),
    ];
    fill(message, stateMessage("The map cannot be shown", error.message, actions));
  }

  function load() {
    const isShown = showsMap() && currentPage() === "browse";
    if (!isShown) {
      for (const each of [placing, marking]) each.cancel();
      if (busy.placing) placed = "";
      return setBusy({ placing: false, marking: false });
    }
    fill(message);
    if (placed !== gridMode()) {
      [placed, places, marks, stage.isFinished] = [gridMode(), null, null, false];
      stage.names = [];
      stage.show(null);
      setBusy({ placing: true });
      placing.run(
        place,
        () => setBusy({ placing: false }),
        (error) => {
          placed = "";
          fail(error);
          setBusy({ placing: false });
        },
      );
    }
    setBusy({ marking: true });
    marking.run(
      mark,
      (loaded) => {
        marks = loaded;
        paint();
        setBusy({ marking: false });
      },
      (error) => {
        fail(error);
        setBusy({ marking: false });
      },
    );
  }

  state.watchQuery(["view", "page", "mode", "colour", "recipe", "set"], load);
  onEditsChange(() => {
    placed = ""; // its points are rows of the dataset as it was
  });
  onSavedChange(load);
  return { focus: () => stage.canvas.focus({ preventScroll: true }) };
}
