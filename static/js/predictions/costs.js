// How much AP each kind of error costs, as TIDE measures it.

import { barTable } from "anchorscope/charts/bars.js";
import { chart, gridMark } from "anchorscope/charts/marks.js";
import { hint } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { familyOf, outcomeName } from "anchorscope/predictions/kinds.js";
import { scoreText } from "anchorscope/predictions/links.js";

/** @import { ErrorCosts } from "anchorscope/api.js" */

/** @type {Record<string, [name: string, outcome: string]>} Where TIDE's kind is not an outcome. */
const OTHER_KINDS = { both: ["wrong class and fit", "background"] };

/**
 * A bar for each kind of error. With two runs, the baseline's cost is a tick on it.
 * @param {(ErrorCosts | null)[]} runs The baseline's first, if there is one.
 * @param {number} iou
 * @param {string[]} names
 */
export function costChart(runs, iou, names = []) {
  const known = runs.filter((run) => run !== null);
  if (known.length < runs.length) return null;
  const [own, baseline] = known.toReversed();
  const metric = `AP${Math.round(100 * iou)}`;
  const most = Math.max(0.001, ...known.flatMap(({ costs }) => Object.values(costs)));
  const ranked = Object.entries(own.costs).sort((a, b) => b[1] - a[1]);
  const rows = ranked.map(([kind, cost]) => {
    const [name, outcome] = OTHER_KINDS[kind] ?? [outcomeName(kind), kind];
    /** @type {(look: string, content: string | null) => HTMLElement} */
    const link = (look, content) =>
      gridMark(
        { outcome, mode: "objects", score: 0 },
        `${name} costs ${scoreText(cost)} of ${metric}. See these errors`,
        { class: look, "data-key": `cost ${look} ${kind}`, "--part": 1 },
        content,
      );
    const bar = cost > 0 && link(`fill ${familyOf(outcome)}`, null);
    /** @type {Parameters<typeof barTable>[1][0]} */
    const row = [
      link("label", name),
      h(
        "div",
        { class: "whiskered" },
        h("div", { class: "stacked", "--length": cost / most }, bar),
        baseline?.costs[kind] > 0 &&
          h("span", { class: "baseline-tick", "--at": baseline.costs[kind] / most }),
      ),
      ...known.map(({ costs }) => scoreText(costs[kind])),
    ];
    return row;
  });
  return chart(
    `What each kind of error costs in ${metric}`,
    h(
      "span",
      { class: "hint" },
      `${metric} is ${known.map(({ map }) => scoreText(map)).join(" → ")}`,
    ),
    h("div", { class: "wide" }, barTable(baseline ? ["baseline", "this run"] : ["cost"], rows)),
    hint(
      `As in TIDE, a cost is what ${metric} would gain if that kind alone were put right. `,
      "An object that a wrong class or a poor fit lies on does not count as missed here.",
      baseline && ` The bars are ${names[1]}, and the ticks are ${names[0]}.`,
    ),
  );
}
