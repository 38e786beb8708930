// The bar above the grid: what is selected, and how it is shown.

import { chips } from "anchorscope/browse/chips.js";
import { fieldMenu } from "anchorscope/browse/field-menu.js";
import { asksOnlyFalsePositives, cropsObjects, FILTER_KEYS } from "anchorscope/browse/filters.js";
import { viewControl } from "anchorscope/browse/similar.js";
import { setTileStep, tileSize } from "anchorscope/browse/tile-size.js";
import { OWN_FIELDS } from "anchorscope/classifiers/words.js";
import {
  baselineRun,
  dataset,
  gridMode,
  hasNoLabels,
  hasObjects,
  hasServer,
  setup,
  state,
} from "anchorscope/core/context.js";
import { button, icon, iconButton, segmented, slider } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { currentRecipeTitle } from "anchorscope/recipe/state.js";
import { reviewButton } from "anchorscope/review/links.js";
import { flagAllButton } from "anchorscope/saved/flags.js";

/** @import { Selection } from "anchorscope/core/decode.js" */

const ONE_ROW_FROM = 1400; // pixels of the window, for the tools of a dataset with objects
const FILE_ORDER = "File order";
/** The fields of a simulation that are worth a sort. */
const TRAINING_SORTS = {
  input_side: "Short side",
  seen: "Times seen",
  matched_share: "Share matched",
};
const CAPTIONS = {
  verdict: "verdict",
  input_side: "short side",
  seen: "times seen",
  training: "training",
  loss: "why it is lost",
};
const SORTS = {
  order: FILE_ORDER,
  ...(!dataset.packed_shape && { name: "File name", pixels: "Image size" }),
  ...(hasObjects && { objects: "Object count", area: "Object area", aspect: "Object aspect" }),
  ...(hasObjects && { verdict: "Verdict", cause: "Cause" }),
  ...(hasObjects && { best_iou: "Best IoU", positives: "Positives" }),
  ...(hasObjects &&
    dataset.has_model && {
      target_score: "Target score",
      target_change: "Change of target score",
    }),
  ...(hasObjects && TRAINING_SORTS),
  label_score: "Likeliest label issue",
  typicality: "Least typical",
  ...(hasObjects && { object_typicality: "Least typical object" }),
  category: "Category",
  ...OWN_FIELDS,
  random: "Shuffled",
};
const MODES = { images: "Images", objects: "Objects" };
const LAYERS = {
  masks: "Masks",
  boxes: "Boxes",
  ...(dataset.has_keypoints && { keypoints: "Keypoints" }),
  ...(dataset.predictions && { predictions: "Predictions" }),
  ...(dataset.predictions && baselineRun && { baseline: "Baseline" }),
};

/**
 * The bar. `show` gives it the selection, or null if that could not be loaded.
 * @param {() => void} toggleSidebar
 */
export function toolbar(toggleSidebar) {
  const summary = h("p", { class: "summary", role: "status" }, "Loading…");
  const tools = h(
    "div",
    { class: "row tight" },
    reviewButton(),
    flagAllButton(() => tiles),
  );
  let tiles = 0;
  const isCrowded = hasServer && hasObjects && (dataset.predictions || innerWidth < ONE_ROW_FROM);
  const element = h(
    "div",
    { class: isCrowded ? "toolbar crowded" : "toolbar" },
    button([icon("filter"), "Filters"], toggleSidebar, { class: "button filters-toggle" }),
    h("div", { class: "row selected" }, summary, chips(FILTER_KEYS)),
    h(
      "div",
      { class: "row tools" },
      h(
        "div",
        { class: "tile-tools" },
        hasObjects && (!hasNoLabels || dataset.has_model) && [modeControl(), layerControl()],
        hasServer && captionControl(),
        sizeControl(),
        hasServer && sortControl(),
      ),
      tools,
      hasServer && viewControl(),
    ),
  );
  /** @param {Selection | null} selection */
  const show = (selection) => {
    tiles = selection?.[cropsObjects() ? "objects" : "items"] ?? 0;
    fill(summary, selection && summaryOf(selection));
  };
  return { element, tools, show };
}

/**
 * How many images and objects are selected. The count of what the grid lists is bold.
 * @param {Selection} selection
 */
function summaryOf({ items, objects, false_positives: falsePositives }) {
  const some = items < dataset.items ? `${count(items)} of ` : "";
  const images = some + counted(dataset.items, "image");
  const wrong = counted(falsePositives ?? 0, "false positive");
  const things = asksOnlyFalsePositives() ? wrong : counted(objects, "object");
  const parts =
    gridMode() === "objects"
      ? [images, " · ", h("b", {}, things)]
      : [h("b", {}, images), hasObjects && ` · ${hasNoLabels && !objects ? "no labels" : things}`];
  if (falsePositives && !asksOnlyFalsePositives()) {
    parts.push(` · ${wrong}${cropsObjects() ? ", shown in Images" : ""}`);
  }
  if (state.asksAudit && state.get("set")) parts.push(` · under ${currentRecipeTitle()}`);
  if (state.asks(setup.training_keys) && state.get("epochs")) {
    parts.push(` · in ${counted(Number(state.get("epochs")), "epoch")}`);
  }
  return parts;
}

function modeControl() {
  /** @param {string} mode */
  const choose = (mode) => {
    if (mode !== gridMode()) state.filter({ mode: mode === "objects" ? mode : null, tile: null });
  };
  const control = segmented("Show", Object.entries(MODES), choose);
  state.watch(["mode"], () => control.press(gridMode()));
  shortcut("Browse", ["o"], "Images or objects", () =>
    choose(gridMode() === "images" ? "objects" : "images"),
  );
  return control.element;
}

function layerControl() {
  const control = segmented("Overlays", Object.entries(LAYERS), (layer) =>
    state.toggleLayer(layer),
  );
  state.watch(["layers"], () => control.press(...state.layers));
  control.element.classList.add("overlays");
  return control.element;
}

/** The style sheet hides it until there is an attribute to offer, or the view asks for a recipe. */
function captionControl() {
  const choose = (/** @type {string} */ field) => state.go({ caption: field || null });
  /** @type {[string, string][]} */
  const own = Object.entries(hasObjects ? CAPTIONS : {}).map(([field, name]) => [
    field,
    `Caption: ${name}`,
  ]);
  const menu = fieldMenu(
    "Caption",
    "caption",
    [["", "No tile caption"], ...own, ["label_suggestion", "Caption: label issue"]],
    choose,
    "Caption: ",
  );
  state.watchQuery(["caption"], () => menu.classList.toggle("of-recipe", state.asksAudit));
  menu.classList.add("caption-menu");
  return menu;
}

function sizeControl() {
  const input = slider("Tile size", { min: 0, max: 1, step: 1 }, setTileStep);
  state.watch(["tile", "mode"], () => {
    const { step, steps, size } = tileSize();
    input.max = String(steps - 1);
    input.valueAsNumber = step;
    input.ariaValueText = `${size} pixels`;
  });
  shortcut("Browse", ["-", "+", "="], "Smaller or larger tiles", (key) =>
    setTileStep(tileSize().step + (key === "-" ? -1 : 1)),
  );
  return input;
}

function sortControl() {
  const descending = () => (state.get("sort") ?? "").startsWith("-");
  /** @type {(key: string, down: boolean) => void} */
  const sortBy = (key, down) => {
    const sort = (down ? "-" : "") + key;
    state.filter({
      sort: sort === "order" ? null : sort,
      seed: key === "random" ? state.get("seed") : null,
    });
  };
  const shuffle = () => state.filter({ sort: "random", seed: Math.floor(Math.random() * 10_000) });
  const menu = fieldMenu("Sort by", "sort", Object.entries(SORTS), (key) =>
    sortBy(key, ["objects", "verdict", "wrong", "label_rank", "label_score"].includes(key)),
  );
  const reverse = iconButton("up", "Reverse the order", () => sortBy(menu.value, !descending()));
  const seed = h("input", {
    type: "number",
    min: 0,
    class: "seed",
    "aria-label": "Seed",
    title: "Seed",
  });
  seed.addEventListener("change", () => {
    if (seed.validity.valid) state.filter({ seed: seed.value || null });
  });
  state.watch(["sort", "seed"], () => {
    seed.value = state.get("seed") ?? "0";
    seed.hidden = menu.value !== "random";
    reverse.hidden = !seed.hidden;
    fill(reverse, icon(descending() ? "down" : "up"));
  });
  state.watch(["mode", "outcome", "outcome!", "truth", "truth!"], () => {
    menu.options[0].text =
      gridMode() === "objects" && !cropsObjects() ? "Highest score" : FILE_ORDER;
  });
  shortcut("Browse", ["s"], "Shuffle", shuffle);
  return h(
    "div",
    { class: "row tight sorting" },
    menu,
    seed,
    reverse,
    iconButton("shuffle", "Shuffle", shuffle),
  );
}
