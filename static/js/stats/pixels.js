// For CIFAR and MNIST: each class's mean image, and the figures to normalise by.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { categoryLabel } from "anchorscope/charts/bars.js";
import { chart } from "anchorscope/charts/marks.js";
import { abridged, table } from "anchorscope/charts/parts.js";
import { dataset, state } from "anchorscope/core/context.js";
import { copyButton, hint, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { count } from "anchorscope/core/format.js";
import { cleared } from "anchorscope/core/state.js";
import { inWords, isFiltered, link } from "anchorscope/stats/marks.js";

/** @import { Pixels, StatsView } from "anchorscope/api.js" */

const TRAINING = "train";
const SCALES = [
  { title: "0 to 1", divisor: 255, digits: 4 },
  { title: "0 to 255", divisor: 1, digits: 2 },
];

/**
 * Each class's mean image.
 * @param {Pixels} pixels
 * @param {() => void} redraw
 */
export function meanChart({ classes }, redraw) {
  if (!classes.length) return null;
  const [shown, more] = abridged("means", classes, redraw, 15);
  const tiles = shown.map(({ name, png, images }) =>
    link(
      images,
      name,
      { class: "mean" },
      h("img", { src: `data:image/png;base64,${png}`, alt: "" }),
      h("span", { class: "label" }, categoryLabel(name)),
    ),
  );
  const note = hint("Each pixel’s mean over a category");
  return chart("Mean images", note, h("div", { class: "means" }, tiles), more);
}

/**
 * Each channel's mean and standard deviation, as a table and as code to paste.
 * @param {Pixels} pixels
 * @param {StatsView} stats
 */
export function channelChart({ channels: { means, deviations } }, stats) {
  const scaled = SCALES.map(({ title, divisor, digits }) => {
    const [mean, std] = [means, deviations].map((values) =>
      values.map((value) => (value / divisor).toFixed(digits)),
    );
    const code = [`transforms.Normalize(mean=[${mean.join(", ")}], `, `std=[${std.join(", ")}])`];
    return { title, mean, std, code };
  });
  const rows = scaled.flatMap(({ title, mean, std }) => [
    [`Mean, ${title}`, ...mean],
    [`Std, ${title}`, ...std],
  ]);
  const snippets = scaled.map(({ title, code }) =>
    h(
      "div",
      { class: "paste" },
      h("span", { class: "hint" }, title),
      h("pre", {}, code[0], h("span", {}, code[1])),
      copyButton(() => code.join(""), "Copy", {
        class: "button small",
        title: `Copy for values of ${title}`,
      }),
    ),
  );
  return chart(
    "Channel mean and standard deviation",
    null,
    scopeNote(stats),
    table(means.length === 1 ? ["grey"] : ["red", "green", "blue"], rows),
    snippets,
  );
}

function isTraining() {
  return String(state.pick(FILTER_KEYS)) === `split=${TRAINING}`;
}

/** A link that selects the training split alone, if there is one and that would change anything. */
export function trainingLink() {
  return (
    !isTraining() &&
    dataset.splits.length > 1 &&
    dataset.splits.includes(TRAINING) &&
    viewLink({ ...cleared(FILTER_KEYS), split: TRAINING }, {}, "Use the training split")
  );
}

/**
 * Says which images the figures are of, and offers the training split.
 * @param {StatsView} stats
 */
function scopeNote({ images, splits }) {
  const present = splits.counts.filter((split) => split.images.count);
  const names = present.map(({ name, images: own }) =>
    present.length > 1 ? `${count(own.count)} in ${name}` : `all in ${name}`,
  );
  const which = isTraining()
    ? `the training split’s ${inWords(images)}.`
    : `${isFiltered() ? "the selected " : ""}${inWords(images)}: ${names.join(", ")}. `;
  const offer = trainingLink();
  return h(
    "p",
    {},
    `Computed over every pixel of ${which}`,
    offer,
    offer && ", as is usual for normalising.",
  );
}
