// What the viewer has loaded for the picture in the URL, and what the pointer is on.

import { gridMode, hasObjects, source, state } from "anchorscope/core/context.js";
import { Latest, oneAtATime } from "anchorscope/core/timing.js";
import { inDrawingOrder } from "anchorscope/draw/shapes.js";
import { Anchors } from "anchorscope/lab/anchors.js";

/** @import { Item, Place, Point, Shape } from "anchorscope/core/types.js" */
/** @typedef {"item" | "chosen" | "place" | "anchors" | "hovered" | "pointer" | "busy"} Topic */

export const RECIPE_KEYS = ["recipe", "set"];
const ANCHOR_KEYS = [...RECIPE_KEYS, "level", "shape", "sample"];

export class Viewing {
  /** @type {Item | null} */
  item = null;
  /** @type {ImageBitmap | null} */
  picture = null;
  /** @type {Shape[]} In drawing order. */
  shapes = [];
  /** @type {Error | null} */
  error = null;
  /** @type {Place | null} */
  place = null;
  /** @type {Anchors | null} */
  anchors = null;
  /** @type {Error | null} */
  anchorsError = null;
  /** @type {Shape | null} */
  hovered = null;
  /** @type {Point | null} Picture pixels. */
  pointer = null;

  /** How many loads are under way. */
  busy = 0;

  #events = new EventTarget();
  #items = new Latest();
  #places = new Latest();

  /** Start following the URL. Call it once the panels are listening. */
  start() {
    state.watch(["item", ...state.queryKeys], () => this.load());
    state.watch(["item", "object", "mode", ...state.queryKeys], () => this.#loadPlace());
    state.watch(["object"], () => this.#emit("chosen"));
    state.watch(["object", ...ANCHOR_KEYS], this.#loadAnchors);
  }

  /**
   * @param {Topic[]} topics
   * @param {() => void} callback
   */
  on(topics, callback) {
    for (const topic of topics) this.#events.addEventListener(topic, callback);
  }

  /** Whether what is loaded is the picture that the URL names. */
  get current() {
    return this.item !== null && this.item.id === state.get("item");
  }

  get chosen() {
    return this.item?.shapes.find((shape) => shape.id === state.get("object")) ?? null;
  }

  /** The chosen object's place in the assignment, or null. */
  get chosenNumber() {
    return this.chosen && this.item ? this.item.shapes.indexOf(this.chosen) : null;
  }

  /** @param {Shape | null} shape */
  choose(shape) {
    state.adjust({ object: shape?.id ?? null, anchor: null });
  }

  /** @param {Shape | null} shape */
  hover(shape) {
    if (shape === this.hovered) return;
    this.hovered = shape;
    this.#emit("hovered");
  }

  /** @param {Point | null} point */
  point(point) {
    this.pointer = point;
    this.#emit("pointer");
  }

  /** The parameters that name this picture's assignment. */
  get anchorView() {
    return state.pick(["item", ...(this.chosen ? ["object"] : []), ...ANCHOR_KEYS]);
  }

  /**
   * Count a load as under way until it settles.
   * @template T
   * @param {Promise<T>} load
   */
  async track(load) {
    this.busy += 1;
    this.#emit("busy");
    try {
      return await load;
    } finally {
      this.busy -= 1;
      this.#emit("busy");
    }
  }

  load() {
    const id = state.get("item");
    if (id === null) {
      this.#items.cancel();
      return this.#show(null, null, null);
    }
    this.#items.run(
      (signal) =>
        this.track(Promise.all([source.item(id, state.query, signal), source.picture(id, signal)])),
      ([item, picture]) => this.#show(item, picture, null),
      (error) => this.#show(null, null, error),
    );
  }

  /**
   * @param {Item | null} item
   * @param {ImageBitmap | null} picture
   * @param {Error | null} error
   */
  #show(item, picture, error) {
    this.picture?.close();
    Object.assign(this, { item, picture, error, anchors: null, anchorsError: null, hovered: null });
    this.shapes = inDrawingOrder(item?.shapes ?? []);
    this.#emit("item");
    this.#loadAnchors();
  }

  #loadPlace() {
    const [item, mode] = [state.get("item"), gridMode()];
    if (item === null) return this.#places.cancel();
    const object = mode === "objects" ? state.get("object") : null;
    /** @param {Place | null} place */
    const show = (place) => {
      this.place = place;
      this.#emit("place");
    };
    this.place = null;
    this.#places.run(
      (signal) => this.track(source.place({ item, object, mode }, state.query, signal)),
      show,
      () => show(null),
    );
  }

  #loadAnchors = oneAtATime(async () => {
    if (!hasObjects || !this.current) return;
    const [item, view] = [this.item, this.anchorView];
    let [anchors, anchorsError] = [this.anchors, this.anchorsError];
    try {
      [anchors, anchorsError] = [
        new Anchors(await this.track(source.assignment(view, undefined)), view),
        null,
      ];
    } catch (error) {
      [anchors, anchorsError] = [null, /** @type {Error} */ (error)];
    }
    if (item !== this.item) return;
    Object.assign(this, { anchors, anchorsError });
    this.#emit("anchors");
  });

  /** @param {Topic} topic */
  #emit(topic) {
    this.#events.dispatchEvent(new Event(topic));
  }
}
