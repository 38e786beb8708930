// The few numbers that the page leads with.

import { headline } from "anchorscope/charts/parts.js";
import { dataset } from "anchorscope/core/context.js";
import { count, percent, size } from "anchorscope/core/format.js";
import { inWords, isFiltered, link, mainMark } from "anchorscope/stats/links.js";

/** @import { Balance, Mark, Splits, Stats } from "anchorscope/stats/types.js" */

/** @param {number} number */
export function categories(number) {
  return `${count(number)} ${number === 1 ? "category" : "categories"}`;
}

/** @param {number} ratio */
export function times(ratio) {
  return `${ratio < 10 ? ratio.toFixed(ratio < 1.1 ? 2 : 1) : count(Math.round(ratio))}×`;
}

/** @type {(mark: Mark, name: string, text?: string) => HTMLElement} */
const said = (mark, name, text = inWords(mark)) => link(mark, name, {}, text);

/** @param {Stats} stats */
export function lead({ images, objects, balance, splits, boxes, image_sizes: sizes }) {
  const whole = isFiltered() ? "Selected" : "All";
  const [{ width, height }] = sizes.commonest;
  const [empty, small] = [boxes?.per_image.bins[0], boxes?.size_classes.small];
  const sentences = [
    isFiltered() && [`The filter selects ${percent(images.count, dataset.items)} of the images.`],
    balanceSentence(balance),
    absenceSentence(splits),
    objects?.count &&
      small?.count && [
        said(small, "Small", percent(small.count, objects.count)),
        " of objects are small.",
      ],
    empty?.count && [said(empty, "No objects"), ` ${empty.count > 1 ? "have" : "has"} no objects.`],
    sizes.distinct === 1 && [`Every image is ${size(width, height)}.`],
  ];
  const used = categories(balance.categories.length);
  return headline(
    objects
      ? [said(objects, whole), objects.count > 0 && ` of ${used}`, " in ", said(images, whole)]
      : [said(images, whole), ` in ${used}`],
    ...sentences.map((words) => (words ? [...words, " "] : null)),
  );
}

/** @param {Balance} balance */
function balanceSentence({ categories: used, ratio }) {
  if (used.length < 2 || ratio === null) return null;
  const [largest, smallest] = [used[0], used[used.length - 1]];
  if (ratio === 1) return [`Each category has ${inWords(mainMark(largest))}.`];
  const [first, last] = [largest, smallest].map((each) =>
    said(mainMark(each), each.name, each.name),
  );
  return ["The largest category, ", first, `, is ${times(ratio)} the smallest, `, last, "."];
}

/** @param {Splits} splits */
function absenceSentence({ categories: compared }) {
  const absent = compared.filter(({ counts }) => counts.some((mark) => !mark.count)).length;
  return absent > 0 && [`${categories(absent)} ${absent > 1 ? "are" : "is"} absent from a split.`];
}
