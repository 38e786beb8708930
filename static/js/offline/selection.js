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

/** @import { Contents, DatasetView, EmbeddedImage, ObjectFacts, Shape } from "anchorscope/api.js" */
/** @typedef {{embedded: EmbeddedImage, shape: Shape, facts: ObjectFacts}} Entry One object. */

const MEASURED = /** @type {const} */ (["best_iou", "positives", "input_width", "input_height"]);
/** The server reads these filters' values without regard to case, or to what joins their words. */
const WORD_KEYS = ["verdict", "cause", "match", "size", "aspect"];

export class Selector {
  #contents;
  #dataset;
  #names;
  /** @type {Entry[]} Those that passed the export's own filter, in its order. */
  #entries;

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
  }

  /**
   * The images and the objects that pass a query, in the export's order.
   * @param {URLSearchParams} query
   * @param {string[]} leftOut Keys to pass over.
   * @returns {{images: EmbeddedImage[], objects: Entry[]}}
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
    const values = (key) => (!leftOut.includes(fieldOf(key)) && asked.get(key)) || [];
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
    const passing = this.#entries.filter((entry) => tests.every((test) => test(entry)));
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
        (!wanted.length || wanted.some((term) => all.some(term))) &&
        among.every((allowed) => allowed.has(embedded)) &&
        !excluded.some((term) => all.some(term)) &&
        (own.length > 0 || !tests.length) &&
        found >= (match === "all" ? terms.length : Math.min(terms.length, 1))
      );
    });
    const shown = new Set(images);
    return { images, objects: passing.filter((entry) => shown.has(entry.embedded)) };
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
      aspect: ({ shape: { box } }, value) => this.#within("aspect", box && box[3] / box[2], value),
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
    const { objects } = this.select(query, key);
    const entries = choices.map((choice) => {
      const [test] = this.#objectTests((asked) => (asked === key ? [choice] : []));
      return [choice, objects.filter(test).length];
    });
    return Object.fromEntries(entries);
  }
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
