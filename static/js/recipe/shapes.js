// The recipe's controls for levels, sizes and ratios.

import { button, hint, iconButton } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { size } from "anchorscope/core/format.js";
import {
  changeRecipe,
  fieldOf,
  listInput,
  noteField,
  numberField,
  withLabel,
  written,
} from "anchorscope/recipe/fields.js";
import { recipeTables } from "anchorscope/recipe/state.js";

/** @import { Tables } from "anchorscope/recipe/state.js" */
/** @import { Changes, Field } from "anchorscope/recipe/fields.js" */

/** @type {Record<string, {field: string, title: string}>} What holds a level's sizes, by kind. */
const SIZES = {
  ratios: { field: "sizes", title: "Sizes, px" },
  listed: { field: "sizes_wh", title: "Width×height, px" },
  "default-boxes": { field: "scales", title: "Scale of the input" },
};

/**
 * The numbers times a factor, without the noise of binary fractions.
 * @param {any} values Numbers, in lists of any depth.
 * @param {number} factor
 * @returns {any}
 */
function scaled(values, factor) {
  if (Array.isArray(values)) return values.map((each) => scaled(each, factor));
  return factor === 1 ? values : Number((values * factor).toPrecision(12));
}

/**
 * A link may hold a size or a ratio of 0, by which no other can be scaled.
 * @param {any[]} values
 * @returns {number[]}
 */
function positives(values) {
  return values.flat(2).filter((value) => value > 0);
}

/**
 * A field's value for each level, where the recipe may hold one for all.
 * @param {Tables} tables
 * @param {string} field
 * @returns {any[]}
 */
function byLevel({ levels, shapes }, field) {
  const own = shapes[field];
  return own.length === 1 ? levels.strides.map(() => own[0]) : own;
}

/**
 * The controls for the levels and their shapes, which depend on the kind of shapes.
 * @param {Tables} tables
 * @returns {Field[]}
 */
export function shapeFields(tables) {
  const { kind } = tables.shapes;
  const { field, title } = SIZES[kind];
  const fixedLevels = kind === "default-boxes" || tables.levels.grids_hw.length > 0;
  /** @type {number[]} */
  const strides = tables.levels.strides;
  const rows = strides.map((_, level) =>
    levelRow(level, field, !fixedLevels && strides.length > 1),
  );
  const table = h(
    "div",
    { class: "level-rows" },
    h("span", { class: "hint" }, "Stride"),
    h("span", { class: "hint" }, title),
    h("span"),
    rows.flatMap((row) => row.elements),
  );
  const adding = h(
    "div",
    { class: "row", hidden: fixedLevels },
    button("+ Finer level", () => changeRecipe(withLevel(field, "finer")), {
      class: "button small",
      "data-key": "finer",
    }),
    button("+ Coarser level", () => changeRecipe(withLevel(field, "coarser")), {
      class: "button small",
      "data-key": "coarser",
    }),
  );
  const range =
    kind === "default-boxes"
      ? { min: 0.02, max: 0.2, step: 0.005, least: 0.01 }
      : { min: 4, max: 160, step: 1, least: 1 };
  /** @param {Tables} now */
  const smallest = (now) => Math.min(...positives(now.shapes[field]));
  return [
    numberField("Smallest", range, {
      read: smallest,
      write: (value, start) => ({
        [`shapes.${field}`]: scaled(start.shapes[field], value / smallest(start)),
      }),
    }),
    {
      element: h("div", { class: "stack" }, table, adding),
      show(now) {
        for (const input of rows.flatMap((row) => row.inputs)) input.show(now);
      },
    },
    ...(kind === "listed" ? [] : ratioFields(tables)),
  ];
}

/**
 * @param {number} level
 * @param {string} field
 * @param {boolean} removable
 */
function levelRow(level, field, removable) {
  const stride = listInput(`Stride of level ${level + 1}`, {
    keys: [`levels.strides[${level}]`],
    read: ({ levels }) => levels.strides[level],
    write: ([value = 0]) => ({
      "levels.strides": recipeTables().levels.strides.with(level, value),
    }),
  });
  const sizes = listInput(
    `Sizes of level ${level + 1}`,
    {
      keys: [`shapes.${field}[${level}]`],
      read: (tables) => byLevel(tables, field)[level],
      write: (values) => ({
        [`shapes.${field}`]: byLevel(recipeTables(), field).with(
          level,
          field === "scales" ? (values[0] ?? 0) : values,
        ),
      }),
    },
    { pairs: field === "sizes_wh" },
  );
  const drop = () => changeRecipe(changeLevels(field, (values) => values.toSpliced(level, 1)));
  const remove = iconButton("close", `Remove level ${level + 1}`, drop, {
    disabled: !removable,
    "data-key": "remove",
  });
  return { inputs: [stride, sizes], elements: [stride.element, sizes.element, remove] };
}

/**
 * A new first or last level, whose stride and sizes continue the series.
 * @param {string} field
 * @param {"finer" | "coarser"} end
 */
function withLevel(field, end) {
  return changeLevels(field, (values, grows) => {
    const factor = grows ? 2 : 1;
    if (end === "finer") return [scaled(values[0], 1 / factor), ...values];
    return [...values, scaled(values.at(-1), factor)];
  });
}

/**
 * Apply one change to every list that has an entry for each level.
 * @param {string} field
 * @param {(values: any[], grows: boolean) => any[]} change `grows` is whether the list's values double from level to level.
 * @returns {Changes}
 */
function changeLevels(field, change) {
  const tables = recipeTables();
  const others = ["ratios", "bases"].filter((name) => tables.shapes[name]?.length > 1);
  return {
    "levels.strides": change(tables.levels.strides, true).map(Math.ceil),
    [`shapes.${field}`]: change(byLevel(tables, field), true),
    ...Object.fromEntries(
      others.map((name) => [`shapes.${name}`, change(tables.shapes[name], false)]),
    ),
  };
}

/**
 * @param {Tables} tables
 * @returns {Field[]}
 */
function ratioFields({ shapes, levels }) {
  /** @type {number[][]} */
  const lists = shapes.ratios;
  const inputs = lists.map((_, place) => {
    const label = lists.length > 1 ? `Ratios at ${levels.strides[place]}` : "Ratios";
    const input = listInput(label, {
      keys: [`shapes.ratios[${place}]`],
      read: (now) => now.shapes.ratios[place],
      write: (values) =>
        fieldOf("shapes.ratios").write(recipeTables().shapes.ratios.with(place, values)),
    });
    return withLabel(label, input);
  });
  if (shapes.kind !== "ratios") {
    return [...inputs, noteField("Each ratio makes a wide and a tall shape, beside two squares.")];
  }

  /** @param {Tables} now The ratio farthest from a square, as a number above 1. */
  const extreme = (now) => Math.max(...positives(now.shapes.ratios).map((r) => Math.max(r, 1 / r)));
  const spread = numberField(
    "Max ratio",
    { min: 1.1, max: 6, step: 0.1, least: 1.05 },
    {
      read: (now) => Number(extreme(now).toFixed(2)),
      write(value, now) {
        const power = Math.log(value) / Math.log(extreme(now));
        /** @param {number[]} own */
        const stretched = (own) => own.map((ratio) => Number((ratio ** power).toPrecision(3)));
        return { "shapes.ratios": now.shapes.ratios.map(stretched) };
      },
    },
  );
  const note = hint();
  /** @param {Tables} now */
  const show = (now) => {
    const side = now.shapes.sizes[0][0];
    const ratio = now.shapes.ratios[0][0];
    const example = size(side / Math.sqrt(ratio), side * Math.sqrt(ratio));
    note.textContent = `Ratio is height over width: ${written(ratio)} at size ${Math.round(side)} is about ${example} px.`;
    spread.element.hidden = !(extreme(now) > 1);
    if (!spread.element.hidden) note.append(" “Max ratio” stretches all ratios together.");
  };
  return [...inputs, spread, { element: note, show }];
}
