// The whole view lives in the URL. Controls write to it, and everything redraws from it.

import { clamp } from "anchorscope/core/numbers.js";
import { ATTRIBUTES, isKeyIn } from "anchorscope/core/query.js";

/** @import { Setup } from "anchorscope/api.js" */
/** @typedef {Record<string, string | number | string[] | null>} Changes Null removes a key. */

/** The keys that hold the recipe, and those that hold the one to compare it with. */
export const RECIPE_KEYS = ["recipe", "set"];
export const VERSUS_KEYS = ["versus", "versus_set"];
/** The keys that name a model that was dropped on the page, and one to compare it with. */
export const MODEL_KEYS = ["model", "versus_model"];
const ANALYSIS_KEYS = [...RECIPE_KEYS, ...VERSUS_KEYS, "sweep"];
const DEFAULT_OPACITY = 0.4;
const WRITE_DELAY_MS = 120; // browsers limit how often a page may rewrite its history

/** The URL's query, which can be read, changed and watched. */
export class ViewState {
  #params;
  /** @type {{keys: string[], read: () => string, seen: string, callback: () => void}[]} */
  #watchers = [];
  #pendingWrite = 0;

  /**
   * @param {Setup} setup
   * @param {string} opening The query of the first view.
   * @param {string[]} defaultLayers
   */
  constructor(setup, opening, defaultLayers) {
    this.defaultLayers = defaultLayers;
    this.#params = new URLSearchParams(opening);
    /** The query of the first view, before any default was added. */
    this.opening = new URLSearchParams(opening);
    /** The keys that make the filter and the sort. */
    this.queryKeys = setup.query_keys;
    this.auditKeys = setup.audit_keys;
    addEventListener("popstate", () => {
      clearTimeout(this.#pendingWrite);
      this.#params = new URLSearchParams(location.search);
      this.#notify();
    });
  }

  /** @param {string} key */
  get(key) {
    return this.#params.get(key);
  }

  /** @param {string} key */
  all(key) {
    return this.#params.getAll(key);
  }

  /**
   * A number within limits, or null if the URL has none.
   * @param {string} key
   */
  number(key, low = -Infinity, high = Infinity) {
    const value = Number.parseFloat(this.get(key) ?? "");
    return Number.isFinite(value) ? clamp(value, low, high) : null;
  }

  /**
   * The part of the query that has these keys.
   * @param {string[]} keys
   */
  pick(keys) {
    return new URLSearchParams([...this.#params].filter(([key]) => isKeyIn(key, keys)));
  }

  /**
   * Whether the filter, the sort or the caption has one of some fields.
   * @param {string[]} keys
   */
  asks(keys) {
    const nested = this.all("and").flatMap((clause) => [...new URLSearchParams(clause).keys()]);
    const named = [this.get("caption") ?? "", (this.get("sort") ?? "").replace(/^-/, "")];
    return [...this.#params.keys(), ...nested, ...named].some((key) => keys.includes(key));
  }

  /** Whether any of them depends on the recipe. */
  get asksAudit() {
    return this.asks(this.auditKeys);
  }

  /** The filter and the sort, with the recipes if they depend on them. */
  get query() {
    return this.asksAudit ? this.auditedQuery : this.pick(this.queryKeys);
  }

  /** The filter and the sort, with the recipes. */
  get auditedQuery() {
    return this.pick([...this.queryKeys, ...ANALYSIS_KEYS]);
  }

  /** The names of the overlays that are on. */
  get layers() {
    const listed = this.get("layers")?.split(",") ?? this.defaultLayers;
    return new Set(listed.filter((layer) => layer !== "none"));
  }

  get opacity() {
    return this.number("opacity", 0, 1) ?? DEFAULT_OPACITY;
  }

  /**
   * The address of the view after some changes.
   * @param {Changes} changes
   */
  link(changes = {}) {
    // These characters are safe in a query, and a link reads better with them: ! , / = [ ]
    const text = String(this.#changed(changes)).replace(
      /%(21|2C|2F|3D|5B|5D)/g,
      decodeURIComponent,
    );
    return location.pathname + (text && `?${text}`);
  }

  /**
   * Go to a new view, from which Back returns.
   * @param {Changes} changes
   */
  go(changes) {
    const from = this.link();
    const to = this.link(changes);
    if (from === to) return;
    clearTimeout(this.#pendingWrite);
    history.replaceState(null, "", from);
    history.pushState(null, "", to);
    this.#params = this.#changed(changes);
    this.#notify();
  }

  /**
   * Adjust the present view, as a slider or scrolling does.
   * @param {Changes} changes
   */
  adjust(changes) {
    this.#params = this.#changed(changes);
    clearTimeout(this.#pendingWrite);
    this.#pendingWrite = setTimeout(() => {
      const link = this.link();
      if (link !== location.pathname + location.search) history.replaceState(null, "", link);
    }, WRITE_DELAY_MS);
    this.#notify();
  }

  /**
   * Change what the grid lists, which starts it from the top.
   * @param {Changes} changes
   */
  filter(changes) {
    this.go({ ...changes, at: null });
  }

  /** @param {string} layer */
  toggleLayer(layer) {
    const layers = toggled([...this.layers], layer);
    const usual = String(layers.toSorted()) === String(this.defaultLayers.toSorted());
    this.adjust({ layers: usual ? null : layers.join(",") || "none" });
  }

  /**
   * Call back now, and whenever one of the keys changes.
   * @param {string[]} keys
   * @param {() => void} callback
   */
  watch(keys, callback) {
    this.#follow(keys, () => this.#snapshot(keys), callback);
  }

  /**
   * As `watch`, and whenever `query` changes.
   * @param {string[]} keys
   * @param {() => void} callback
   */
  watchQuery(keys, callback) {
    const read = () => this.#snapshot(keys) + this.query;
    this.#follow([...keys, ...this.queryKeys, ...ANALYSIS_KEYS], read, callback);
  }

  /**
   * @param {string[]} keys
   * @param {() => string} read
   * @param {() => void} callback
   */
  #follow(keys, read, callback) {
    this.#watchers.push({ keys, read, seen: read(), callback });
    callback();
  }

  /**
   * Call back those who watch a key, because its value now has another meaning.
   * @param {string} key
   */
  repeat(key) {
    for (const { keys, callback } of this.#watchers) if (keys.includes(key)) callback();
  }

  /** Those of some keys, by default the URL's, that nothing on the page listens to. */
  unread(keys = [...new Set(this.#params.keys())]) {
    const known = this.#watchers.flatMap((watcher) => watcher.keys);
    return keys.filter((key) => !isKeyIn(key, known));
  }

  /** @param {string[]} keys */
  #snapshot(keys) {
    const own = this.pick(keys);
    own.sort();
    return String(own);
  }

  #notify() {
    for (const watcher of this.#watchers) {
      const now = watcher.read();
      if (now === watcher.seen) continue;
      watcher.seen = now;
      watcher.callback();
    }
  }

  /** @param {Changes} changes */
  #changed(changes) {
    const params = new URLSearchParams(this.#params);
    for (const [key, value] of Object.entries(changes)) {
      const [first, ...rest] = [value ?? []].flat().map(String);
      if (key === ATTRIBUTES) for (const own of this.pick([key]).keys()) params.delete(own);
      else if (first === undefined) params.delete(key);
      else params.set(key, first);
      for (const each of rest) params.append(key, each);
    }
    return params;
  }
}

/**
 * The list with a value added, or without it if it was there.
 * @param {string[]} values
 * @param {string} value
 */
export function toggled(values, value) {
  return values.includes(value) ? values.filter((each) => each !== value) : [...values, value];
}

/**
 * The changes that remove some keys.
 * @param {string[]} keys
 * @returns {Changes}
 */
export function cleared(keys) {
  return Object.fromEntries(keys.map((key) => [key, null]));
}
