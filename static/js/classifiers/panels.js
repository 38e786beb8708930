// A classifier's run beside the grid, and beside the image.

import { choices } from "anchorscope/browse/choices.js";
import { filterValues } from "anchorscope/browse/filters.js";
import { className } from "anchorscope/classifiers/words.js";
import { dataset, state } from "anchorscope/core/context.js";
import { hint, section, select, swatch } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { capitalised, count } from "anchorscope/core/format.js";
import { onEditsChange } from "anchorscope/saved/store.js";

/** @import { Selection } from "anchorscope/core/decode.js" */
/** @import { TopClasses } from "anchorscope/api.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

/** @type {Record<string, Record<string, [label: string, tooltip: string]>>} */
const CHOICES = {
  wrong: {
    false: ["Right", "The predicted class is the label"],
    true: ["Wrong", "The predicted class is not the label"],
  },
  outcome: {
    fixed: ["Fixed", "This run is right, and the baseline is wrong"],
    broken: ["Broken", "This run is wrong, and the baseline is right"],
  },
};
/** @type {[string, string][]} */
const CONFIDENCES = [
  ["0.99..", "Confidence from 0.99"],
  ["0.9..", "Confidence from 0.9"],
  ["..<0.9", "Confidence under 0.9"],
  ["..<0.5", "Confidence under 0.5"],
];

/** The sidebar's filters. `show` gives them a selection's counts. */
export function classifierFacet() {
  const fields = dataset.classifier?.fields ?? [];
  const lists = Object.entries(CHOICES)
    .filter(([key]) => fields.includes(key))
    .map(([key, own]) => ({ key, ...choices(key, Object.keys(own), (value) => own[value]) }));
  const menus = [
    filterMenu("predicted", "Any predicted class", () =>
      dataset.categories.map(({ name }) => [name, `Predicted as ${name}`]),
    ),
    fields.includes("confidence") && filterMenu("confidence", "Any confidence", () => CONFIDENCES),
  ];
  const name = h("span", { class: "hint name" }, dataset.classifier?.name);
  const parts = [...lists.map((list) => list.element), h("div", { class: "run-menus" }, menus)];
  return {
    element: section("Predictions", name, parts),
    /** @param {Selection} selection */
    show({ counts }) {
      for (const { key, show } of lists) show(counts[key]);
    },
  };
}

/**
 * @param {string} key
 * @param {string} all What it says while it does not filter.
 * @param {() => [string, string][]} options
 */
function filterMenu(key, all, options) {
  const choose = (/** @type {string} */ value) => state.filter({ [key]: value || null });
  const menu = select(capitalised(key), [], choose);
  const other = h("option", { hidden: true }, "As in the filter");
  const show = () => {
    const listed = [["", all], ...options()];
    fill(
      menu,
      listed.map(([value, text]) => h("option", { value }, text)),
      other,
    );
    menu.value = filterValues(key).join(",");
    if (menu.selectedIndex < 0) other.selected = true;
  };
  state.watch([key], show);
  onEditsChange(show);
  return menu;
}

/**
 * The likeliest classes of the viewer's image: under the run, and then under its baseline.
 * @param {Viewing} viewing
 */
export function topClasses(viewing) {
  const element = h("div");
  viewing.on(["item"], () => {
    const { item } = viewing;
    if (!item) return fill(element);
    const none = hint(`${dataset.classifier?.name} has no prediction for this image.`);
    const runs = item.top_classes.map((run) => classList(run, item.category));
    fill(element, runs.length ? runs : section("Predictions", null, none));
  });
  return element;
}

/**
 * @param {TopClasses} run
 * @param {number | null} label
 */
function classList({ run, classes, label_rank: rank }, label) {
  const isRight = classes[0].category === label;
  const verdict =
    label !== null && h("b", { class: isRight ? "right" : "wrong" }, isRight ? "Right" : "Wrong");
  const rows = classes.map(({ category, probability }, place) =>
    h(
      "li",
      { class: category === label ? "of-label" : null, "--part": probability ?? 0 },
      swatch(category === null ? "gray" : dataset.categories[category].colour),
      h("span", { class: "name" }, className(category)),
      label !== null &&
        category === label &&
        h(
          "span",
          { class: "hint" },
          rank && rank > place + 1 ? `label, rank ${count(rank)}` : "label",
        ),
      probability !== null && h("span", { class: "tally" }, probabilityText(probability)),
    ),
  );
  const list = h("ol", { class: "top-classes", "aria-label": "Top classes" }, rows);
  return section(h("span", { class: "name", title: run }, run), verdict, list);
}

/** @param {number} value */
function probabilityText(value) {
  if (value > 0.999 && value < 1) return ">0.999";
  return value > 0 && value < 0.001 ? "<0.001" : value.toFixed(3);
}
