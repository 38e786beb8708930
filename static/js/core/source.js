// The dataset's routes on the server. In an exported file, `offline/source.js` stands in for it.

import { bitmapOf, unpack, unpackAssignment, unpackHeatmap } from "anchorscope/core/decode.js";
import { linesOf, request, upload } from "anchorscope/core/http.js";
import { ThumbnailQueue } from "anchorscope/core/thumbnails.js";

/** @import * as Api from "anchorscope/api.js" */
/** @import { Breakdown } from "anchorscope/charts/bars.js" */
/** @import { Assignment, Facet, Selection } from "anchorscope/core/decode.js" */

/**
 * The result of each route that does long work.
 * @typedef {{
 *   attributes: Api.AttributesView,
 *   audit: Api.AuditView,
 *   "audit/counts": Breakdown,
 *   "audit/comparison": Api.Comparison,
 *   "audit/sweep": Api.SweepView,
 *   changes: Api.ChangesView,
 *   embedding: Api.EmbeddingView,
 *   map: number,
 *   "map/marks": Api.MapMarks,
 *   fit: Api.FitView,
 *   simulation: Api.SimulationView,
 *   "simulation/counts": Breakdown,
 *   "simulation/options": Api.DecisionTable,
 *   "training-samples": Api.History,
 *   stats: Api.StatsView,
 *   "findings/kinds": Api.FindingsView,
 *   "findings/suspects": Api.SuspectsView,
 *   classifier: Api.ClassifierEvaluation,
 *   predictions: Api.Evaluation,
 *   "predictions/comparison": Api.RunComparison,
 *   "predictions/recall": Record<string, Api.SizeRecall>,
 *   "export/subset/plan": Api.ExportPlan,
 *   review: Api.QueueView,
 * }} Results
 */
/** @typedef {Record<string, string | number | null>} Options Null values are left out. */
/** @typedef {{signal: AbortSignal, progress: (step: string, done: number) => void}} Watcher */

export class HttpSource {
  #api;
  #dataset;
  /** Sent with every request, so that it is answered from the data that this page was made for. */
  #versions;
  #thumbnails = new ThumbnailQueue((tiles, size) => this.#url("thumbnails", { tiles, size }));

  /**
   * @param {string} root
   * @param {Api.DatasetView} dataset
   * @param {Record<string, string>} models The keys of those that were dropped on the page.
   */
  constructor(root, dataset, models = {}) {
    this.#api = `${root}/api`;
    this.#dataset = `datasets/${encodeURIComponent(dataset.name)}`;
    const [run, other] = [
      dataset.runs.find((own) => own.is_shown),
      dataset.runs.find((own) => own.is_baseline),
    ];
    const hasChoice = dataset.runs.length > 1;
    const predictions = run && (run.is_dropped || hasChoice) ? run.key : null;
    const baseline = hasChoice ? (other?.key ?? "none") : null;
    const original = new URLSearchParams(location.search).get("original");
    this.#versions = { version: dataset.version, original, predictions, baseline, ...models };
  }

  /**
   * The dataset's description, with its latest edits.
   * @returns {Promise<Api.DatasetView>}
   */
  dataset() {
    return this.#json(this.#url(""));
  }

  /**
   * How much a query selects: in all, for each filter's values, and each image's aspect.
   * @param {URLSearchParams} query
   * @param {AbortSignal} [signal]
   * @returns {Promise<Selection>}
   */
  async selection(query, signal) {
    const view = await this.#json(this.#url("selection", {}, query), signal);
    return { ...view, aspects: new Int8Array(await unpack(view.aspects)) };
  }

  /**
   * A slice of the grid's tiles.
   * @param {URLSearchParams} query
   * @param {{mode: string, start: number, count: number, caption: string | null}} range
   * @param {AbortSignal} [signal]
   * @returns {Promise<Api.Tile[]>}
   */
  tiles(query, range, signal) {
    return this.#json(this.#url("tiles", range, query), signal);
  }

  /**
   * A slice of CIFAR's or MNIST's images, side by side in one bitmap.
   * @param {URLSearchParams} query
   * @param {{start: number, count: number}} range
   * @param {AbortSignal} [signal]
   */
  sheet(query, range, signal) {
    return this.#bitmap(this.#url("sheet", range, query), signal);
  }

  /**
   * @param {Api.TileId} tile
   * @param {number} size Pixels along the longer side, at most.
   * @param {AbortSignal} [signal]
   */
  async thumbnail(tile, size, signal) {
    const file = await this.#thumbnails.file(tile, size, signal);
    signal?.throwIfAborted();
    return bitmapOf(file);
  }

  /**
   * @param {string} item
   * @param {AbortSignal} [signal]
   */
  image(item, signal) {
    return this.#bitmap(this.#url("image", { item, overview: "true" }), signal);
  }

  /**
   * A square of a large image, or null if that cannot be read.
   * @param {string} item
   * @param {{column: number, row: number, step: number}} tile
   * @param {AbortSignal} signal
   */
  async imageTile(item, tile, signal) {
    const url = this.#url("image/tile", { item, ...tile });
    const image = await request(url, { signal }, (response) => response.blob());
    return image.size ? bitmapOf(image) : null;
  }

  /**
   * @param {URLSearchParams} view Names a training sample.
   * @param {AbortSignal} [signal]
   */
  sampleImage(view, signal) {
    return this.#bitmap(this.#url("training-sample.png", {}, view), signal);
  }

  /**
   * An image's facts and objects, each marked by whether it passes the query.
   * @param {string} item
   * @param {URLSearchParams} query
   * @param {AbortSignal} [signal]
   * @returns {Promise<Api.ItemView>}
   */
  item(item, query, signal) {
    return this.#json(this.#url("item", { item }, query), signal);
  }

  /**
   * Where an image or object lies in the grid's order, with its neighbours.
   * @param {{item: string, object: string | null, prediction?: string | null, mode: string}} tile
   * @param {URLSearchParams} query
   * @param {AbortSignal} [signal]
   * @returns {Promise<Api.Place>}
   */
  place(tile, query, signal) {
    return this.#json(this.#url("place", tile, query), signal);
  }

  /**
   * A record as its file has it.
   * @param {number} number
   * @returns {Promise<Api.RecordField[]>}
   */
  record(number) {
    return this.#json(this.#url(`records/${number}`));
  }

  /**
   * @param {URLSearchParams} view The image, recipe, chosen object and scope.
   * @param {AbortSignal} [signal]
   * @returns {Promise<Assignment>}
   */
  async assignment(view, signal) {
    return unpackAssignment(await this.#json(this.#url("assignment", {}, view), signal));
  }

  /**
   * The chosen object's explanation, with the fixes that `assignment` leaves out as slow.
   * @param {URLSearchParams} view
   * @param {AbortSignal} [signal]
   * @returns {Promise<Api.Explanation>}
   */
  explanation(view, signal) {
    return this.#json(this.#url("explanation", {}, view), signal);
  }

  /**
   * A heatmap for each level, or for each shape of the chosen level.
   * @param {URLSearchParams} view
   * @returns {Promise<Facet[]>}
   */
  async levels(view) {
    const facets = await this.#json(this.#url("heatmaps/levels", {}, view));
    for (const facet of facets) facet.heatmap = await unpackHeatmap(facet.heatmap);
    return facets;
  }

  /**
   * Each object's best IoU with each anchor shape.
   * @param {URLSearchParams} view
   * @returns {Promise<Api.ShapeMatrix>}
   */
  shapeMatrix(view) {
    return this.#json(this.#url("heatmaps/shapes", {}, view));
  }

  /**
   * The IoUs of an image's objects with each other, by box or by mask.
   * @param {{item: string, object: string | null, by: string}} options
   * @returns {Promise<Api.OverlapMatrix>}
   */
  overlaps(options) {
    return this.#json(this.#url("heatmaps/overlaps", options));
  }

  /**
   * The result of long work on the whole dataset. Aborting stops the work.
   * @template {keyof Results} K
   * @param {K} kind
   * @param {URLSearchParams} view The query and the recipes.
   * @param {Watcher} watcher
   * @returns {Promise<Results[K]>}
   */
  async work(kind, view, { signal, progress }) {
    const headers = { Accept: "application/x-ndjson" };
    // Work that breaks off gets one more try, and no more: it may be what stops the server.
    for (let tries = 0; tries < 2; tries++) {
      const response = await request(this.#url(kind, {}, view), { method: "GET", signal, headers });
      for await (const line of linesOf(response)) {
        const { result, detail, step, done } = JSON.parse(line);
        if (result) return result;
        if (detail) throw new Error(detail);
        progress(step, done);
      }
    }
    throw new Error("The server stopped before it was done. See its terminal for the cause.");
  }

  /** @param {URLSearchParams} recipe */
  recipeUrl(recipe) {
    return `${this.#api}/recipe/toml?${recipe}`;
  }

  /**
   * Fail, with the reason, if a recipe makes no sense.
   * @param {URLSearchParams} recipe
   */
  async checkRecipe(recipe) {
    await request(this.recipeUrl(recipe), {}, (response) => response.text());
  }

  /**
   * A recipe as its framework's own settings.
   * @param {URLSearchParams} recipe
   * @returns {Promise<Api.Snippet>}
   */
  snippet(recipe) {
    return this.#json(`${this.#api}/recipe/snippet?${recipe}`);
  }

  /**
   * @param {File} file
   * @returns {Promise<Api.RecipeLink>}
   */
  importRecipe(file) {
    return upload(`${this.#api}/recipe/import`, file);
  }

  /**
   * @param {string} path Under the dataset's own.
   * @param {URLSearchParams} [params]
   */
  address(path, params) {
    return this.#url(path, {}, params);
  }

  /**
   * Any other JSON route of the dataset.
   * @param {string} method
   * @param {string} path
   * @param {{params?: URLSearchParams, body?: object, signal?: AbortSignal}} parts
   */
  async call(method, path, { params, body, signal } = {}) {
    const options = { method, signal, body: body && JSON.stringify(body) };
    return request(this.address(path, params), options, (response) => response.json());
  }

  /**
   * Whether the dataset's files have changed since this page was made.
   * @returns {Promise<boolean>}
   */
  async hasChanged() {
    return (await this.#json(this.#url("status"))).changed;
  }

  /** Read the files again if they have changed. Returns whether this page is now out of date. */
  async reload() {
    const { version } = await this.call("POST", "reload");
    return version !== this.#versions.version;
  }

  /**
   * @param {string} path
   * @param {Options} options
   * @param {URLSearchParams} [given]
   */
  #url(path, options = {}, given) {
    const params = new URLSearchParams(given);
    for (const [key, value] of Object.entries({ ...options, ...this.#versions })) {
      if (value !== null) params.set(key, String(value));
    }
    return `${this.#api}/${this.#dataset}${path && `/${path}`}?${params}`;
  }

  /**
   * @param {string} url
   * @param {AbortSignal} [signal]
   */
  #json(url, signal) {
    return request(url, { signal }, (response) => response.json());
  }

  /**
   * @param {string} url
   * @param {AbortSignal} [signal]
   */
  async #bitmap(url, signal) {
    return bitmapOf(await request(url, { signal }, (response) => response.blob()));
  }
}
