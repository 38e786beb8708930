// What the viewer has loaded for the image in the URL, and what the pointer is on.

import { MATCHING_KEYS } from "anchorscope/browse/filters.js";
import { dataset, gridMode, hasObjects, source, state } from "anchorscope/core/context.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { Latest, oneAtATime } from "anchorscope/core/timing.js";
import { inDrawingOrder } from "anchorscope/draw/shapes.js";
import { Anchors } from "anchorscope/lab/anchors.js";
import { trialBox } from "anchorscope/lab/trial.js";
import { loadOverlaps } from "anchorscope/predictions/overlaps.js";
import { nmsIsOn } from "anchorscope/predictions/sliders.js";

/** @import { ItemView, Place, Prediction, Shape } from "anchorscope/api.js" */
/** @import { Point } from "anchorscope/draw/rect.js" */
/** @import { Suppressed } from "anchorscope/predictions/draw.js" */
/** @typedef {"item" | "suppressed" | "chosen" | "place" | "anchors" | "hovered" | "pointer" | "busy"} Topic */

const ANCHOR_KEYS = [...RECIPE_KEYS, "level", "shape", "sample", "trial"];

/**
 * An image's objects under the filter or, if that is refused, without it.
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function itemOf(id, signal) {
  const { query } = state;
  try {
    return { item: await source.item(id, query, signal), filterError: null };
  } catch (error) {
    if (!query.size) throw error;
    const item = await source.item(id, state.pick(MATCHING_KEYS), signal);
    return { item, filterError: /** @type {Error} */ (error) };
  }
}

/** The viewer's model. Its parts read these fields, and hear of their changes through `on`. */
export class Viewing {
  /** @type {ItemView | null} */
  item = null;
  /** @type {ImageBitmap | null} */
  image = null;
  /** @type {Shape[]} In drawing order. */
  shapes = [];
  /** @type {Error | null} */
  error = null;
  /** @type {Error | null} Why the image is shown without the filter. */
  filterError = null;
  /** @type {Place | null} */
  place = null;
  /** @type {Anchors | null} */
  anchors = null;
  /** @type {Error | null} */
  anchorsError = null;
  /** @type {Suppressed} The predictions that NMS would remove. */
  suppressed = {};
  /** @type {Shape | Prediction | null} */
  hovered = null;
  /** @type {Point | null} Image pixels. */
  pointer = null;

  /** How many loads are in progress. */
  busy = 0;

  #events = new EventTarget();
  #items = new Latest();
  #places = new Latest();

  /** Start following the URL. Call it once the panels are listening. */
  start() {
    state.watchQuery(["item"], () => this.#loadItem());
    state.watchQuery(["item", "object", "prediction", "mode"], () => this.#loadPlace());
    state.watch(["object", "other", "prediction"], () => this.#emit("chosen"));
    state.watch(["object", ...ANCHOR_KEYS], this.#loadAnchors);
    state.watch(["nms", "nms_across"], this.#loadSuppressed);
  }

  /**
   * Call back whenever one of the topics changes.
   * @param {Topic[]} topics
   * @param {() => void} callback
   */
  on(topics, callback) {
    for (const topic of topics) this.#events.addEventListener(topic, callback);
  }

  /** Whether what is loaded is the image that the URL names. */
  get isCurrent() {
    return this.item !== null && this.item.id === state.get("item");
  }

  /** The object that the URL names. */
  get chosen() {
    return this.item?.shapes.find((shape) => shape.id === state.get("object")) ?? null;
  }

  get predictions() {
    return this.item?.predicted?.predictions ?? [];
  }

  /** The prediction that the URL names. */
  get prediction() {
    return this.predictions.find(({ id }) => id === state.get("prediction")) ?? null;
  }

  /** A second object to compare with the chosen one. */
  get other() {
    return this.item?.shapes.find((shape) => shape.id === state.get("other")) ?? null;
  }

  /** The index in the assignment of the chosen object, or else of the trial box, which is last. */
  get chosenNumber() {
    const { item, chosen } = this;
    if (item && chosen) return item.shapes.indexOf(chosen);
    return item && trialBox() ? item.shapes.length : null;
  }

  /** The index of the anchor that the URL names, if the assignment has it. */
  get chosenAnchor() {
    const index = state.number("anchor");
    return index !== null && this.anchors?.labels[index] !== undefined ? index : null;
  }

  /**
   * The prediction for which NMS would remove this one, if any.
   * @param {Prediction} prediction
   */
  suppressorOf({ id }) {
    return this.predictions.find((other) => other.id === this.suppressed[id]?.by);
  }

  /**
   * An object's category and ID.
   * @param {number} number A place in the assignment.
   */
  nameOf(number) {
    const shape = this.item?.shapes[number];
    return shape ? `${dataset.categories[shape.category].name} ${shape.id}` : "trial box";
  }

  /** @param {Shape | null} shape */
  choose(shape) {
    state.adjust({ object: shape?.id ?? null, prediction: null, other: null, anchor: null });
  }

  /** @param {Prediction | null} prediction The object that it is about is chosen with it. */
  choosePrediction(prediction) {
    const { id = null, object_id = null } = prediction ?? {};
    state.adjust({ prediction: id, object: object_id, other: null, anchor: null });
  }

  /** @param {number} anchor If no object is chosen, the anchor's best is chosen with it. */
  chooseAnchor(anchor) {
    const number = this.anchors?.best(anchor, this.chosenNumber).object ?? -1;
    state.adjust({ anchor, object: this.item?.shapes[number]?.id ?? null });
  }

  /** @param {Shape | Prediction | null} shape */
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

  /** The parameters that name this image's assignment. */
  get anchorView() {
    const view = state.pick(["item", "object", ...ANCHOR_KEYS]);
    if (!this.chosen) view.delete("object");
    if (!trialBox()) view.delete("trial");
    return view;
  }

  /**
   * Count a load as in progress until it settles.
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

  /** Ask again for all that the URL alone does not decide. */
  refresh() {
    this.#loadItem();
    this.#loadPlace();
  }

  #loadItem() {
    const id = state.get("item");
    if (id === null) {
      this.#items.cancel();
      return this.#show(null, null, null);
    }
    const kept = this.isCurrent ? this.image : null; // a slider changes no pixel
    this.#items.run(
      (signal) => this.track(Promise.all([itemOf(id, signal), kept ?? source.image(id, signal)])),
      ([{ item, filterError }, image]) => this.#show(item, image, null, filterError),
      (error) => this.#show(null, null, error),
    );
  }

  /**
   * @param {ItemView | null} item
   * @param {ImageBitmap | null} image
   * @param {Error | null} error
   * @param {Error | null} filterError
   */
  #show(item, image, error, filterError = null) {
    if (!image || image !== this.image) {
      this.image?.close();
      this.anchors = null;
      this.anchorsError = null;
      this.suppressed = {};
    }
    this.item = item;
    this.image = image;
    this.error = error;
    this.filterError = filterError;
    this.hovered = null;
    this.shapes = inDrawingOrder(item?.shapes ?? []);
    this.#emit("item");
    if (this.anchors) this.#emit("anchors");
    else this.#loadAnchors();
    this.#loadSuppressed();
  }

  /** Ask where the image lies in the grid's order. */
  #loadPlace() {
    const item = state.get("item");
    const mode = gridMode();
    if (item === null) return this.#places.cancel();
    const object = mode === "objects" ? state.get("object") : null;
    const prediction = mode === "objects" ? state.get("prediction") : null;
    /** @param {Place | null} place */
    const show = (place) => {
      this.place = place;
      this.#emit("place");
    };
    this.place = null;
    this.#places.run(
      (signal) => this.track(source.place({ item, object, prediction, mode }, state.query, signal)),
      show,
      () => show(null),
    );
  }

  #loadAnchors = oneAtATime(async () => {
    if (!hasObjects || !this.isCurrent) return;
    const { image } = this; // the item is loaded again with each change of the filter
    const view = this.anchorView;
    const outcome = await this.track(source.assignment(view)).then(
      (assignment) => ({ anchors: new Anchors(assignment, view), anchorsError: null }),
      (error) => ({ anchors: null, anchorsError: error }),
    );
    if (image !== this.image) return;
    Object.assign(this, outcome);
    this.#emit("anchors");
  });

  #loadSuppressed = oneAtATime(async () => {
    const { item } = this;
    if (!item?.predicted || !this.isCurrent) return;
    const overlaps = nmsIsOn() ? await this.track(loadOverlaps()).catch(() => null) : null;
    if (item !== this.item) return;
    this.suppressed = overlaps?.suppressed ?? {};
    this.#emit("suppressed");
  });

  /** @param {Topic} topic */
  #emit(topic) {
    this.#events.dispatchEvent(new Event(topic));
  }
}
