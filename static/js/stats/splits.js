// The splits compared.

import { categoryLabel } from "anchorscope/charts/bars.js";
import { chart } from "anchorscope/charts/marks.js";
import { abridged } from "anchorscope/charts/parts.js";
import { table } from "anchorscope/charts/table.js";
import { hasObjects } from "anchorscope/core/context.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { percent } from "anchorscope/core/format.js";
import { largest } from "anchorscope/core/numbers.js";
import { countTable } from "anchorscope/stats/balance.js";
import { link } from "anchorscope/stats/links.js";

/** @import { Splits } from "anchorscope/api.js" */

/**
 * The splits' sizes, and each category's share of each.
 * @param {Splits} splits
 * @param {() => void} redraw
 */
export function splitChart(splits, redraw) {
  const { counts, overlap, categories } = splits;
  if (counts.length < 2) return null;
  return chart(
    "Splits",
    overlap && hint("Some images are in more than one split"),
    countTable(counts, counts, (name) => h("span", { class: "name" }, name), !overlap),
    categories.length > 1 && shares(splits, redraw),
  );
}

/**
 * @param {Splits} splits
 * @param {() => void} redraw
 */
function shares({ compared, categories }, redraw) {
  const [shown, more] = abridged("splits", categories, redraw, 8);
  const most = largest(
    shown.flatMap(({ counts }) => counts.map((mark, k) => mark.count / compared[k].total)),
    0,
  );
  const rows = shown.map(({ name, counts, gap }) => [
    h("span", { class: "label" }, categoryLabel(name)),
    ...counts.map((mark, k) => {
      if (!mark.count) return h("span", { class: "shape-use idle" }, h("b", {}, "absent"));
      const { name: split, total } = compared[k];
      const look = { class: "shape-use", "--part": mark.count / total / most };
      return link(mark, `${name} in ${split}`, look, percent(mark.count, total));
    }),
    (100 * gap).toFixed(1),
  ]);
  const note = `Each category’s share of a split’s ${hasObjects ? "objects" : "images"}. The gap is the largest difference, in percentage points.`;
  const shared = table([...compared.map(({ name }) => name), "gap"], rows, "shares");
  shared.style.setProperty("--splits", `${compared.length}`);
  return [shared, h("div", { class: "heading" }, hint(note), more)];
}
