// The query, run on the images of an offline page. `app/core/selection.py` is its model.

import {
  AMONG_KEYS,
  ATTRIBUTES,
  fieldOf,
  isKeyIn,
  isTrue,
  NOT,
  namesIn,
  readAmong,
  splitValues,
} from "anchorscope/core/query.js";
import { sidesOf } from "anchorscope/draw/rect.js";
import { changeOf } from "anchorscope/predictions/kinds.js";

/** @import { Contents, DatasetView, EmbeddedImage, ObjectFacts, Prediction, Shape } from "anchorscope/api.js" */
/** @typedef {{embedded: EmbeddedImage, shape: Shape, facts: ObjectFacts, prediction?: Prediction}} Entry One object, or one false positive. */

const MEASURED = /** @type {const} */ (["best_iou", "positives", "input_width", "input_height"]);
/** The server reads these filters' values without regard to case, or to what joins their words. */
const WORD_KEYS = ["verdict", "cause", "match", "size", "aspect", "outcome"];
/** @type {ObjectFacts} Of a false positive that lies on no object. */
const NO_FACTS = {
  ...{ window: [0, 0, 1, 1], verdict: "", cause: null, best_iou: null, positives: NaN },
  ...{ input_width: null, input_height: null, uses: [] },
};

export class Selector {
  #contents;
  #dataset;
  #names;
  /** @type {Entry[]} Those that passed the export's own filter, in its order. */
  #entries;
  /** @type {Entry[]} Likewise. */
  #falsePositives;

  /**
   * @param {Contents} contents
   * @param {DatasetView} dataset
   */
  constructor(contents, dataset) {
    this.#contents = contents;
    this.#dataset = dataset;
    this.#names = namesIn(dataset);
    const all = contents.embedded.flatMap((embedded) =>
      embedded.item.shapes.map((shape, k) => ({ embedded, shape, facts: embedded.objects[k] })),
    );
    const byId = new Map(all.map((entry) => [entry.shape.id, entry]));
    this.#entries = contents.object_order.flatMap((id) => byId.get(id) ?? []);
    this.#falsePositives = contents.embedded
      .flatMap((embedded) => embedded.false_positives.map((own) => ({ embedded, own })))
      .sort((a, b) => a.own.place - b.own.place)
      .flatMap(({ embedded, own }) => falseEntry(embedded, own) ?? []);
  }

  /**
   * The images and the objects that pass a query, in the export's order.
   * @param {URLSearchParams} query
   * @param {string[]} leftOut Keys to pass over.
   * @returns {{images: EmbeddedImage[], objects: Entry[], falsePositives: Entry[], listed: Entry[]}}
   *   `listed` has both kinds of entry, as far as the query asks for them.
   */
  select(query, ...leftOut) {
    const { categories, has_objects: hasObjects } = this.#dataset;
    const needsServer = [...query.keys()].find((key) => isKeyIn(key, ["and", ATTRIBUTES]));
    if (needsServer) {
      throw new Error(
        `This file cannot filter by ${needsServer}. Open the dataset in Anchorscope.`,
      );
    }
    const asked = new Map([...query.keys()].map((key) => [key, this.#valuesOf(query, key)]));
    /** @param {string} key */
    const values = (key) =>
      (!(leftOut.includes(fieldOf(key)) || leftOut.includes(key)) && asked.get(key)) || [];
    /** @type {(key: string, field: "name" | "supercategory") => ((category: number | null) => boolean)[]} */
    const termsOf = (key, field) =>
      values(key).map(
        (name) => (category) => category !== null && categories[category][field] === name,
      );

    const [match] = values("match");
    const named = [...termsOf("category", "name"), ...termsOf("supercategory", "supercategory")];
    const terms = match === "none" ? [] : named;
    const excluded = [...termsOf("without", "name"), ...(match === "none" ? named : [])];
    const tests = this.#objectTests(values);
    if (terms.length) tests.push(({ shape }) => terms.some((term) => term(shape.category)));
    const negated = [
      ...termsOf("category!", "name"),
      ...termsOf("supercategory!", "supercategory"),
    ];
    if (!hasObjects) excluded.push(...negated);
    else if (negated.length)
      tests.push(({ shape }) => !negated.some((term) => term(shape.category)));
    const wanted = termsOf("without!", "name");
    const byOutcome = hasObjects && values("outcome").length + values("outcome!").length > 0;
    const candidates = byOutcome ? [...this.#entries, ...this.#falsePositives] : this.#entries;
    const passing = candidates.filter((entry) => tests.every((test) => test(entry)));
    const passingIn = Map.groupBy(passing, (entry) => entry.embedded);
    const among = query.getAll("among").map((other) => this.#imagesAmong(query, other, leftOut));

    const images = this.#contents.embedded.filter((embedded) => {
      const { category, shapes } = embedded.item;
      const all = hasObjects ? shapes.map((shape) => shape.category) : [category];
      const own = hasObjects
        ? (passingIn.get(embedded) ?? []).map(({ shape }) => shape.category)
        : all;
      const found = terms.filter((term) => own.some(term)).length;
      return (
        passesAsImage(embedded, values) &&
        (hasObjects || passesAsClassified(embedded, values, categories)) &&
        (!wanted.length || wanted.some((term) => all.some(term))) &&
        among.every((allowed) => allowed.has(embedded)) &&
        !excluded.some((term) => all.some(term)) &&
        (own.length > 0 || !tests.length) &&
        found >= (match === "all" ? terms.length : Math.min(terms.length, 1))
      );
    });
    const shown = new Set(images);
    const listed = passing.filter((entry) => shown.has(entry.embedded));
    const objects = listed.filter(({ prediction }) => !prediction);
    return { images, objects, falsePositives: listed.filter((own) => own.prediction), listed };
  }

  /**
   * @param {URLSearchParams} query
   * @param {string} key
   */
  #valuesOf(query, key) {
    const values = splitValues(key, query.getAll(key), this.#names);
    if (!WORD_KEYS.includes(fieldOf(key))) return values;
    return values.map((value) => value.toLowerCase().replace(/[ _]/g, "-"));
  }

  /**
   * The images that pass the query with `other` in place of its `AMONG_KEYS`.
   * @param {URLSearchParams} query
   * @param {string} other
   * @param {string[]} leftOut
   * @returns {Set<EmbeddedImage>}
   */
  #imagesAmong(query, other, leftOut) {
    const kept = [...query].filter(([key]) => !["among", ...AMONG_KEYS, ...leftOut].includes(key));
    const { own, lifted } = readAmong(other);
    return new Set(this.select(new URLSearchParams([...kept, ...own]), ...lifted).images);
  }

  /**
   * A test for each of the filters on objects that has values.
   * @param {(key: string) => string[]} values
   * @returns {((entry: Entry) => boolean)[]}
   */
  #objectTests(values) {
    /** @type {Record<string, (entry: Entry, value: string) => boolean>} */
    const tests = {
      size: ({ shape }, value) => this.#within("size", shape.area, value),
      aspect: ({ shape }, value) => {
        const [width, height] = sidesOf(shape);
        return this.#within("aspect", shape.box && height / width, value);
      },
      angle: ({ shape }, value) => inRange(shape.box && (shape.rotated?.[2] ?? 0), value),
      centre_x: ({ shape: { box }, embedded }, value) =>
        inRange(box && (box[0] + box[2] / 2) / embedded.item.width, value),
      centre_y: ({ shape: { box }, embedded }, value) =>
        inRange(box && (box[1] + box[3] / 2) / embedded.item.height, value),
      crowd: ({ shape }, value) => shape.crowd === isTrue(value),
      object_id: ({ shape }, value) => isId(shape.id, value),
      verdict: ({ facts }, value) => facts.verdict === value,
      cause: ({ facts }, value) => facts.cause === value,
      input_side: ({ facts: { input_width: w, input_height: height } }, value) =>
        inRange(w === null ? null : Math.round(100 * Math.min(w, height ?? w)) / 100, value),
      uses: ({ facts }, value) =>
        facts.uses.some((use) => [use, use.split(":")[0]].includes(value)),
    };
    if (this.#dataset.has_objects)
      tests.outcome = (entry, value) => outcomesOf(entry).includes(value);
    for (const key of MEASURED) tests[key] = ({ facts }, value) => inRange(facts[key], value);
    return Object.entries(tests)
      .filter(([key]) => values(key).length || values(key + NOT).length)
      .map(
        ([key, test]) =>
          (entry) =>
            holds(values, key, (value) => test(entry, value)),
      );
  }

  /**
   * @param {string} key
   * @param {number | null} number
   * @param {string} value A range, or its name.
   */
  #within(key, number, value) {
    const named = this.#contents.ranges[key][value];
    return inRange(number, named ? `${named.low ?? ""}..${named.high ?? ""}` : value);
  }

  /**
   * For each value of an object's filter, what choosing it would give.
   * @param {URLSearchParams} query
   * @param {string} key
   * @param {string[]} choices
   */
  counts(query, key, choices) {
    const wider = new URLSearchParams(query);
    if (key === "outcome") wider.set(key, choices.join(","));
    const { listed } = this.select(wider, key === "outcome" ? "outcome!" : key);
    const entries = choices.map((choice) => {
      const [test] = this.#objectTests((asked) => (asked === key ? [choice] : []));
      return [choice, listed.filter(test).length];
    });
    return Object.fromEntries(entries);
  }
}

/**
 * A false positive is tested by its own box and category, and otherwise by the object it lies on.
 * @param {EmbeddedImage} embedded
 * @param {EmbeddedImage["false_positives"][number]} own
 * @returns {Entry | undefined}
 */
function falseEntry(embedded, { id, window }) {
  const { shapes, predicted } = embedded.item;
  const prediction = predicted?.predictions.find((each) => each.id === id);
  if (!prediction) return undefined;
  const { box, category, object_id: object } = prediction;
  const number = shapes.findIndex((shape) => shape.id === object);
  const own = { id: object ?? "", box, category, area: box[2] * box[3], crowd: false };
  const facts = { ...(embedded.objects[number] ?? NO_FACTS), window };
  return { embedded, shape: { ...shapes[number], ...own }, facts, prediction };
}

/**
 * The values of `outcome` that select an entry.
 * @param {Entry} entry
 */
function outcomesOf({ embedded: { item }, shape, prediction }) {
  const { predicted } = item;
  if (prediction) {
    return ["false-positive", prediction.outcome, prediction.is_new && "new-false-positive"];
  }
  if (!predicted || shape.crowd || predicted.ignored.includes(shape.id)) return [];
  const isFound = predicted.predictions.some(
    ({ outcome, object_id: id }) => outcome === "true-positive" && id === shape.id,
  );
  const isMissed = predicted.missed.includes(shape.id);
  return [isFound && "true-positive", isMissed && "missed", changeOf(predicted, shape.id)];
}

/**
 * Whether an image passes the filters about a classifier's run.
 * @param {EmbeddedImage} embedded
 * @param {(key: string) => string[]} values
 * @param {DatasetView["categories"]} categories
 */
function passesAsClassified({ item, predicted_class: top }, values, categories) {
  const isJudged = top !== null && item.category !== null;
  const [isRight, wasRight] = item.top_classes.map(
    (run) => run.classes[0].category === item.category,
  );
  const hasChanged = isJudged && wasRight !== undefined && isRight !== wasRight;
  return (
    holds(values, "wrong", (value) => isJudged && isTrue(value) !== isRight) &&
    holds(values, "outcome", (value) => hasChanged && value === (isRight ? "fixed" : "broken")) &&
    holds(values, "predicted", (name) => categories[top?.category ?? -1]?.name === name) &&
    holds(values, "confidence", (range) => inRange(top?.probability ?? null, range))
  );
}

/**
 * Whether an image passes the filters that are about images themselves.
 * @param {EmbeddedImage} embedded
 * @param {(key: string) => string[]} values
 */
function passesAsImage({ item }, values) {
  /** @type {(key: string, test: (value: string) => boolean) => boolean} */
  const passes = (key, test) => holds(values, key, test);
  const found = (/** @type {string} */ text) =>
    [item.file_name, ...item.captions].some((own) =>
      own?.toLowerCase().includes(text.toLowerCase()),
    ) || [item, ...item.shapes].some(({ id }) => isId(id, text));
  return (
    passes("split", (split) => [item.split, ...item.also_in].includes(split)) &&
    passes("objects", (range) => inRange(item.shapes.length, range)) &&
    passes("image_width", (range) => inRange(item.width, range)) &&
    passes("image_height", (range) => inRange(item.height, range)) &&
    passes("id", (id) => isId(item.id, id)) &&
    passes("search", (text) => found(text.trim()))
  );
}

/**
 * Whether one of a filter's values passes a test, and none of its negated values does.
 * @param {(key: string) => string[]} values
 * @param {string} key
 * @param {(value: string) => boolean} test
 */
function holds(values, key, test) {
  const wanted = values(key);
  return (!wanted.length || wanted.some(test)) && !values(key + NOT).some(test);
}

/**
 * @param {string} id
 * @param {string} text The ID, with or without its split.
 */
function isId(id, text) {
  return id === text || id.endsWith(`/${text}`);
}

/**
 * @param {number | null} number
 * @param {string} range As in 3, 2..5, 10.. or ..<3.
 */
function inRange(number, range) {
  const [low, high = low] = range.split("..");
  if (number === null) return false;
  const reachesLow = low === "" || number >= Number(low);
  if (high.startsWith("<")) return reachesLow && number < Number(high.slice(1));
  return reachesLow && (high === "" || number <= Number(high));
}
