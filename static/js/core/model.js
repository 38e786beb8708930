// The model that is attached to the dataset, and whether its outputs serve the URL's recipe.

import { dataset, hasServer, source, state } from "anchorscope/core/context.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { oneAtATime } from "anchorscope/core/timing.js";

/** @import { ModelsView } from "anchorscope/api.js" */

const POLL_MS = 1000;

/** @type {ModelsView} Both are null until the server has answered. */
export const models = { model: null, versus: null };
/** @type {(() => void)[]} */
const listeners = [];
let isUsed = dataset.has_model;
let timer = 0;

/** Whether a model's outputs choose the positives under the URL's recipe. */
export function usesModel() {
  return isUsed;
}

/**
 * Call back now, and whenever the server has described the models again.
 * @param {() => void} callback
 */
export function onModels(callback) {
  listeners.push(callback);
  callback();
}

/** Ask no more for the progress. On a page that is being left, it would restart a removed model. */
export function stopPolling() {
  clearTimeout(timer);
}

const refresh = oneAtATime(async () => {
  clearTimeout(timer);
  const params = state.pick(RECIPE_KEYS);
  /** @type {ModelsView | null} The recipe's panel reports a failure, which it meets too. */
  const view = await source.call("GET", "model", { params }).catch(() => null);
  const changed = view !== null && String(view.versus?.key) !== String(models.versus?.key);
  Object.assign(models, view);
  if (models.model) setUsed(models.model.unused === null, changed);
  for (const listener of listeners) listener();
  if (Object.values(models).some((each) => each?.state === "running")) {
    timer = setTimeout(refresh, POLL_MS);
  }
});

/**
 * @param {boolean} used
 * @param {boolean} changed Whether anything else that words depend on has changed.
 */
function setUsed(used, changed = false) {
  if (used === isUsed && !changed) return;
  isUsed = used;
  state.repeat("recipe");
}

if (dataset.has_model && hasServer) state.watch(RECIPE_KEYS, refresh);
if (dataset.has_model && !hasServer) {
  const watcher = { signal: new AbortController().signal, progress() {} };
  source.work("audit", state.query, watcher).then((audit) => setUsed(Boolean(audit?.model)));
}
