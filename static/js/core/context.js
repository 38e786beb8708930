// What every part of the page shares: the dataset, the view's state and the source of data.

import { HttpSource } from "anchorscope/core/source.js";
import { cleared, MODEL_KEYS, RECIPE_KEYS, ViewState } from "anchorscope/core/state.js";

/** @import { Checked, DatasetView, Offline, PageEdits, Permissions, PredictionsView, Setup, Tile } from "anchorscope/api.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

/** @type {{root: string, dataset: DatasetView, setup: Setup, access: Permissions, checked?: Checked, edits?: PageEdits, revision?: string, first_tiles?: Tile[], offline?: Offline}} */
const page = JSON.parse(document.getElementById("page")?.textContent ?? "");

export const { root, dataset, setup, access, checked, edits } = page;
/** Of the saved work, when the page was made. */
export const savedRevision = page.revision;
/** Those of the unfiltered grid, without shapes: enough to ask for their thumbnails. */
export const firstTiles = page.first_tiles ?? [];
export const hasObjects = dataset.has_objects;
/** Whether it is a folder of plain images, in which no box has been drawn. */
export const hasNoLabels = dataset.format === "images" && !dataset.objects;
/** False in an exported file, which has one recipe and nowhere to save anything. */
export const hasServer = !page.offline;
/** Whether training samples can be shown. An exported file has only those of its first view. */
export const hasSamples = hasObjects && (page.offline?.has_samples ?? true);
export const shownRun = dataset.runs.find((run) => run.is_shown);
/** The run that it is compared with, if any. */
export const baselineRun = dataset.runs.find((run) => run.is_baseline);
/** The view, which is the URL's query. */
export const state = new ViewState(
  setup,
  page.offline ? openingView(page.offline) : location.search,
  defaultLayers(),
);
/** Whether the link was made with predictions that the server does not have. */
export const predictionsAreLost = ["predictions", "baseline"].some(
  (name) => ![null, "none", ...dataset.runs.map(({ key }) => key)].includes(state.get(name)),
);
if (state.get("baseline") !== "none") {
  state.adjust({
    baseline: (!dataset.has_model || state.get("baseline")) && baselineRun ? baselineRun.key : null,
  });
}
if (dataset.predictions) state.adjust(predictionDefaults(dataset.predictions));
if (dataset.classifier && shownRun) {
  const split = state.opening.size ? state.all("split") : dataset.classifier.split;
  state.adjust({ predictions: keyOfShownRun(), split });
}
if (!hasServer) state.adjust(cleared(["predictions", "baseline"])); // a file has no others
/** Whether the link was made with a model that the server does not have. */
export const modelIsLost = hasServer && state.pick(MODEL_KEYS).size > 0 && (await lacksModel());
if (modelIsLost) state.adjust(cleared(MODEL_KEYS));
/** @type {HttpSource} */
export const source = page.offline ? await openOffline(page.offline) : sourceWithModels();

function sourceWithModels() {
  return new HttpSource(root, dataset, Object.fromEntries(state.pick(MODEL_KEYS)));
}

/** A link names the model instead of its run, which is not there until the pass is done. */
function keyOfShownRun() {
  return shownRun?.from_model && shownRun === dataset.runs.at(-1) ? null : (shownRun?.key ?? null);
}

function lacksModel() {
  return sourceWithModels()
    .call("GET", "model")
    .then(
      () => false,
      () => true,
    );
}

/** Masks are off under predictions, where categories' colours would pass for outcomes. */
function defaultLayers() {
  if (dataset.predictions)
    return ["boxes", "labels", "predictions", ...(baselineRun ? ["baseline"] : [])];
  return ["masks", "boxes", "labels", ...(dataset.has_keypoints ? ["keypoints"] : [])];
}

/**
 * The settings for predictions where the link has none. The score is that of the best F1, since low
 * scores are mostly noise, or without labels the usual 0.25. The split is the one that they are for.
 * @param {PredictionsView} predictions
 * @returns {Changes}
 */
function predictionDefaults(predictions) {
  const { best_score: best, split, only_masks: onlyMasks } = predictions;
  const key = keyOfShownRun();
  if (["score", "outcome", "truth"].some((name) => state.get(name))) return { predictions: key };
  const overlap = state.get("overlap") ?? (onlyMasks ? "mask" : null);
  const changes = { predictions: key, score: hasNoLabels ? 0.25 : best, overlap };
  // The demo opens whole, since it shows training too.
  return split && !location.search && !dataset.synthetic ? { ...changes, split } : changes;
}

/** @param {Offline} offline */
async function openOffline(offline) {
  const { OfflineSource } = await import("anchorscope/offline/source.js");
  return OfflineSource.open(offline, dataset, setup);
}

/**
 * The query that an exported file opens with. Its recipe and thresholds are always its own.
 * @param {Offline} offline
 */
function openingView({ view, settings }) {
  const pairs = [...new URLSearchParams(location.search || view)];
  const fixed = new URLSearchParams(settings);
  const own = pairs.filter(([key]) => !(RECIPE_KEYS.includes(key) || fixed.has(key)));
  return String(new URLSearchParams([...own, ...fixed]));
}

/** @param {string} name A category's. */
export function colourOf(name) {
  return dataset.categories.find((each) => each.name === name)?.colour;
}

/** The pages that this dataset has, in the masthead's order. */
export const pageNames = [
  "browse",
  ...(hasServer ? ["stats", "findings"] : []),
  ...(hasObjects ? ["anchors"] : []),
  ...(hasServer ? ["predictions", "review", "changes", "views"] : []),
];

/** The page that the URL names, or Browse if this dataset has no such page. */
export function currentPage() {
  return pageNames.find((name) => name === state.get("page")) ?? "browse";
}

/**
 * Whether the grid lists whole images or crops of objects.
 * @returns {"images" | "objects"}
 */
export function gridMode() {
  return hasObjects && state.get("mode") === "objects" ? "objects" : "images";
}
