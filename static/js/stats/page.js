// The Stats page: the filter, above charts of what it selects.

import { clearFilters, FILTER_KEYS, MATCHING_KEYS } from "anchorscope/browse/filters.js";
import { filterBar } from "anchorscope/charts/filter-bar.js";
import { followedMark } from "anchorscope/charts/marks.js";
import { loadedReport } from "anchorscope/charts/report.js";
import { currentPage, state } from "anchorscope/core/context.js";
import { button, stateMessage } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { ARROW_KEYS, shortcut } from "anchorscope/core/keys.js";
import { RECIPE_KEYS, VERSUS_KEYS } from "anchorscope/core/state.js";
import { balanceChart, tailChart } from "anchorscope/stats/balance.js";
import { aspectChart, centreChart, countChart, sizeChart } from "anchorscope/stats/boxes.js";
import { matrixChart, pairChart } from "anchorscope/stats/co-occurrence.js";
import { imageSizeChart } from "anchorscope/stats/image-sizes.js";
import { isFiltered } from "anchorscope/stats/links.js";
import { channelChart, meanChart } from "anchorscope/stats/pixels.js";
import { splitChart } from "anchorscope/stats/splits.js";
import { lead } from "anchorscope/stats/summary.js";

/** @import { Boxes, StatsView } from "anchorscope/api.js" */

const ASKED_KEYS = [...FILTER_KEYS, ...MATCHING_KEYS, ...RECIPE_KEYS, ...VERSUS_KEYS, "sweep"];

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
  const { images, objects, balance, splits, boxes, together, pixels } = stats;
  if (!images.count) {
    const clear = isFiltered() && button("Clear filters", clearFilters);
    return stateMessage("Nothing to count", "There is no image in this selection.", clear);
  }
  const bySplit = splitChart(splits, redraw);
  const tail = tailChart(balance);
  return [
    lead(stats),
    pixels && row(meanChart(pixels, redraw), channelChart(pixels, stats)),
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
