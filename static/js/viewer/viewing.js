// What the viewer has loaded for the image in the URL, and what the pointer is on.

import { MATCHING_KEYS, successorOf } from "anchorscope/browse/filters.js";
import {
  dataset,
  edits,
  gridMode,
  hasObjects,
  hasServer,
  source,
  state,
} from "anchorscope/core/context.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { Latest, oneAtATime } from "anchorscope/core/timing.js";
import { inDrawingOrder } from "anchorscope/draw/shapes.js";
import { Anchors } from "anchorscope/lab/anchors.js";
import { loadSample, RUN_KEYS, sampleView, withSample } from "anchorscope/lab/sample.js";
import { trialBox } from "anchorscope/lab/trial.js";
import { loadOverlaps } from "anchorscope/predictions/overlaps.js";
import { nmsIsOn } from "anchorscope/predictions/sliders.js";
import { catchUpWith } from "anchorscope/saved/store.js";

/** @import { CategoryView, ItemView, Place, Prediction, SampleBox, SampleView, Shape } from "anchorscope/api.js" */
/** @import { Point } from "anchorscope/draw/rect.js" */
/** @import { Suppressed } from "anchorscope/predictions/draw.js" */
/** @typedef {"item" | "suppressed" | "chosen" | "place" | "anchors" | "hovered" | "pointer" | "busy"} Topic */

const ANCHOR_KEYS = [...RECIPE_KEYS, "level", "shape", "sample", "trial", "heat"];

/** What tells the picture that the URL names from any other: a sample, or else an image. */
const pictureKey = () => String(sampleView() ?? state.pick(["item"]));

/**
 * @template {{id: string}} T
 * @param {T[]} things
 * @param {string | null} id
 */
const withId = (things, id) => (id !== null && things.find((thing) => thing.id === id)) || null;

/** @param {URLSearchParams} view */
function anchorsOf(view) {
  return source.assignment(view).then(
    (assignment) => ({ anchors: new Anchors(assignment, view), anchorsError: null }),
    (error) => ({ anchors: null, anchorsError: error }),
  );
}

/**
 * An image's objects under the filter or, if that is refused, without it.
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function itemOf(id, signal) {
  const { query } = state;
  try {
    const item = await source.item(id, query, signal);
    await catchUpWith([item, ...item.shapes]);
    return { item, filterError: null };
  } catch (error) {
    if (!query.size) throw error;
    const item = await source.item(id, state.pick(MATCHING_KEYS), signal);
    return { item, filterError: /** @type {Error} */ (error) };
  }
}

/** The viewer's model. Its parts read these fields, and hear of their changes through `on`. */
export class Viewing {
  /** @type {ItemView | null} While a training sample is shown, its size and shapes are that one's. */
  item = null;
  /** @type {SampleView | null} */
  sample = null;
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
  /** @type {number | null} A point or a query, whose predicted box is shown. */
  hoveredAnchor = null;
  /** @type {Point | null} Image pixels. */
  pointer = null;

  /** @type {{box: number[], label: string}[]} Flagged boxes that are no objects. */
  flaggedBoxes = [];

  /** How many loads are in progress. */
  busy = 0;

  /** Whether the objects have been edited since their anchors were asked for. */
  #isEdited = false;
  #events = new EventTarget();
  #items = new Latest();
  #places = new Latest();
  /** The `pictureKey` of what was last asked for, and of what is shown. */
  #picture = { asked: "", shown: "" };
  /** @type {Map<Shape | Prediction | null, SampleBox | undefined>} */
  #boxes = new Map();

  /** Start following the URL. Call it once the panels are listening. */
  start() {
    state.watchQuery(["item"], () => this.#loadItem());
    state.watchQuery(["item", "object", "prediction", "mode"], () => this.#loadPlace());
    state.watch(["training_sample", ...RUN_KEYS], () => {
      if (pictureKey() !== this.#picture.asked) this.#loadItem();
    });
    state.watch(["object", "other", "prediction", "training_sample"], () => this.#emit("chosen"));
    state.watch(["object", "training_sample", ...ANCHOR_KEYS], this.#loadAnchors);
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

  /** Whether what is loaded is the image, or the sample, that the URL names. */
  get isCurrent() {
    return this.item?.id === state.get("item") && this.#picture.shown === pictureKey();
  }

  /** The object that the URL names. A sample may have several boxes of it. */
  get chosen() {
    const id = state.get("object");
    const own = (id !== null && this.item?.shapes.filter((shape) => shape.id === id)) || [];
    const name = state.get("training_sample");
    return own.find((shape) => this.boxOf(shape)?.sample === name) ?? own[0] ?? null;
  }

  /**
   * What the training sample that is shown has done to a shape.
   * @param {Shape | Prediction | null} shape
   */
  boxOf(shape) {
    return this.#boxes.get(shape);
  }

  /** In drawing order. Of a sample's boxes that are out of view, only one that is asked for. */
  get drawnShapes() {
    const asked = [this.chosen, this.hovered];
    return this.shapes.filter(
      (shape) => this.boxOf(shape)?.in_view !== false || asked.includes(shape),
    );
  }

  /**
   * The URL's changes that name a shape. In a sample, it may be of another image.
   * @param {Shape | null} shape
   * @returns {Record<string, string | null>}
   */
  keysOf(shape) {
    const box = this.boxOf(shape);
    if (!box || !this.sample) return { object: shape?.id ?? null };
    return {
      item: this.sample.images[box.image].item,
      object: box.id,
      training_sample: box.sample,
    };
  }

  get predictions() {
    return this.item?.predicted?.predictions ?? [];
  }

  /** The prediction that the URL names. */
  get prediction() {
    return withId(this.predictions, state.get("prediction"));
  }

  /** A second object to compare with the chosen one. */
  get other() {
    return withId(this.item?.shapes ?? [], state.get("other"));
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
    return withId(this.predictions, this.suppressed[id]?.by ?? null);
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
    state.adjust({ ...this.keysOf(shape), prediction: null, other: null, anchor: null });
  }

  /** @param {Prediction | null} prediction The object that it is about is chosen with it. */
  choosePrediction(prediction) {
    const { id = null, object_id = null } = prediction ?? {};
    state.adjust({ prediction: id, object: object_id, other: null, anchor: null });
  }

  /** @param {number} anchor If no object is chosen, the anchor's best is chosen with it. */
  chooseAnchor(anchor) {
    const number = this.anchors?.best(anchor, this.chosenNumber).object ?? -1;
    state.adjust({ anchor, ...this.keysOf(this.item?.shapes[number] ?? null) });
  }

  /**
   * @param {Shape | Prediction | null} shape
   * @param {number | null} anchor
   */
  hover(shape, anchor = null) {
    if (shape === this.hovered && anchor === this.hoveredAnchor) return;
    this.hoveredAnchor = anchor;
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
    const inSample = sampleView() ? ["training_sample", ...RUN_KEYS] : [];
    const view = state.pick(["item", "object", ...ANCHOR_KEYS, ...inSample]);
    if (!this.chosen && !inSample.length) view.delete("object");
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

  /**
   * Load the image's objects again. Until they come, those that are shown get their new categories.
   * @param {CategoryView[]} before
   */
  followEdit(before) {
    for (const thing of this.item ? [this.item, ...this.shapes, ...this.predictions] : []) {
      const old = thing.category === null ? undefined : before[thing.category];
      if (old) thing.category = Math.max(successorOf(old), 0);
    }
    this.#isEdited = true;
    this.refresh();
  }

  #loadItem() {
    const id = state.get("item");
    const view = sampleView();
    this.#picture.asked = pictureKey();
    if (id === null) {
      this.#items.cancel();
      return this.#show({});
    }
    // A slider changes no pixel, nor does choosing an object of a sample's other image.
    const kept = this.#picture.shown === this.#picture.asked ? this.image : null;
    /** @param {AbortSignal} signal */
    const load = (signal) =>
      Promise.all([
        itemOf(id, signal),
        kept ?? (view ? source.sampleImage(view, signal) : source.image(id, signal)),
        view && loadSample(view, signal),
        view && anchorsOf(this.anchorView), // or the heatmap would flash at each step
      ]);
    this.#items.run(
      (signal) => this.track(load(signal)),
      ([own, image, sample, anchors]) => this.#show({ ...own, image, sample, ...anchors }),
      (error) => this.#show({ error }),
    );
  }

  /** @param {Partial<Pick<Viewing, "item" | "image" | "sample" | "anchors" | "error" | "filterError">>} loaded */
  #show({ item = null, image = null, sample = null, anchors, error = null, filterError = null }) {
    if (!image || image !== this.image) {
      this.image?.close();
      this.anchors = null;
      this.anchorsError = null;
      this.suppressed = {};
    }
    this.#picture.shown = this.#picture.asked;
    this.item = item && sample ? withSample(item, sample) : item;
    this.sample = sample;
    this.#boxes = new Map(sample && this.item?.shapes.map((shape, k) => [shape, sample.boxes[k]]));
    this.anchors = anchors ?? (this.#isEdited ? null : this.anchors);
    this.#isEdited = false;
    this.image = image;
    this.error = error;
    this.filterError = filterError;
    this.hovered = null;
    this.hoveredAnchor = null;
    this.shapes = inDrawingOrder(this.item?.shapes ?? []);
    this.#emit("item");
    if (this.anchors) this.#emit("anchors");
    if (String(this.anchors?.view) !== String(this.anchorView)) this.#loadAnchors();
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
    const revision = edits?.revision;
    const outcome = await this.track(anchorsOf(this.anchorView));
    if (image !== this.image || revision !== edits?.revision) return;
    Object.assign(this, outcome, { hoveredAnchor: null });
    this.#emit("anchors");
  });

  #loadSuppressed = oneAtATime(async () => {
    const { item } = this;
    if (!item?.predicted || !this.isCurrent) return;
    const overlaps =
      hasServer && nmsIsOn() ? await this.track(loadOverlaps()).catch(() => null) : null;
    if (item !== this.item) return;
    this.suppressed = overlaps?.suppressed ?? {};
    this.#emit("suppressed");
  });

  /** @param {Topic} topic */
  #emit(topic) {
    this.#events.dispatchEvent(new Event(topic));
  }
}
