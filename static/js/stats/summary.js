// The few numbers that the page leads with.

import { headline } from "anchorscope/charts/parts.js";
import { dataset } from "anchorscope/core/context.js";
import { percent, size } from "anchorscope/core/format.js";
import { inWords, isFiltered, link, mainMark } from "anchorscope/stats/links.js";
import { categoryCount, times } from "anchorscope/stats/words.js";

/** @import { Balance, Mark, Splits, StatsView } from "anchorscope/api.js" */

/** @type {(mark: Mark, name: string, text?: string) => HTMLElement} */
const inlineLink = (mark, name, text = inWords(mark)) => link(mark, name, {}, text);

/**
 * The page's headline, and a sentence for each thing that stands out.
 * @param {StatsView} stats
 */
export function lead({ images, objects, balance, splits, boxes, image_sizes: sizes }) {
  const whole = isFiltered() ? "Selected" : "All";
  const [{ width, height }] = sizes.commonest;
  const empty = boxes?.per_image.bins[0];
  const small = boxes?.size_classes.small;
  const sentences = [
    isFiltered() && [`The filter selects ${percent(images.count, dataset.items)} of the images.`],
    balanceSentence(balance),
    absenceSentence(splits),
    objects?.count &&
      small?.count && [
        inlineLink(small, "Small", percent(small.count, objects.count)),
        " of objects are small.",
      ],
    empty?.count && [
      inlineLink(empty, "No objects"),
      ` ${empty.count > 1 ? "have" : "has"} no objects.`,
    ],
    sizes.distinct === 1 && [`Every image is ${size(width, height)}.`],
  ];
  const used = categoryCount(balance.categories.length);
  return headline(
    objects
      ? [
          inlineLink(objects, whole),
          objects.count > 0 && ` of ${used}`,
          " in ",
          inlineLink(images, whole),
        ]
      : [inlineLink(images, whole), ` in ${used}`],
    ...sentences.map((words) => (words ? [...words, " "] : null)),
  );
}

/** @param {Balance} balance */
function balanceSentence({ categories: used, ratio }) {
  if (used.length < 2 || ratio === null) return null;
  const largest = used[0];
  const smallest = used[used.length - 1];
  if (ratio === 1) return [`Each category has ${inWords(mainMark(largest))}.`];
  const [first, last] = [largest, smallest].map((each) =>
    inlineLink(mainMark(each), each.name, each.name),
  );
  return ["The largest category, ", first, `, is ${times(ratio)} the smallest, `, last, "."];
}

/** @param {Splits} splits */
function absenceSentence({ categories: compared }) {
  const absent = compared.filter(({ counts }) => counts.some((mark) => !mark.count)).length;
  return (
    absent > 0 && [`${categoryCount(absent)} ${absent > 1 ? "are" : "is"} absent from a split.`]
  );
}
