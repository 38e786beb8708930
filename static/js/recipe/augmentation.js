// The recipe editor's controls for `[augmentation]` and `[tiling]`.

import { setup } from "anchorscope/core/context.js";
import { button, hint, select } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { capitalised } from "anchorscope/core/format.js";
import {
  changeRecipe,
  choiceField,
  fieldOf,
  listInput,
  noteField,
  numberField,
  withLabel,
} from "anchorscope/recipe/fields.js";
import { recipeTables } from "anchorscope/recipe/state.js";

/** @import { PartView } from "anchorscope/api.js" */
/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Changes, Field, Range } from "anchorscope/recipe/fields.js" */
/** @import { Tables } from "anchorscope/recipe/state.js" */
/** @typedef {{keys: string[], read: (tables: Tables) => any, write: (value: unknown) => Changes}} Binding */

/** @type {[string, string][]} */
const KINDS = [
  ["ultralytics", "As Ultralytics"],
  ["yolov5", "As YOLOv5"],
  ["pipeline", "A list of transforms"],
];
/** The fields of YOLO's trainers that most change what becomes of small objects. */
const LEADING = ["mosaic", "scale", "translate", "mixup"];
/** The fields that have controls of their own, or none. */
const UNLISTED = ["not_modelled", "transforms", "closing_transforms"];
const LONGEST_LABEL = 12;
const SHARE = { min: 0, max: 1, step: 0.05 };
/** @type {Record<string, Range>} Every other number is a share. */
const RANGES = {
  degrees: { min: 0, max: 180, step: 1 },
  shear: { min: 0, max: 45, step: 1 },
  perspective: { min: 0, max: 0.001, step: 0.0001 },
  batch: { min: 1, max: 128, step: 1, least: 1 },
  epochs: { min: 1, max: 500, step: 1, least: 1 },
  close_mosaic: { min: 0, max: 50, step: 1 },
  min_side: { min: 0, max: 16, step: 0.5 },
  max_aspect: { min: 2, max: 200, step: 1 },
  for_short: { min: 0, max: 2048, step: 32 },
  trials: { min: 1, max: 100, step: 1, least: 1 },
};

/**
 * The control that suits a field's value. It has the field's own name, which is the trainer's.
 * @param {string} field
 * @param {Binding} binding
 * @param {Tables} tables
 * @param {string[]} [choices]
 * @returns {Field}
 */
function control(field, binding, tables, choices) {
  const name = field.length > LONGEST_LABEL ? field.replaceAll("_", " ") : field; // so that it wraps
  const value = binding.read(tables);
  if (typeof value === "boolean") return switchField(name, binding);
  if (Array.isArray(value)) return withLabel(name, listInput(name, binding));
  if (!choices) return numberField(name, RANGES[field] ?? SHARE, binding);
  return choiceField(
    name,
    choices.map((each) => [each, each]),
    binding,
  );
}

/**
 * @param {string} label
 * @param {Binding} binding
 * @returns {Field}
 */
function switchField(label, { read, write }) {
  const box = h("input", { type: "checkbox", onchange: () => changeRecipe(write(box.checked)) });
  return {
    element: h("label", { class: "field switch" }, box, label),
    show(tables) {
      box.checked = read(tables);
    },
  };
}

/**
 * @param {Child} title
 * @param {Field[]} fields
 * @param {Child} more
 * @returns {Field}
 */
function folded(title, fields, more = null) {
  const body = h(
    "div",
    { class: "stack" },
    fields.map((field) => field.element),
    more,
  );
  return {
    element: h("details", { class: "folded" }, h("summary", {}, title), body),
    show(tables) {
      for (const field of fields) field.show(tables);
    },
  };
}

/** @param {Tables} tables What the choice of controls depends on. */
export function augmentationLayout({ augmentation: own }) {
  const types = own.transforms?.map((/** @type {{type: string}} */ each) => each.type);
  return [own.kind, Array.isArray(own.scale), own.not_modelled, types];
}

/**
 * @param {Tables} tables
 * @returns {Field[]}
 */
export function augmentationFields(tables) {
  const { kind, transforms, not_modelled: unknown } = tables.augmentation;
  const [{ defaults, choices }] = setup.augmentations.filter(({ name }) => name === kind);
  /** @param {string} name */
  const field = (name) => control(name, fieldOf(`augmentation.${name}`), tables, choices[name]);
  const others = Object.keys(defaults).filter((name) => ![...LEADING, ...UNLISTED].includes(name));
  return [
    choiceField("Kind", KINDS, fieldOf("augmentation.kind")),
    ...(transforms ? transformFields(tables) : LEADING.map(field)),
    folded(transforms ? "Batches and epochs" : "More settings", others.map(field)),
    ...(unknown.length ? [noteField(`Not modelled: ${unknown.join(", ")}.`)] : []),
  ];
}

/**
 * @param {(transforms: Record<string, any>[]) => Record<string, any>[]} change
 * @returns {Changes}
 */
function withTransforms(change) {
  return { "augmentation.transforms": change(recipeTables().augmentation.transforms) };
}

/**
 * A folded row for each transform, and a menu that adds one.
 * @param {Tables} tables
 * @returns {Field[]}
 */
function transformFields(tables) {
  /** @type {{type: string}[]} */
  const transforms = tables.augmentation.transforms;
  const rows = transforms.map(({ type }, place) => {
    const view = setup.transforms.find(({ name }) => name === type);
    const fields = Object.keys(view?.defaults ?? {}).flatMap((name) =>
      view ? control(name, transformField(view, place, name), tables, view.choices[name]) : [],
    );
    /** @type {(text: string, change: Parameters<typeof withTransforms>[0]) => HTMLElement} */
    const action = (text, change) =>
      button(text, () => changeRecipe(withTransforms(change)), { class: "button small" });
    const actions = [
      place > 0 &&
        action("Move up", (all) => all.toSpliced(place - 1, 2, all[place], all[place - 1])),
      action("Remove", (all) => all.toSpliced(place, 1)),
    ];
    const note = !view && hint("To change its options, save the recipe and edit the file.");
    return folded(`${place + 1}. ${type}`, fields, [note, h("div", { class: "row" }, actions)]);
  });
  /** @type {[string, string][]} */
  const types = setup.transforms.map(({ name }) => [
    name,
    capitalised(name).replace("-", " ").replace("Iou", "IoU"),
  ]);
  const add = select("Add a transform", [["", "Add a transform…"], ...types], (type) => {
    const { short } = recipeTables().resize;
    const added = type === "crop" ? { type, size: [short, short] } : { type }; // no other needs a value
    changeRecipe(withTransforms((all) => [...all, added]));
  });
  return [...rows, { element: h("div", { class: "field" }, add), show() {} }];
}

/**
 * The binding of one field of a transform. A recipe leaves out the values that are the default.
 * @param {PartView} view
 * @param {number} place
 * @param {string} name
 * @returns {Binding}
 */
function transformField({ name: type, defaults }, place, name) {
  /** @type {(old: Record<string, unknown>, value: unknown) => Record<string, unknown>} */
  const edited = (old, value) => {
    const values = Object.entries({ ...defaults, ...old, [name]: value, type: undefined });
    const given = values.filter(([key, own]) => String(own) !== String(defaults[key]));
    // In the presets' order, so that an edit which is taken back leaves no change behind.
    return Object.fromEntries([...given, ["type", type]].sort(([a], [b]) => (a < b ? -1 : 1)));
  };
  return {
    keys: [`augmentation.transforms[${place}].${name}`],
    read: ({ augmentation }) => augmentation.transforms[place][name] ?? defaults[name],
    write: (value) => withTransforms((all) => all.with(place, edited(all[place], value))),
  };
}

/**
 * @param {Tables} tables
 * @returns {Field[]}
 */
export function tilingFields({ tiling }) {
  const size = fieldOf("tiling.size");
  const on = switchField("Cut images into tiles, as SAHI does", {
    ...size,
    read: (tables) => size.read(tables) > 0,
    write: (wanted) => size.write(wanted ? recipeTables().resize.short : 0),
  });
  if (!tiling.size) return [on];
  return [
    on,
    numberField("Tile size, px", { min: 64, max: 2048, step: 32, least: 32 }, size),
    numberField("Overlap", { ...SHARE, max: 0.9 }, fieldOf("tiling.overlap")),
    numberField("Least visible", SHARE, fieldOf("tiling.min_visible")),
    switchField("Train on tiles without objects", fieldOf("tiling.keep_empty")),
  ];
}
