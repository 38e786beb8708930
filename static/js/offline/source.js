// The source of an offline page. It answers from the data in the file.

import { bitmapOf, bytesOf, unpack, unpackAssignment } from "anchorscope/core/decode.js";
import { size } from "anchorscope/core/format.js";
import { clamp } from "anchorscope/core/numbers.js";
import { HttpSource } from "anchorscope/core/source.js";
import { sidesOf } from "anchorscope/draw/rect.js";
import { Anchors } from "anchorscope/lab/anchors.js";
import { heatmapOf } from "anchorscope/offline/heatmap.js";
import { Selector } from "anchorscope/offline/selection.js";
import { CHANGES, FALSE_KINDS, MEANINGS, outcomeName } from "anchorscope/predictions/kinds.js";

/** @import * as Api from "anchorscope/api.js" */
/** @import { Selection } from "anchorscope/core/decode.js" */
/** @import { Entry } from "anchorscope/offline/selection.js" */
/** @import { Scope } from "anchorscope/lab/anchors.js" */

const MOST_ASPECT_STEPS = 64; // either side of a square, as on the server
const MISSING_GREY = [128, 132, 142, 48]; // for an image that the export could not read
const PLAIN_TILE = {
  ...{ object: null, prediction: null, box: null, predicted_class: null, caption: null },
  ...{ flagged: false, flagged_boxes: [], specks: [] },
};

/** @param {string} url A `data:` one. */
const bitmapAt = (url) => bitmapOf(new Blob([bytesOf(url.slice(url.indexOf(",") + 1))]));

/**
 * The entries that the Objects mode lists: false positives only if nothing else is asked for.
 * @param {Entry[]} listed
 */
function crops(listed) {
  const objects = listed.filter(({ prediction }) => !prediction);
  return objects.length ? objects : listed;
}

/**
 * @param {Entry} entry
 * @returns {Api.Tile}
 */
function cropTile({ embedded: { item }, shape, facts, prediction }) {
  /** @type {(all: Api.Predicted | null) => Api.Predicted | null} */
  const narrowed = (all) =>
    all && {
      ...all,
      predictions: all.predictions.filter((each) =>
        prediction ? each === prediction : each.object_id === shape.id,
      ),
      missed: prediction ? [] : all.missed,
      baseline: prediction ? null : narrowed(all.baseline),
    };
  const title = prediction
    ? `${prediction.score.toFixed(2)} · ${outcomeName(prediction.outcome)}`
    : `${shape.box ? `${size(...sidesOf(shape))} px` : "no box"} · ${facts.verdict}`;
  return {
    ...PLAIN_TILE,
    item: item.id,
    object: prediction ? null : shape.id,
    prediction: prediction?.id ?? null,
    title,
    category: shape.category,
    window: facts.window,
    shapes: item.shapes.filter(({ id }) => id === shape.id),
    predicted: narrowed(item.predicted),
  };
}

/**
 * An image whose objects and predictions say whether they pass the query as well.
 * @param {Api.ItemView} item
 * @param {Entry[]} passing
 * @param {URLSearchParams} query
 * @returns {Api.ItemView}
 */
function marked(item, passing, query) {
  const { shapes, predicted } = item;
  const own = new Set(passing.map(({ shape, prediction }) => prediction ?? shape));
  const ids = new Set(passing.map(({ shape }) => shape.id));
  const byOutcome = query.has("outcome") || query.has("outcome!");
  const onlyFalse = passing.length > 0 && passing.every(({ prediction }) => prediction);
  /** @param {Api.Prediction} each */
  const passes = (each) =>
    each.outcome in FALSE_KINDS
      ? each.passes_filter && (!byOutcome || own.has(each))
      : each.passes_filter && !onlyFalse && ids.has(each.object_id ?? "");
  return {
    ...item,
    shapes: shapes.map((shape) => ({ ...shape, passes_filter: onlyFalse || own.has(shape) })),
    predicted: predicted && {
      ...predicted,
      predictions: predicted.predictions.map((each) => ({ ...each, passes_filter: passes(each) })),
    },
  };
}

/**
 * Answers as `HttpSource` does, from the file. The page hides the controls for the methods that are
 * not replaced here, such as those for editing the recipe.
 */
export class OfflineSource extends HttpSource {
  #contents;
  #dataset;
  #setup;
  #selector;
  /** @type {Map<string, {embedded: Api.EmbeddedImage, image: string | null}>} */
  #byId;

  /**
   * @param {Api.Offline} offline
   * @param {Api.DatasetView} dataset
   * @param {Api.Setup} setup
   */
  static async open(offline, dataset, setup) {
    const contents = JSON.parse(new TextDecoder().decode(await unpack(offline.contents)));
    return new OfflineSource(contents, offline.images, dataset, setup);
  }

  /**
   * @param {Api.Contents} contents
   * @param {Api.Offline["images"]} images
   * @param {Api.DatasetView} dataset
   * @param {Api.Setup} setup
   */
  constructor(contents, images, dataset, setup) {
    super("", dataset);
    this.#contents = contents;
    this.#dataset = dataset;
    this.#setup = setup;
    this.#selector = new Selector(contents, dataset);
    this.#byId = new Map(
      contents.embedded.map((embedded, k) => [embedded.item.id, { embedded, image: images[k] }]),
    );
  }

  /** @override @type {HttpSource["selection"]} */
  async selection(query) {
    const selector = this.#selector;
    const { categories, splits, has_objects: hasObjects } = this.#dataset;
    const { images, objects, falsePositives } = selector.select(query);
    const listings = selector
      .select(query, "split")
      .images.flatMap(({ item }) => [item.split, ...item.also_in]);
    const inSplits = Map.groupBy(listings, (name) => name);
    /** @type {Selection["counts"]} */
    const counts = {
      split: Object.fromEntries(splits.map((name) => [name, inSplits.get(name)?.length ?? 0])),
      crowd: selector.counts(query, "crowd", ["false", "true"]),
    };
    for (const [key, named] of Object.entries(this.#contents.ranges)) {
      counts[key] = selector.counts(query, key, Object.keys(named));
    }
    if (this.#dataset.predictions) {
      counts.outcome = selector.counts(query, "outcome", Object.keys({ ...MEANINGS, ...CHANGES }));
    }
    const ofRun = { wrong: ["false", "true"], outcome: ["fixed", "broken"] };
    for (const [key, choices] of this.#dataset.classifier ? Object.entries(ofRun) : []) {
      const choosing = (/** @type {string} */ value) => {
        const narrowed = new URLSearchParams(query);
        narrowed.set(key, value);
        return [value, selector.select(narrowed, `${key}!`).images.length];
      };
      counts[key] = Object.fromEntries(choices.map(choosing));
    }

    // A category's count is what choosing it would give, so the chosen ones are passed over.
    const wider = selector.select(query, "category", "supercategory", "match");
    const shown = query.get("match") === "all" ? new Set(images) : null;
    const listed = hasObjects
      ? wider.listed
          .filter(({ embedded }) => shown?.has(embedded) ?? true)
          .map(({ shape }) => shape.category)
      : wider.images.map(({ item }) => item.category);
    const inCategories = Map.groupBy(listed, (category) => category);
    /** @param {Api.EmbeddedImage} embedded */
    const steps = ({ item }) => {
      const exact = this.#setup.aspect_steps * Math.log2(item.width / item.height);
      return clamp(Math.round(exact), -MOST_ASPECT_STEPS, MOST_ASPECT_STEPS);
    };
    return {
      items: images.length,
      objects: objects.length,
      false_positives: falsePositives.length,
      categories: categories.map((_, number) => inCategories.get(number)?.length ?? 0),
      counts,
      aspects: Int8Array.from(images, steps),
    };
  }

  /** @override @type {HttpSource["tiles"]} */
  async tiles(query, { mode, start, count }) {
    const { images, listed } = this.#selector.select(query);
    if (mode === "objects")
      return crops(listed)
        .slice(start, start + count)
        .map(cropTile);
    const passing = Map.groupBy(listed, ({ embedded }) => embedded);
    return images.slice(start, start + count).map((embedded) => {
      const item = marked(embedded.item, passing.get(embedded) ?? [], query);
      return {
        ...PLAIN_TILE,
        item: item.id,
        title: item.file_name ?? item.id,
        category: item.category,
        window: [0, 0, item.width, item.height],
        shapes: item.shapes,
        predicted: item.predicted,
        predicted_class: embedded.predicted_class,
        flagged: embedded.flags.length > 0,
        flagged_boxes: embedded.flags.flatMap(({ box }) => (box ? [box] : [])),
      };
    });
  }

  /** @override @type {HttpSource["sheet"]} */
  async sheet(query, { start, count }) {
    const images = this.#selector.select(query).images.slice(start, start + count);
    const [height, width] = this.#dataset.packed_shape ?? [];
    const columns = this.#setup.sheet_columns;
    const canvas = new OffscreenCanvas(
      columns * width,
      Math.max(1, Math.ceil(images.length / columns)) * height,
    );
    const bitmaps = await Promise.all(images.map(({ item }) => this.image(item.id)));
    for (const [k, bitmap] of bitmaps.entries()) {
      canvas
        .getContext("2d")
        ?.drawImage(bitmap, (k % columns) * width, Math.floor(k / columns) * height);
      bitmap.close();
    }
    return createImageBitmap(canvas);
  }

  /** @override @type {HttpSource["thumbnail"]} */
  async thumbnail({ item, object, prediction }, side) {
    const { embedded } = this.#find(item);
    const whole = await this.image(item);
    const { width, height, shapes } = embedded.item;
    const facts =
      embedded.false_positives.find(({ id }) => id === prediction) ??
      embedded.objects[shapes.findIndex(({ id }) => id === object)];
    const [left, top, across, down] = facts?.window ?? [0, 0, width, height];
    // The window is in the pixels of the original, which the export may have made smaller.
    const scaleX = whole.width / width;
    const scaleY = whole.height / height;
    const x = Math.max(0, Math.round(left * scaleX));
    const y = Math.max(0, Math.round(top * scaleY));
    const w = Math.max(1, Math.round(across * scaleX));
    const h = Math.max(1, Math.round(down * scaleY));
    const [resizeWidth, resizeHeight] = [w, h].map((length) =>
      Math.ceil(length * Math.min(1, side / Math.max(w, h))),
    );
    const options = { resizeWidth, resizeHeight, resizeQuality: /** @type {const} */ ("medium") };
    return createImageBitmap(whole, x, y, w, h, options).finally(() => whole.close());
  }

  /** @override @type {HttpSource["image"]} */
  async image(item) {
    const { image } = this.#find(item);
    if (!image) return bitmapOf(new ImageData(Uint8ClampedArray.from(MISSING_GREY), 1));
    return bitmapAt(image);
  }

  /** @override @type {HttpSource["sampleImage"]} */
  async sampleImage(view) {
    return bitmapAt(this.#sample(view).image);
  }

  /** @override @type {HttpSource["item"]} */
  async item(id, query) {
    const ofSample = this.#contents.samples?.items.find((item) => item.id === id);
    if (ofSample && !this.#byId.has(id)) return ofSample;
    const { embedded } = this.#find(id);
    const passing = this.#selector.select(query).listed.filter((own) => own.embedded === embedded);
    return marked(embedded.item, passing, query);
  }

  /** @override @type {HttpSource["place"]} */
  async place({ item, object, prediction, mode }, query) {
    const { images, listed } = this.#selector.select(query);
    const plain = { object: null, prediction: null, box: null };
    /** @type {Api.TileId[]} */
    const tiles =
      mode === "objects"
        ? crops(listed).map((entry) => ({
            ...plain,
            item: entry.embedded.item.id,
            object: entry.shape.id || null,
            prediction: entry.prediction?.id ?? null,
          }))
        : images.map((embedded) => ({ ...plain, item: embedded.item.id }));
    const exact = tiles.findIndex(
      (tile) =>
        tile.item === item &&
        (tile.prediction ? tile.prediction === prediction : tile.object === object),
    );
    const here = exact < 0 ? tiles.findIndex((tile) => tile.item === item) : exact;
    return {
      position: here < 0 ? null : here,
      total: tiles.length,
      previous: tiles[here - 1] ?? null,
      next: tiles[here + 1] ?? null,
    };
  }

  /** @override @type {HttpSource["assignment"]} */
  async assignment(view) {
    const { assignment, heatmap, anchors, explanation } = await this.#lab(view);
    return { ...assignment, heatmap: heatmap(anchors.scope), explanation };
  }

  /** @override @type {HttpSource["levels"]} */
  async levels(view) {
    const { heatmap, anchors } = await this.#lab(view);
    const { level, shape } = anchors.scope;
    const scopes =
      level === null
        ? anchors.levels.map((_, number) => ({ level: number, shape }))
        : anchors.levels[level].shapes_wh.map((_, number) => ({ level, shape: number }));
    return scopes.map((scope) => ({ ...scope, heatmap: heatmap(scope) }));
  }

  /** @override @type {(kind: string, view: URLSearchParams) => Promise<any>} */
  async work(kind, view) {
    const { audit, samples } = this.#contents;
    if (kind === "training-samples") {
      if (samples?.object === view.get("object")) return samples.history;
      throw new Error("This file does not hold this object’s training samples.");
    }
    if (kind === "audit" || !audit) return audit;
    const [verdicts, causes] = [audit.verdicts, audit.cause_verdicts].map(Object.keys);
    return {
      verdict: this.#selector.counts(view, "verdict", verdicts),
      cause: this.#selector.counts(view, "cause", causes),
    };
  }

  /** @override @type {HttpSource["call"]} It is asked only for flags and training samples. */
  async call(_method, path, { params = new URLSearchParams() } = {}) {
    if (path === "training-sample") return this.#sample(params).view;
    return this.#byId.get(params.get("item") ?? "")?.embedded.flags ?? [];
  }

  /** @override */
  async snippet() {
    return this.#contents.snippet;
  }

  /** @override */
  async hasChanged() {
    return false;
  }

  /** @param {string} id */
  #find(id) {
    const found = this.#byId.get(id);
    if (!found) throw new Error(`This file has no image with the ID ${id}.`);
    return found;
  }

  /** @param {URLSearchParams} view */
  #sample(view) {
    const name = view.get("training_sample")?.match(/^\d+-\d+/)?.[0] ?? "";
    const found = this.#contents.samples?.by_name[name];
    if (!found) throw new Error(`This file does not hold the training sample ${name}.`);
    return found;
  }

  /**
   * An image's stored assignment, with a way to work out its heatmaps.
   * @param {URLSearchParams} view
   */
  async #lab(view) {
    const sample = view.has("training_sample") ? this.#sample(view) : null;
    const embedded = () => this.#find(view.get("item") ?? "").embedded;
    const { lab } = sample ?? embedded();
    if (!lab) throw new Error("This dataset has no objects.");
    const assignment = await unpackAssignment(lab.assignment);
    const anchors = new Anchors(assignment, view);
    if (!anchors.levels[anchors.scope.level ?? 0]) throw new Error("The recipe has no such level.");
    const takingPart = lab.taking_part ? new Uint8Array(await unpack(lab.taking_part)) : null;
    /** @type {{id: string, sample?: string}[]} A sample may have several boxes of one object. */
    const boxes = sample?.view.boxes ?? embedded().item.shapes;
    const own = boxes.filter(({ id }) => id === view.get("object"));
    const chosen = boxes.indexOf(
      own.find((box) => box.sample === view.get("training_sample")) ?? own[0],
    );
    const heatmap = (/** @type {Scope} */ scope) =>
      heatmapOf(anchors, takingPart, chosen < 0 ? null : chosen, scope);
    return { assignment, anchors, heatmap, explanation: lab.explanations[chosen] ?? null };
  }
}
