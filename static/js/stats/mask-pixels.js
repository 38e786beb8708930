// For masks as images: pixels by class, and class weights for a segmentation loss.

import { barTable, categoryLabel } from "anchorscope/charts/bars.js";
import { chart } from "anchorscope/charts/marks.js";
import { abridged } from "anchorscope/charts/parts.js";
import { copyButton, hint, swatch } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, counted, percent, significant } from "anchorscope/core/format.js";
import { bar, figure, isFiltered, link, times } from "anchorscope/stats/marks.js";
import { trainingLink } from "anchorscope/stats/pixels.js";

/** @import { ClassPixels, MaskPixels } from "anchorscope/api.js" */
/** @typedef {Parameters<typeof barTable>[1][number]} Row */

/** @type {[key: "median_frequency" | "enet", title: string, meaning: string][]} */
const METHODS = [
  [
    "median_frequency",
    "Median frequency",
    "It favours classes that are small in the images that have them, however few those are.",
  ],
  [
    "enet",
    "ENet",
    "It favours classes with few pixels in all: 1 / ln(1.02 + share), which stays under 51.",
  ],
];

/**
 * The classes that have pixels, the largest first.
 * @param {MaskPixels} counts
 */
function bySize({ classes }) {
  return classes.filter((each) => each.pixels).toSorted((a, b) => b.pixels - a.pixels);
}

/**
 * The page's sentence on how unevenly the pixels are shared.
 * @param {MaskPixels} counts
 */
export function pixelSentence(counts) {
  const used = bySize(counts);
  if (used.length < 2) return null;
  const [most, least] = [used[0], used[used.length - 1]];
  /** @param {ClassPixels} own */
  const named = ({ name, images }) => (images ? link(images, name, {}, name) : "the background");
  const share = ` covers ${percent(most.pixels, counts.total)}`;
  const ratio = `, which is ${times(most.pixels / least.pixels)} as much as the rarest class, `;
  return ["By pixels, ", named(most), share, ratio, named(least), "."];
}

/**
 * A bar for each class, and one for the void.
 * @param {MaskPixels} counts
 * @param {() => void} redraw
 */
export function pixelChart(counts, redraw) {
  const used = bySize(counts);
  const [shown, more] = abridged("pixels", used, redraw);
  const most = Math.max(used[0]?.pixels ?? 0, counts.void, counts.filtered_out);
  /** @type {(pixels: number) => string[]} */
  const figures = (pixels) => [percent(pixels, counts.total), compact(pixels)];
  /** @type {(name: string, pixels: number, weights?: string[]) => Row} */
  const plainRow = (name, pixels, weights = ["", ""]) => [
    h("span", { class: "label" }, swatch("transparent"), h("i", { class: "name" }, name)),
    h("div", { class: "stacked", "--length": pixels / most }, h("span", { class: "fill rest" })),
    ...figures(pixels),
    "",
    ...weights,
  ];
  /** @type {Row[]} */
  const rows = shown.map((own) => {
    const { name, pixels, images } = own;
    const weights = METHODS.map(([key]) => significant(own[key]));
    if (!images) return plainRow(name, pixels, weights);
    const label = link(images, name, { class: "label" }, categoryLabel(name));
    const ending = [...figures(pixels), figure(images, name), ...weights];
    return [label, bar(images, name, pixels / most), ...ending];
  });
  if (counts.void) rows.push(plainRow("void", counts.void));
  if (counts.filtered_out) rows.push(plainRow("filtered out", counts.filtered_out));
  const table = barTable(["share", "pixels", "images", "median", "ENet"], rows);
  table.classList.add("pixel-shares");
  return chart("Pixels by class", hint("Median and ENet are class weights"), table, more);
}

/**
 * Each method's weights, as code to paste.
 * @param {MaskPixels} counts
 */
export function weightChart({ classes, masks, void: ignored }) {
  if (classes.length < 2) return null;
  const order = `# ${classes.map(({ name }) => name.replace(/\s+/g, " ")).join(", ")}`;
  const snippets = METHODS.flatMap(([key, title, meaning]) => {
    const weights = classes.map((own) => Number(own[key].toPrecision(3)));
    const code = `weight = torch.tensor([${weights.join(", ")}])`;
    const look = { class: "button small", title: `Copy the weights: ${title}` };
    const copy = copyButton(() => `${order}\n${code}`, "Copy", look);
    return [
      h("p", {}, h("b", {}, `${title}. `), meaning),
      h("div", { class: "paste weights" }, h("pre", {}, code), copy),
    ];
  });
  const offer = trainingLink();
  return chart(
    "Class weights",
    null,
    h(
      "p",
      {},
      `For a cross-entropy loss, from ${isFiltered() ? "the selected " : ""}`,
      `${counted(masks, "mask")}${ignored ? ", without the void" : ""}. `,
      offer && [offer, "."],
    ),
    snippets,
    hint(`In this order: ${order.slice(2)}.`),
  );
}
