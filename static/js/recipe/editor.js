// The Recipe tab: input size, anchors, rule and border.

import { setup, state } from "anchorscope/core/context.js";
import { hint, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { RECIPE_KEYS } from "anchorscope/core/state.js";
import { choiceField, fieldOf, noteField, numberField } from "anchorscope/recipe/fields.js";
import { shapeFields } from "anchorscope/recipe/shapes.js";
import { presetName, recipeTables, SSD_LEAST_SIDE } from "anchorscope/recipe/state.js";

/** @import { Tables } from "anchorscope/recipe/state.js" */
/** @import { Field } from "anchorscope/recipe/fields.js" */

const IOU = { min: 0.05, max: 0.95, step: 0.01 };

/** @type {[string, string][]} */
const RULES = [
  ["thresholds", "IoU thresholds"],
  ["adaptive", "Adaptive (ATSS)"],
  ["centre-sampling", "Centre sampling (FCOS)"],
  ["side-ratio", "Side ratio (YOLOv5)"],
  ["inside-box", "Inside the box (YOLO11)"],
];

/**
 * The strides that YOLO11's small-object rule can go by, under their names in a recipe.
 * @param {Tables} tables
 * @returns {Record<string, number>}
 */
function namedStrides({ levels: { strides } }) {
  return { "first-stride": strides[0], "second-stride": strides[1] ?? strides[0] };
}

/**
 * A field of that rule, in pixels.
 * @param {Tables} tables
 * @param {"enlarge_under" | "enlarge_to"} field
 * @returns {number}
 */
function pixels(tables, field) {
  return namedStrides(tables)[tables.matching[field]] ?? tables.matching[field];
}

/**
 * The controls of each matching rule.
 * @type {Record<string, () => Field[]>}
 */
const RULE_FIELDS = {
  thresholds: () => [
    numberField("Positive ≥", IOU, {
      ...fieldOf("matching.high"),
      write: (high, start) => ({
        "matching.high": high,
        "matching.low": Math.min(start.matching.low, high),
      }),
    }),
    numberField("Negative <", IOU, {
      ...fieldOf("matching.low"),
      write: (low, start) => ({
        "matching.low": low,
        "matching.high": Math.max(start.matching.high, low),
      }),
    }),
    choiceField(
      "Fallback",
      [
        ["promote", "Anchor’s best object"],
        ["reassign", "Last object to claim it"],
        ["none", "None"],
      ],
      fieldOf("matching.fallback"),
    ),
    numberField("Fallback ≥", { ...IOU, min: 0 }, fieldOf("matching.min_iou")),
    noteField("By the fallback, each object also claims its best anchor."),
    numberField("In a crowd >", { ...IOU, min: 0 }, fieldOf("matching.crowd_overlap")),
    noteField("An anchor with more than this share inside a crowd is ignored. 0 is off."),
  ],
  adaptive: () => [
    numberField("Nearest", { min: 1, max: 30, step: 1 }, fieldOf("matching.topk")),
    noteField("So many anchors of each level set an object’s own threshold."),
  ],
  "centre-sampling": () => [
    numberField("Radius", { min: 0.5, max: 5, step: 0.1 }, fieldOf("matching.radius")),
    noteField("How far from an object’s centre a point may be, in anchor sizes."),
  ],
  "side-ratio": () => [
    numberField("Limit", { min: 1.5, max: 10, step: 0.1 }, fieldOf("matching.limit")),
    noteField("The factor by which a shape’s sides may differ from the object’s."),
  ],
  "inside-box": () => [
    choiceField(
      "Release",
      [
        ["second-stride", "8.4.128 and later"],
        ["first-stride", "8.4.0 to 8.4.127"],
        ["0", "Up to 8.3.253"],
        ["", "None of these"],
      ],
      {
        read(tables) {
          const [under, to] = [pixels(tables, "enlarge_under"), pixels(tables, "enlarge_to")];
          const strides = namedStrides(tables);
          if (!under) return 0;
          if (to !== strides["second-stride"]) return "";
          return Object.keys(strides).findLast((name) => strides[name] === under) ?? "";
        },
        write(value) {
          const under = value === "0" ? 0 : value;
          return value
            ? { "matching.enlarge_under": under, "matching.enlarge_to": "second-stride" }
            : {};
        },
      },
    ),
    numberField(
      "Sides under",
      { min: 0, max: 64, step: 1 },
      {
        read: (tables) => pixels(tables, "enlarge_under"),
        write: (under, start) => ({
          "matching.enlarge_under": under,
          "matching.enlarge_to": Math.max(pixels(start, "enlarge_to"), under),
        }),
      },
    ),
    numberField(
      "Count as",
      { min: 0, max: 64, step: 1 },
      {
        read: (tables) => pixels(tables, "enlarge_to"),
        write: (to, start) => ({
          "matching.enlarge_under": Math.min(pixels(start, "enlarge_under"), to),
          "matching.enlarge_to": to,
        }),
      },
    ),
  ],
};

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
    return [numberField("Side", range, { ...fieldOf("resize.long"), write })];
  }
  return [
    numberField("Short side", range, {
      ...fieldOf("resize.short"),
      write(short, start) {
        // The cap keeps its proportion: the preset's, unless it was set apart from that.
        const now = start.resize;
        const stock = setup.presets[presetName()].resize;
        const basis = Math.round((stock.long * now.short) / stock.short) === now.long ? stock : now;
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
  [
    "Matching",
    ({ matching }) => matching.rule,
    ({ matching }) => [
      choiceField("Rule", RULES, fieldOf("matching.rule")),
      ...RULE_FIELDS[matching.rule](),
    ],
  ],
  ["Image border", ({ border }) => border.mode === "off", borderFields],
];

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
    return section(title, null, element);
  });
}
