// The Recipe tab: input size, anchors, assigner, border, augmentation and tiles.

import { setup, state } from "anchorscope/core/context.js";
import { hint, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import {
  augmentationFields,
  augmentationLayout,
  tilingFields,
} from "anchorscope/recipe/augmentation.js";
import { choiceField, fieldOf, noteField, numberField } from "anchorscope/recipe/fields.js";
import { shapeFields } from "anchorscope/recipe/shapes.js";
import { presetName, queryCount, recipeTables, SSD_LEAST_SIDE } from "anchorscope/recipe/state.js";

/** @import { Tables } from "anchorscope/recipe/state.js" */
/** @import { Menu, Slider } from "anchorscope/api.js" */
/** @import { Field } from "anchorscope/recipe/fields.js" */

/**
 * A value of the assigner's settings. The name of a level's stride gives that stride.
 * @param {Tables} tables
 * @param {any} value
 */
function resolved({ levels: { strides } }, value) {
  if (value === "first-stride") return strides[0];
  return value === "second-stride" ? (strides[1] ?? strides[0]) : value;
}

/** @param {Record<string, unknown>} settings */
function matchingChanges(settings) {
  return Object.fromEntries(
    Object.entries(settings).map(([name, value]) => [`matching.${name}`, value]),
  );
}

/** @param {Slider} slider */
function sliderField({ label, setting, min, max, step, at_least: lower, at_most: upper }) {
  /** @type {(tables: Tables, name: string) => number} */
  const numberOf = (tables, name) => resolved(tables, tables.matching[name]);
  return numberField(
    label,
    { min, max, step },
    {
      keys: [`matching.${setting}`],
      read: (tables) => numberOf(tables, setting),
      write: (value, start) =>
        matchingChanges({
          [setting]: value,
          ...(lower && { [lower]: Math.min(numberOf(start, lower), value) }),
          ...(upper && { [upper]: Math.max(numberOf(start, upper), value) }),
        }),
    },
  );
}

/** @param {Menu} menu */
function menuField({ label, choices }) {
  const labels = Object.keys(choices);
  return choiceField(
    label,
    labels.map((each) => [each, each]),
    {
      read: (tables) =>
        labels.find((each) =>
          Object.entries(choices[each]).every(
            ([name, value]) => resolved(tables, tables.matching[name]) === resolved(tables, value),
          ),
        ),
      write: (chosen) => matchingChanges(choices[chosen]),
    },
  );
}

/**
 * The menu of assigners, and the controls that the chosen one describes.
 * @param {Tables} tables
 * @returns {Field[]}
 */
function assignerFields({ matching }) {
  const chosen = setup.assigners.find(({ defaults }) => defaults.rule === matching.rule);
  return [
    choiceField(
      "Assigner",
      setup.assigners.map(({ defaults, title }) => [String(defaults.rule), title]),
      fieldOf("matching.rule"),
    ),
    ...(chosen?.controls ?? []).flatMap((control) => [
      "choices" in control ? menuField(control) : sliderField(control),
      ...(control.hint ? [noteField(control.hint)] : []),
    ]),
  ];
}

/**
 * @param {Tables} tables
 * @returns {Field[]}
 */
function inputFields({ resize, levels }) {
  const range =
    levels.grid === "ssd-vgg16"
      ? { min: SSD_LEAST_SIDE, max: 1036, step: 4 }
      : { min: 128, max: 2048, step: 32, least: 1 };
  if (resize.fit === "stretch" || resize.letterbox !== "none") {
    const write = (/** @type {number} */ side) => ({ "resize.short": side, "resize.long": side });
    const keys = ["resize.short", "resize.long"];
    return [numberField("Side (imgsz)", range, { ...fieldOf("resize.long"), keys, write })];
  }
  return [
    numberField("Short side", range, {
      ...fieldOf("resize.short"),
      write(short, start) {
        // The cap keeps its proportion: the preset's, unless it was set apart from that.
        const now = start.resize;
        const stock = setup.presets[presetName()].resize;
        const follows = Math.round((stock.long * now.short) / stock.short) === now.long;
        const basis = follows || !(now.short > 0) ? stock : now;
        const long = Math.round((basis.long * short) / basis.short);
        return { "resize.short": short, "resize.long": long };
      },
    }),
    numberField(
      "Long, at most",
      { min: 128, max: 3500, step: 1, least: 1 },
      {
        ...fieldOf("resize.long"),
        write: (long, start) => ({
          "resize.short": Math.min(start.resize.short, long),
          "resize.long": long,
        }),
      },
    ),
  ];
}

/**
 * @param {Tables} tables
 * @returns {Field[]}
 */
function borderFields({ border }) {
  const mode = choiceField(
    "Crossing it",
    [
      ["off", "Allowed"],
      ["before", "Out before matching"],
      ["after", "Ignored after matching"],
      ["zero-iou", "IoU counts as 0"],
    ],
    fieldOf("border.mode"),
  );
  const margin = numberField("Margin, px", { min: 0, max: 256, step: 1 }, fieldOf("border.margin"));
  return border.mode === "off" ? [mode] : [mode, margin];
}

/**
 * Each section's title, what its choice of controls depends on, and those controls.
 * @type {[title: string, layout: (tables: Tables) => unknown, (tables: Tables) => Field[]][]}
 */
const SECTIONS = [
  ["Input size", ({ resize, levels }) => [resize.fit, resize.letterbox, levels.grid], inputFields],
  ["Augmentation", augmentationLayout, augmentationFields],
  ["Tiling", ({ tiling }) => tiling.size > 0, tilingFields],
  [
    "Levels and shapes",
    ({ levels, shapes }) => [
      shapes.kind,
      levels.strides.length,
      levels.grids_hw.length,
      shapes.ratios?.length,
    ],
    shapeFields,
  ],
  ["Matching", ({ matching }) => matching.rule, assignerFields],
  ["Image border", ({ border }) => border.mode === "off", borderFields],
];

const SIMULATED = ["Augmentation", "Tiling"];
const OF_ANCHORS = ["Levels and shapes", "Image border"];

/** The sections of controls that edit the URL's recipe. */
export function recipeEditor() {
  return SECTIONS.map(([title, layoutOf, fieldsOf]) => {
    const element = h("div", { class: "stack" });
    /** @type {Field[]} */
    let fields = [];
    let layout = "";
    // The controls are made again only when their layout changes, so a drag is never cut short.
    state.watch(RECIPE_KEYS, () => {
      try {
        const tables = recipeTables();
        const wanted = JSON.stringify(layoutOf(tables));
        if (wanted !== layout) {
          fields = fieldsOf(tables);
          layout = wanted;
          fill(
            element,
            fields.map((field) => field.element),
          );
        }
        for (const field of fields) field.show(tables);
      } catch (error) {
        // A URL can hold a recipe of any shape. The server's message above names its fault.
        if (!(error instanceof TypeError)) throw error;
        layout = "";
        fill(element, hint("Reset the recipe to edit this."));
      }
    });
    if (SIMULATED.includes(title)) return foldedSection(title, element);
    const titled = section(title, null, element);
    state.watch(RECIPE_KEYS, () => {
      titled.hidden = OF_ANCHORS.includes(title) && queryCount() > 0;
    });
    return titled;
  });
}

/**
 * A section that opens where a simulation is shown, as nothing else depends on it.
 * @param {string} title
 * @param {HTMLElement} body
 */
function foldedSection(title, body) {
  const aside = h("span", {}, "not in the audit");
  const element = h(
    "details",
    { class: "simulated" },
    h("summary", {}, h("b", {}, title), aside),
    body,
  );
  const isUsed = () =>
    state.get("item") === null
      ? state.get("report") === "training"
      : state.get("training_sample") !== null;
  let wasUsed = false;
  state.watch(["report", "item", "training_sample"], () => {
    if (isUsed() !== wasUsed) element.open = wasUsed = isUsed();
  });
  return element;
}
