// What Browse does with embeddings: the switch to the map, "more like this", and the note on them.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { progressBar } from "anchorscope/charts/parts.js";
import { currentPage, gridMode, hasServer, source, state } from "anchorscope/core/context.js";
import { segmented, viewLink } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { cleared } from "anchorscope/core/state.js";
import { Latest } from "anchorscope/core/timing.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/url-keys.js";

/** @import { EmbeddingView } from "anchorscope/api.js" */
/** @import { Changes } from "anchorscope/core/state.js" */
/** @typedef {{item: string, object: string | null}} Example */

const EXAMPLE_KEYS = ["like", "like_object"];
const OF_IMAGES = ["like", "typicality", "lasso", "lasso!"];
const OF_OBJECTS = ["like_object", "object_typicality", "object_lasso", "object_lasso!"];

export const showsMap = () => hasServer && state.get("view") === "map";

/**
 * The URL's changes that list the whole dataset, the most similar to an image or object first.
 * @param {Example} example
 * @returns {Changes}
 */
export function moreLikeThis({ item, object }) {
  return {
    ...cleared([...FILTER_KEYS, "page", "view", "at", "seed"]),
    ...LEAVING_VIEWER,
    ...(object === null ? { like: item, mode: null } : { like_object: object, mode: "objects" }),
    sort: "-similarity",
  };
}

/** @param {Example} example */
export function moreLikeThisLink(example) {
  return (
    hasServer && viewLink(() => moreLikeThis(example), { class: "button small" }, "More like this")
  );
}

export function viewControl() {
  /** @param {string} view */
  const choose = (view) => state.go({ view: view === "map" ? view : null });
  const control = segmented("View", Object.entries({ grid: "Grid", map: "Map" }), choose);
  state.watch(["view"], () => control.press(showsMap() ? "map" : "grid"));
  shortcut("Browse", ["v"], "Grid or map", () => choose(showsMap() ? "grid" : "map"));
  return control.element;
}

/**
 * Keep the URL whole when a part of it goes. Call it before the grid listens, so that it never asks
 * for a similarity without an example.
 */
export function watchExample() {
  if (state.pick(EXAMPLE_KEYS).size && !state.asks(["similarity", "similarity!"])) {
    state.adjust({ sort: "-similarity" }); // a link that names only the example
  }
  state.watch([...EXAMPLE_KEYS, "sort"], () => {
    const hasExample = state.pick(EXAMPLE_KEYS).size > 0;
    const sorts = /^-?similarity$/.test(state.get("sort") ?? "");
    if (sorts && !hasExample) state.adjust({ sort: null });
    else if (hasExample && !state.asks(["similarity", "similarity!"])) {
      state.adjust(cleared(EXAMPLE_KEYS));
    }
  });
}

/**
 * The place of the map, whose code is imported when it is first shown.
 * @param {HTMLElement} browse
 */
export function mapHolder(browse) {
  const element = h("div", { class: "map" });
  /** @type {Promise<{focus: () => void}> | undefined} */
  let mounted;
  const focus = () => showsMap() && mounted?.then((map) => map.focus());
  state.watch(["map_at", "colour"], () => {}); // these are known keys before the map listens
  state.watch(["view"], () => {
    browse.classList.toggle("mapping", showsMap());
    element.hidden = !showsMap();
    if (!showsMap()) return;
    if (!mounted) element.ariaBusy = "true";
    mounted ??= import("anchorscope/map/view.js").then(({ mountMap }) => mountMap(element));
    focus();
  });
  return { element, focus };
}

/** While the view depends on an embedding, this says which one, and what it can see. */
export function embeddingNote() {
  const element = h("div", { class: "embedding-note hint" });
  const [latest, progress] = [new Latest(), progressBar()];
  let shown = "";
  state.watchQuery(["view", "mode", "page"], () => {
    const asked = (state.asks(OF_OBJECTS) && "objects") || (state.asks(OF_IMAGES) && "images");
    const mode = currentPage() === "browse" && (showsMap() ? gridMode() : asked);
    element.hidden = !(mode && hasServer);
    if (!mode || element.hidden) {
      shown = "";
      return latest.cancel();
    }
    if (shown === mode) return;
    shown = mode;
    fill(element, showsMap() ? "Embedding: …" : progress.element);
    latest.run(
      (signal) =>
        source.work("embedding", new URLSearchParams({ mode }), {
          signal,
          progress: progress.show,
        }),
      (view) => fill(element, noteOn(view, mode.slice(0, -1))),
      () => fill(element), // the grid or the map shows the error
    );
  });
  return element;
}

/**
 * @param {EmbeddingView} view
 * @param {string} noun
 */
function noteOn({ name, sees, missing, is_built_in: isBuiltIn }, noun) {
  return [
    h("b", {}, isBuiltIn ? name : `Embedding: ${name}`),
    `. ${sees} `,
    ...(isBuiltIn ? ["For that, use ", h("code", {}, "--embeddings dinov2-small"), ". "] : []),
    missing > 0 && `There is no embedding for ${counted(missing, noun)}.`,
  ];
}
