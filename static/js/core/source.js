// The one place that talks to the server. Anything with these methods can stand in for it.

import {
  bitmapOf,
  linesOf,
  request,
  unpack,
  unpackAssignment,
  unpackHeatmap,
} from "anchorscope/core/http.js";
import { ThumbnailQueue } from "anchorscope/core/thumbnails.js";

/** @import * as T from "anchorscope/core/types.js" */
/** @typedef {Record<string, string | number | null>} Options Null values are left out. */
/** @import * as A from "anchorscope/audit/types.js" */
/** @import { Findings } from "anchorscope/findings/types.js" */
/** @import { Evaluation, SizeRecall } from "anchorscope/predictions/types.js" */
/** @typedef {A.Results & {"findings/kinds": Findings, predictions: Evaluation, "predictions/recall": Record<string, SizeRecall>}} Results */
/** @typedef {AbortSignal | undefined} Signal */
/** @typedef {{signal: AbortSignal, progress: (step: string, done: number) => void}} Watcher */

export class HttpSource {
  #api;
  #dataset;
  /** What every request says of the data that this page was made for. */
  #loaded;
  #thumbnails = new ThumbnailQueue((stops, size, signal) =>
    request(this.#url("thumbnails", { stops, size }), { signal }),
  );

  /**
   * @param {string} root
   * @param {T.Dataset} dataset
   */
  constructor(root, dataset) {
    this.#api = `${root}/api`;
    this.#dataset = `datasets/${encodeURIComponent(dataset.name)}`;
    const predictions = dataset.predictions?.is_dropped ? dataset.predictions.key : null;
    this.#loaded = { version: dataset.version, predictions };
  }

  /**
   * @param {URLSearchParams} query
   * @param {Signal} signal
   * @returns {Promise<T.Selection>}
   */
  async selection(query, signal) {
    const view = await this.#json(this.#url("selection", {}, query), signal);
    return { ...view, aspects: new Int8Array(await unpack(view.aspects)) };
  }

  /**
   * @param {URLSearchParams} query
   * @param {{mode: string, start: number, count: number}} range
   * @param {Signal} signal
   * @returns {Promise<T.Tile[]>}
   */
  tiles(query, range, signal) {
    return this.#json(this.#url("tiles", range, query), signal);
  }

  /**
   * @param {URLSearchParams} query
   * @param {{start: number, count: number}} range
   * @param {Signal} signal
   */
  sheet(query, range, signal) {
    return this.#bitmap(this.#url("sheet", range, query), signal);
  }

  /**
   * @param {T.Stop} stop
   * @param {number} size Pixels along the longer side, at most.
   * @param {Signal} signal
   */
  async thumbnail(stop, size, signal) {
    const file = await this.#thumbnails.file(stop, size, signal);
    signal?.throwIfAborted();
    return bitmapOf(file);
  }

  /**
   * @param {string} item
   * @param {Signal} signal
   */
  image(item, signal) {
    return this.#bitmap(this.#url("image", { item }), signal);
  }

  /**
   * @param {string} item
   * @param {URLSearchParams} query
   * @param {Signal} signal
   * @returns {Promise<T.Item>}
   */
  item(item, query, signal) {
    return this.#json(this.#url("item", { item }, query), signal);
  }

  /**
   * @param {T.Stop & {mode: string}} stop
   * @param {URLSearchParams} query
   * @param {Signal} signal
   * @returns {Promise<T.Place>}
   */
  place(stop, query, signal) {
    return this.#json(this.#url("place", stop, query), signal);
  }

  /**
   * @param {number} number
   * @returns {Promise<T.RecordField[]>}
   */
  record(number) {
    return this.#json(this.#url(`records/${number}`));
  }

  /**
   * @param {URLSearchParams} view The image, recipe, chosen object and scope.
   * @param {Signal} signal
   * @returns {Promise<T.Assignment>}
   */
  async assignment(view, signal) {
    return unpackAssignment(await this.#json(this.#url("assignment", {}, view), signal));
  }

  /**
   * @param {URLSearchParams} view
   * @param {Signal} signal
   * @returns {Promise<T.Explanation>}
   */
  explanation(view, signal) {
    return this.#json(this.#url("explanation", {}, view), signal);
  }

  /**
   * @param {URLSearchParams} view
   * @returns {Promise<T.Facet[]>}
   */
  async levels(view) {
    const facets = await this.#json(this.#url("heatmaps/levels", {}, view));
    for (const facet of facets) facet.heatmap = await unpackHeatmap(facet.heatmap);
    return facets;
  }

  /**
   * @param {URLSearchParams} view
   * @returns {Promise<T.ShapeMatrix>}
   */
  shapeMatrix(view) {
    return this.#json(this.#url("heatmaps/shapes", {}, view));
  }

  /**
   * @param {T.Stop & {by: string}} options
   * @returns {Promise<T.OverlapMatrix>}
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
    for await (const line of linesOf(
      await request(this.#url(kind, {}, view), { signal, headers }),
    )) {
      const { result, detail, step, done } = JSON.parse(line);
      if (result) return result;
      if (detail) throw new Error(detail);
      progress(step, done);
    }
    throw new Error("The server stopped before it was done. Its terminal may say why.");
  }

  /** @param {URLSearchParams} recipe */
  recipeUrl(recipe) {
    return `${this.#api}/recipe/toml?${recipe}`;
  }

  /**
   * @param {URLSearchParams} recipe
   * @returns {Promise<T.Snippet>}
   */
  snippet(recipe) {
    return this.#json(`${this.#api}/recipe/snippet?${recipe}`);
  }

  /**
   * @param {File} file
   * @returns {Promise<T.RecipeLink>}
   */
  async importRecipe(file) {
    const url = `${this.#api}/recipe/import?${new URLSearchParams({ file_name: file.name })}`;
    return (await request(url, { method: "POST", body: file })).json();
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
   * @param {URLSearchParams} [params]
   * @param {object} [body]
   * @param {Signal} [signal]
   */
  async call(method, path, params, body, signal) {
    const options = { method, signal, body: body && JSON.stringify(body) };
    return (await request(this.address(path, params), options)).json();
  }

  /** @returns {Promise<boolean>} */
  async hasChanged() {
    return (await this.#json(this.#url("status"))).changed;
  }

  async reload() {
    await request(this.#url("reload"), { method: "POST" });
  }

  /**
   * @param {string} path
   * @param {Options} options
   * @param {URLSearchParams} [given]
   */
  #url(path, options = {}, given) {
    const params = new URLSearchParams(given);
    for (const [key, value] of Object.entries({ ...options, ...this.#loaded })) {
      if (value !== null) params.set(key, String(value));
    }
    return `${this.#api}/${this.#dataset}/${path}?${params}`;
  }

  /**
   * @param {string} url
   * @param {Signal} [signal]
   */
  async #json(url, signal) {
    return (await request(url, { signal })).json();
  }

  /**
   * @param {string} url
   * @param {Signal} signal
   */
  async #bitmap(url, signal) {
    return bitmapOf(await (await request(url, { signal })).blob());
  }
}
