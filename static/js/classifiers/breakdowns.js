// A classifier's figures for each class, and for each value of a field.

import { groupMenu } from "anchorscope/browse/field-menu.js";
import { barTable, categoryLabel } from "anchorscope/charts/bars.js";
import { groupChart } from "anchorscope/charts/groups.js";
import { chart } from "anchorscope/charts/marks.js";
import { abridged, inChosenOrder } from "anchorscope/charts/parts.js";
import { changeMark, imagesMark, MISTAKES } from "anchorscope/classifiers/summary.js";
import { OWN_FIELDS, share } from "anchorscope/classifiers/words.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact } from "anchorscope/core/format.js";

/** @import { Changes } from "anchorscope/core/state.js" */
/** @import { ClassifierEvaluation, ClassResult } from "anchorscope/api.js" */
/** @typedef {Parameters<typeof barTable>[1][0]} Row */
/** @typedef {Record<string, [string, (a: ClassResult, b: ClassResult) => number]>} Orders */

const CHANGE_NOTE = "A change is in points. It is coloured where its 95% interval excludes 0.";
const EITHER = { wrong: ["false", "true"] }; // the images that have a label and a prediction

/** @type {Orders} */
const ORDERS = {
  worst: ["Lowest recall", (a, b) => (a.recall ?? 2) - (b.recall ?? 2)],
  false: ["Lowest precision", (a, b) => (a.precision ?? 2) - (b.precision ?? 2)],
  objects: ["Most images", (a, b) => b.items - a.items],
  name: ["Name", (a, b) => a.name.localeCompare(b.name, "en", { numeric: true })],
};
/** @type {Orders} */
const CHANGE_ORDERS = {
  lost: ["Largest fall", (a, b) => (a.versus?.change ?? 2) - (b.versus?.change ?? 2)],
  gained: ["Largest rise", (a, b) => (b.versus?.change ?? -2) - (a.versus?.change ?? -2)],
};

/**
 * A bar of the images that are right, and then of those that are wrong.
 * @param {Changes} filter
 * @param {string} name
 * @param {{items: number, correct: number}} counts
 */
function rightAndWrong(filter, name, { items, correct }) {
  /** @type {(more: Changes, number: number, word: string, kind: string) => HTMLElement | false} */
  const part = (more, number, word, kind) =>
    number > 0 &&
    imagesMark({ ...filter, ...more }, number, `${name}, ${word}`, null, {
      class: `fill ${kind}`,
      "--part": number / items,
    });
  return h(
    "div",
    { class: "stacked", "--length": 1 },
    part({ wrong: "false" }, correct, "right", "share"),
    part(MISTAKES, items - correct, "wrong", "false-positive"),
  );
}

/**
 * @param {ClassifierEvaluation} result
 * @param {() => void} redraw
 */
export function classChart({ categories, versus }, redraw) {
  const orders = { ...ORDERS, ...(versus && CHANGE_ORDERS) };
  const [ordered, menu] = inChosenOrder("ranking", orders, categories);
  const [shown, more] = abridged("classes", ordered, redraw, 14);
  const rows = shown.map((own) => {
    const { name, items, predicted, correct } = own;
    const [labelled, guessed] = [{ category: name }, { predicted: name }];
    const all = { ...labelled, ...EITHER };
    /** @type {Row} */
    const row = [
      imagesMark(all, items, name, categoryLabel(name), { class: "label" }),
      rightAndWrong(labelled, name, own),
      imagesMark(
        { ...labelled, ...MISTAKES },
        items - correct,
        `${name}, taken for another class`,
        share(own.recall),
      ),
      ...(versus ? [changeMark(labelled, name, own.versus)] : []),
      imagesMark(
        { ...guessed, ...MISTAKES },
        predicted - correct,
        `Wrongly taken for ${name}`,
        share(own.precision),
      ),
      share(own.f1),
      compact(items),
    ];
    return row;
  });
  const titles = ["recall", ...(versus ? ["change"] : []), "precision", "F1", "images"];
  const table = h("div", { class: "wide" }, barTable(titles, rows));
  return chart("By class", menu, table, more, versus && hint(CHANGE_NOTE));
}

export function fieldsMenu() {
  return groupMenu(Object.entries(OWN_FIELDS).filter(([name]) => /^(pred|conf)/.test(name)));
}

/**
 * @param {ClassifierEvaluation} result
 * @param {HTMLElement} menu
 * @param {() => void} redraw
 */
export function byFieldChart({ by, versus }, menu, redraw) {
  const titles = ["accuracy", "95% interval", ...(versus ? ["change"] : []), "images"];
  return groupChart(
    by,
    menu,
    (groups) => {
      const rows = groups.map(({ name, filter, result }) => {
        /** @type {Row} */
        const row = [
          imagesMark({ ...filter, ...EITHER }, result.items, name, name, { class: "label" }),
          rightAndWrong(filter, name, result),
          share(result.accuracy),
          result.interval.map((end) => (100 * end).toFixed(1)).join("–"),
          ...(versus ? [changeMark(filter, name, result.versus)] : []),
          compact(result.items),
        ];
        return row;
      });
      return h("div", { class: "wide" }, barTable(titles, rows));
    },
    redraw,
  );
}
