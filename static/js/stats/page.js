// The Stats page: the filter, a summary of what it selects, and the charts.

import {
  clearFilters,
  FILTER_KEYS,
  MATCHING_KEYS,
  SCHEDULE_KEYS,
} from "anchorscope/browse/filters.js";
import { filterBar } from "anchorscope/charts/filter-bar.js";
import { followedMark } from "anchorscope/charts/marks.js";
import { headline, nextStep } from "anchorscope/charts/parts.js";
import { loadedReport } from "anchorscope/charts/report.js";
import { currentPage, dataset, hasNoLabels, state } from "anchorscope/core/context.js";
import { button, stateMessage } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, percent, size } from "anchorscope/core/format.js";
import { ARROW_KEYS, shortcut } from "anchorscope/core/keys.js";
import { RECIPE_KEYS, VERSUS_KEYS } from "anchorscope/core/state.js";
import { changesFor } from "anchorscope/shell/pages.js";
import {
  balanceChart,
  matrixChart,
  pairChart,
  splitChart,
  tailChart,
} from "anchorscope/stats/categories.js";
import {
  categoryCount,
  inWords,
  isFiltered,
  link,
  mainMark,
  times,
} from "anchorscope/stats/marks.js";
import { pixelChart, pixelSentence, weightChart } from "anchorscope/stats/mask-pixels.js";
import { channelChart, meanChart } from "anchorscope/stats/pixels.js";
import {
  aspectChart,
  centreChart,
  countChart,
  imageSizeChart,
  sizeChart,
} from "anchorscope/stats/sizes.js";

/** @import { Balance, Boxes, Mark, Splits, StatsView } from "anchorscope/api.js" */

const ASKED_KEYS = [
  ...FILTER_KEYS,
  ...MATCHING_KEYS,
  ...SCHEDULE_KEYS,
  ...RECIPE_KEYS,
  ...VERSUS_KEYS,
  "sweep",
];

/**
 * Build the page in `root` when it is first shown.
 * @param {HTMLElement} root
 */
export function mountStats(root) {
  const reports = h("div", { class: "reports", tabindex: -1 });
  const isShown = () => currentPage() === "stats";
  state.watch(["page", "balance"], () => {
    if (!isShown() || root.hasChildNodes()) return;
    const wanted = () =>
      state.pick(state.asksAudit ? ASKED_KEYS : [...FILTER_KEYS, ...MATCHING_KEYS]);
    const keys = [...ASKED_KEYS, "balance"];
    fill(reports, loadedReport({ kind: "stats", keys, isShown, wanted, draw }));
    fill(root, h("div", { class: "toolbar" }, filterBar(FILTER_KEYS)), reports);
  });
  shortcut("Stats", ARROW_KEYS, "Move in a chart");
  return { focus: () => (followedMark(reports) ?? reports).focus({ preventScroll: true }) };
}

/**
 * @param {StatsView} stats
 * @param {() => void} redraw
 */
function draw(stats, redraw) {
  const { images, objects, balance, splits, boxes, together, pixels, mask_pixels: masks } = stats;
  if (!images.count) {
    const clear = isFiltered() && button("Clear filters", clearFilters);
    return stateMessage("Nothing to count", "There is no image in this selection.", clear);
  }
  const bySplit = splitChart(splits, redraw);
  const tail = tailChart(balance);
  return [
    lead(stats),
    pixels && row(meanChart(pixels, redraw), channelChart(pixels, stats)),
    masks && row(pixelChart(masks, redraw), weightChart(masks)),
    row(balanceChart(balance, redraw), bySplit ?? tail),
    bySplit && tail,
    ...(boxes && objects?.count ? boxRows(boxes, stats) : [!pixels && imageSizeChart(stats)]),
    together && row(matrixChart(together), pairChart(together, redraw)),
  ];
}

/**
 * @param {Boxes} boxes
 * @param {StatsView} stats
 */
function boxRows(boxes, stats) {
  const counts = countChart(boxes);
  const sides = imageSizeChart(stats);
  const shapes = [sizeChart(boxes), aspectChart(boxes)];
  const centres = centreChart(boxes);
  // A short list of image sizes would leave the room beside the heatmap empty.
  return stats.image_sizes.spread
    ? [row(counts, ...shapes), row(centres, sides)]
    : [row(...shapes), row(centres, h("div", {}, counts, sides))];
}

/**
 * Charts side by side, without those that have nothing to show.
 * @param {(HTMLElement | null | false)[]} charts
 */
function row(...charts) {
  const shown = charts.filter(Boolean);
  return shown.length > 0 && h("div", { class: "abreast", "--charts": shown.length }, shown);
}

/** @type {(mark: Mark, name: string, text?: string) => HTMLElement} */
const inlineLink = (mark, name, text = inWords(mark)) => link(mark, name, {}, text);

/**
 * The page's headline, and a sentence for each thing that stands out.
 * @param {StatsView} stats
 */
function lead({ images, objects, balance, splits, boxes, image_sizes: sizes, mask_pixels: masks }) {
  const whole = isFiltered() ? "Selected" : "All";
  const [{ width, height }] = sizes.commonest;
  const empty = hasNoLabels ? null : boxes?.per_image.bins[0];
  const small = boxes?.size_classes.small;
  const sentences = [
    isFiltered() && [`The filter selects ${percent(images.count, dataset.items)} of the images.`],
    (masks && pixelSentence(masks)) ?? balanceSentence(balance),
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
    sizes.distinct === 1
      ? [`Every image is ${size(width, height)}.`]
      : hasNoLabels && [
          `The commonest of their ${count(sizes.distinct)} sizes is ${size(width, height)}.`,
        ],
  ];
  const used = categoryCount(balance.categories.length);
  return headline(
    objects && !hasNoLabels
      ? [
          inlineLink(objects, whole),
          objects.count > 0 && ` of ${used}`,
          " in ",
          inlineLink(images, whole),
        ]
      : [inlineLink(images, whole), hasNoLabels ? ", with no labels" : ` in ${used}`],
    ...sentences.map((words) => (words ? [...words, " "] : null)),
    nextStep(() => changesFor("findings"), "Check for faults"),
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
