// What the viewer has loaded for the picture in the URL, and what the pointer is on.

import { dataset, gridMode, hasObjects, source, state } from "anchorscope/core/context.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { Latest, oneAtATime } from "anchorscope/core/timing.js";
import { inDrawingOrder } from "anchorscope/draw/shapes.js";
import { Anchors } from "anchorscope/lab/anchors.js";
import { trialBox } from "anchorscope/lab/trial.js";

/** @import { Item, Place, Point, Shape } from "anchorscope/core/types.js" */
/** @typedef {"item" | "chosen" | "place" | "anchors" | "hovered" | "pointer" | "busy"} Topic */

const ANCHOR_KEYS = [...RECIPE_KEYS, "level", "shape", "sample", "trial"];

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
    state.watch(["item", ...state.queryKeys], () => this.#loadItem());
    state.watchQuery(["item", "object", "mode"], () => this.loadPlace());
    state.watch(["object", "other"], () => this.#emit("chosen"));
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

  /** A second object to compare with the chosen one. */
  get other() {
    return this.item?.shapes.find((shape) => shape.id === state.get("other")) ?? null;
  }

  /** The place in the assignment of the chosen object, or else of the trial box, which is last. */
  get chosenNumber() {
    const { item, chosen } = this;
    if (item && chosen) return item.shapes.indexOf(chosen);
    return item && trialBox() ? item.shapes.length : null;
  }

  get chosenAnchor() {
    const index = state.number("anchor");
    return index !== null && this.anchors?.labels[index] !== undefined ? index : null;
  }

  /** @param {number} number A place in the assignment. */
  nameOf(number) {
    const shape = this.item?.shapes[number];
    return shape ? `${dataset.categories[shape.category].name} ${shape.id}` : "trial box";
  }

  /** @param {Shape | null} shape */
  choose(shape) {
    state.adjust({ object: shape?.id ?? null, other: null, anchor: null });
  }

  /** @param {number} anchor If no object is chosen, the anchor's best is chosen with it. */
  chooseAnchor(anchor) {
    const number = this.anchors?.best(anchor, this.chosenNumber).object ?? -1;
    state.adjust({ anchor, object: this.item?.shapes[number]?.id ?? null });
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
    const view = state.pick(["item", "object", ...ANCHOR_KEYS]);
    if (!this.chosen) view.delete("object");
    if (!trialBox()) view.delete("trial");
    return view;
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

  retry() {
    this.#loadItem();
    this.loadPlace();
  }

  #loadItem() {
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

  loadPlace() {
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
    const outcome = await this.track(source.assignment(view, undefined)).then(
      (assignment) => ({ anchors: new Anchors(assignment, view), anchorsError: null }),
      (error) => ({ anchors: null, anchorsError: error }),
    );
    if (item !== this.item) return;
    Object.assign(this, outcome);
    this.#emit("anchors");
  });

  /** @param {Topic} topic */
  #emit(topic) {
    this.#events.dispatchEvent(new Event(topic));
  }
}
