// The source of an offline page. It answers from the data in the file.

import { bitmapOf, bytesOf, unpack, unpackAssignment } from "anchorscope/core/decode.js";
import { size } from "anchorscope/core/format.js";
import { clamp } from "anchorscope/core/numbers.js";
import { HttpSource } from "anchorscope/core/source.js";
import { Anchors } from "anchorscope/lab/anchors.js";
import { heatmapOf } from "anchorscope/offline/heatmap.js";
import { Selector } from "anchorscope/offline/selection.js";

/** @import * as Api from "anchorscope/api.js" */
/** @import { Selection } from "anchorscope/core/decode.js" */
/** @import { Scope } from "anchorscope/lab/anchors.js" */

const MOST_ASPECT_STEPS = 64; // either side of a square, as on the server
const MISSING_GREY = [128, 132, 142, 48]; // for an image that the export could not read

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
    const { images, objects } = selector.select(query);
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

    // A category's count is what choosing it would give, so the chosen ones are passed over.
    const wider = selector.select(query, "category", "supercategory", "match");
    const shown = query.get("match") === "all" ? new Set(images) : null;
    const listed = hasObjects
      ? wider.objects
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
      false_positives: 0,
      categories: categories.map((_, number) => inCategories.get(number)?.length ?? 0),
      counts,
      aspects: Int8Array.from(images, steps),
    };
  }

  /** @override @type {HttpSource["tiles"]} */
  async tiles(query, { mode, start, count }) {
    const { images, objects } = this.#selector.select(query);
    const plain = {
      predicted: null,
      prediction: null,
      flagged: false,
      predicted_class: null,
      caption: null,
    };
    if (mode === "objects") {
      return objects.slice(start, start + count).map(({ embedded, shape, facts }) => ({
        ...plain,
        item: embedded.item.id,
        object: shape.id,
        title: `${shape.box ? `${size(shape.box[2], shape.box[3])} px` : "no box"} · ${facts.verdict}`,
        category: shape.category,
        window: facts.window,
        shapes: [shape],
      }));
    }
    const matching = new Set(objects.map(({ shape }) => shape));
    return images.slice(start, start + count).map(({ item }) => ({
      ...plain,
      item: item.id,
      object: null,
      title: item.file_name ?? item.id,
      category: item.category,
      window: [0, 0, item.width, item.height],
      shapes: item.shapes.map((shape) => ({ ...shape, passes_filter: matching.has(shape) })),
    }));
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
  async thumbnail({ item, object }, side) {
    const { embedded } = this.#find(item);
    const whole = await this.image(item);
    const { width, height, shapes } = embedded.item;
    const facts = embedded.objects[shapes.findIndex(({ id }) => id === object)];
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
    const base64 = image.slice(image.indexOf(",") + 1);
    return bitmapOf(new Blob([bytesOf(base64)]));
  }

  /** @override @type {HttpSource["item"]} */
  async item(id, query) {
    const { item } = this.#find(id).embedded;
    const matching = new Set(this.#selector.select(query).objects.map(({ shape }) => shape));
    return {
      ...item,
      shapes: item.shapes.map((shape) => ({ ...shape, passes_filter: matching.has(shape) })),
    };
  }

  /** @override @type {HttpSource["place"]} */
  async place({ item, object, mode }, query) {
    const { images, objects } = this.#selector.select(query);
    /** @type {Api.TileId[]} */
    const tiles =
      mode === "objects"
        ? objects.map(({ embedded, shape }) => ({
            item: embedded.item.id,
            object: shape.id,
            prediction: null,
          }))
        : images.map((embedded) => ({ item: embedded.item.id, object: null, prediction: null }));
    const exact = tiles.findIndex((tile) => tile.item === item && tile.object === object);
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
    const { audit } = this.#contents;
    if (kind === "audit" || !audit) return audit;
    const [verdicts, causes] = [audit.verdicts, audit.cause_verdicts].map(Object.keys);
    return {
      verdict: this.#selector.counts(view, "verdict", verdicts),
      cause: this.#selector.counts(view, "cause", causes),
    };
  }

  /** @override @type {HttpSource["call"]} The viewer's flags are all that it is asked for. */
  async call(_method, _path, parts) {
    return this.#find(parts?.params?.get("item") ?? "").embedded.flags;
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

  /**
   * An image's stored assignment, with a way to work out its heatmaps.
   * @param {URLSearchParams} view
   */
  async #lab(view) {
    const { item, lab } = this.#find(view.get("item") ?? "").embedded;
    if (!lab) throw new Error("This dataset has no objects.");
    const assignment = await unpackAssignment(lab.assignment);
    const anchors = new Anchors(assignment, view);
    if (!anchors.levels[anchors.scope.level ?? 0]) throw new Error("The recipe has no such level.");
    const takingPart = lab.taking_part ? new Uint8Array(await unpack(lab.taking_part)) : null;
    const chosen = item.shapes.findIndex(({ id }) => id === view.get("object"));
    const heatmap = (/** @type {Scope} */ scope) =>
      heatmapOf(anchors, takingPart, chosen < 0 ? null : chosen, scope);
    return { assignment, anchors, heatmap, explanation: lab.explanations[chosen] ?? null };
  }
}
