// The Audit report: the answer first, and then where it comes from.

import { coverageChart } from "anchorscope/audit/coverage.js";
import { CHOOSING_KEYS, nothingSelected } from "anchorscope/audit/report.js";
import { usageChart } from "anchorscope/audit/usage.js";
import { groupMenu } from "anchorscope/browse/field-menu.js";
import {
  barTable,
  categoryLabel,
  fillKey,
  groupLabel,
  resultRows,
  stack,
  total,
  verdictBars,
  verdictColumns,
} from "anchorscope/charts/bars.js";
import { groupChart } from "anchorscope/charts/groups.js";
import { chart, mark } from "anchorscope/charts/marks.js";
import {
  abridged,
  headline,
  inChosenOrder,
  linkedHeadline,
  nextStep,
} from "anchorscope/charts/parts.js";
import { hasServer, setup, state } from "anchorscope/core/context.js";
import { hint, problem } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import {
  capitalised,
  compact,
  count,
  counted,
  countedRange,
  decimal,
  percent,
  range,
} from "anchorscope/core/format.js";
import { largest } from "anchorscope/core/numbers.js";
import { term } from "anchorscope/core/tooltips.js";
import { CAUSE_MEANINGS, causeName } from "anchorscope/lab/verdict.js";
import { editedRecipe, recipeTables } from "anchorscope/recipe/state.js";

/** @import { AuditView } from "anchorscope/api.js" */
/** @import { Breakdown, Group, Tally } from "anchorscope/charts/bars.js" */

const glossary = h("details", { class: "glossary" }); // it stays open while the figures change
/** @type {HTMLElement | undefined} The menu of fields, which is made once. */
let fields;

/** @type {(tally: Tally) => number} */
const unmatched = ({ rescued, outbid, unreachable }) => rescued + outbid + unreachable;

/** @type {(candidates: boolean) => Record<string, [title: string, (a: Group, b: Group) => number]>} */
const rankings = (candidates) => ({
  missed: [
    candidates ? "Most with no candidate" : "Most unmatched",
    (a, b) => unmatched(b.tally) - unmatched(a.tally),
  ],
  share: [
    candidates ? "Lowest share" : "Lowest share matched",
    (a, b) => a.tally.matched / total(a.tally) - b.tally.matched / total(b.tally),
  ],
  name: ["By name", (a, b) => a.name.localeCompare(b.name)],
});

/**
 * A group for each value of a filter.
 * @param {string} key
 * @param {Breakdown} breakdown
 * @param {(value: string) => string} nameOf
 * @returns {Group[]}
 */
function groups(key, breakdown, nameOf = (value) => value) {
  return Object.entries(breakdown).map(([value, tally]) => ({
    name: nameOf(value),
    filter: { [key]: value },
    tally,
  }));
}

/**
 * The report's headline and charts.
 * @param {AuditView} audit
 * @param {() => void} redraw
 */
export function drawAudit(audit, redraw) {
  if (!audit.objects) return nothingSelected("Nothing to audit");
  const { candidates_only: candidates, causes, notes, model, queries } = audit;
  const own = hasServer && fieldChart(audit, redraw);
  const left = [own, categoryChart(audit, redraw), sizeChart(audit), !queries && usageChart(audit)];
  const positives = !queries && positivesChart(audit); // an object has one query at most
  const right = [iouChart(audit), !candidates && positives, coverageChart(audit)];
  const { matched, outbid, dropped } = audit.verdicts; // all that a matching of queries can give
  const verdicts = chart(
    term("verdict", "Verdicts"),
    null,
    ...resultRows("verdict", queries ? { matched, outbid, dropped } : audit.verdicts),
  );
  // Where nearly every object has candidates, the verdicts tell few apart.
  const bySide = candidates && !queries;
  const hasTargets = model && hasServer; // an exported file cannot filter by them
  const beside = (hasTargets ? targetChart : queries ? sideChart : causeChart)(audit);
  const first = bySide ? [sideChart(audit), positives] : [verdicts, beside];
  if (bySide) left.unshift(verdicts);
  if ((bySide || hasTargets) && !queries && Object.keys(causes).length)
    right.unshift(causeChart(audit));
  return [
    (bySide ? candidatesLead : model || queries ? outputsLead : lead)(audit),
    ...notes.map((note) => problem("warning", note)),
    h("div", { class: "pair" }, first),
    h("div", { class: "pair" }, h("div", {}, left), h("div", {}, right)),
  ];
}

/**
 * The objects with a short side in some range. The audit is of whole images, and so is this.
 * @param {string} value
 */
function withSide(value) {
  return {
    input_side: value,
    ...(recipeTables().tiling.size && editedRecipe({ "tiling.size": 0 })),
  };
}

/** @param {AuditView} audit */
function candidatesLead({ headline }) {
  /** @param {string} text */
  const under = (text) => mark(withSide(`..<${text.split(" ")[1]}`), `Objects ${text}`, {}, text);
  const links = {
    "under 8 px": (/** @type {string} */ text) =>
      headline?.includes("No object is") ? text : under(text),
    "under 4 px": under,
    candidates: (/** @type {string} */ text) => term("has candidates", text),
  };
  const next = nextStep({ report: "training" }, "See how often training sees them");
  return linkedHeadline(headline ?? "", links, hasServer && next);
}

/** @param {AuditView} audit */
function outputsLead({ headline, model, weak_targets: weak, queries }) {
  /** @param {string} text */
  const lost = (text) =>
    mark({ verdict: ["outbid", "unreachable"] }, `Objects with ${text}`, {}, text);
  const filter = { weak_target: "true", sort: "target_score" };
  /** @param {string} text */
  const weakOnes = (text) =>
    hasServer ? mark(filter, `${counted(weak ?? 0, "object")} with a weak target`, {}, text) : text;
  const links = {
    "no positive": lost,
    "no query": lost,
    "they hardly train": weakOnes,
    "it hardly trains": weakOnes,
    "target score": (/** @type {string} */ text) => term("target score", text),
  };
  const source =
    model && ` ${queries ? "Queries" : "Positives"} are chosen by the outputs of ${model}.`;
  return linkedHeadline(headline ?? "", links, source);
}

/** @param {AuditView} audit */
function targetChart({ target_scores: bins, mean_target_score: mean }) {
  const ranges = Object.keys(bins);
  const note = ["Under ", setup.weak_target, " an object ", term("hardly trains")];
  return chart(
    term("target score", "Target score"),
    h("span", { class: "hint" }, note, mean !== null && ` · mean ${mean.toFixed(2)}`),
    verdictColumns(
      groups("target_score", bins, (value) => `target score ${range(value)}`),
      [...ranges.map((value) => value.split("..")[0]), "1"].map((edge, k) => [
        k / ranges.length,
        edge,
      ]),
    ),
  );
}

/** @param {AuditView} audit */
function sideChart({ input_sides: sides, objects }) {
  const rows = Object.entries(sides).map(([value, tally]) => ({
    name: `${range(value)} px`,
    filter: withSide(value),
    tally,
  }));
  return chart("By short side in the input", null, shareBars(rows, objects));
}

/**
 * A bar for each group, as long as its share of the objects.
 * @param {Group[]} listed
 * @param {number} objects
 */
function shareBars(listed, objects) {
  const most = largest(
    listed.map(({ tally }) => total(tally)),
    1,
  );
  return barTable(
    ["share", "objects"],
    listed.map((group) => [
      groupLabel(group),
      stack(group, total(group.tally) / most),
      percent(total(group.tally), objects),
      compact(total(group.tally)),
    ]),
  );
}

/** @param {AuditView} audit */
function lead({ objects, verdicts, cause_verdicts: causes, sizes }) {
  /** @param {(tally: Tally) => number} countOf */
  const mainCause = (countOf) => {
    const [[cause]] = Object.entries(causes).sort(([, a], [, b]) => countOf(b) - countOf(a));
    return `(main cause: ${causeName(cause)}). `;
  };
  /** @param {Tally} tally */
  const anchorless = ({ outbid, unreachable }) => outbid + unreachable;
  const none = anchorless(verdicts);
  // Tiny objects lose their one best anchor to a neighbour, so the cause alone would hide their size.
  const small = sizes.small && !state.get("size") ? anchorless(sizes.small) : 0;
  const selected = state.pick(CHOOSING_KEYS).size ? "selected object" : "object";
  return headline(
    [
      `${percent(verdicts.matched, objects)} of ${counted(objects, selected)} ${objects > 1 ? "are" : "is"} `,
      term("matched"),
    ],
    verdicts.rescued > 0 &&
      `${percent(verdicts.rescued, objects)} get only low-quality matches ${mainCause((tally) => tally.rescued)}`,
    none > 0 &&
      `${counted(none, "object")} ${none > 1 ? "get" : "gets"} no anchor at all ${mainCause(anchorless)}`,
    none > 1 && small > none / 2 && `${small === none ? "All" : count(small)} of those are small.`,
    !none && verdicts.dropped < objects && "Every object that training keeps gets an anchor.",
    hasServer &&
      verdicts.rescued + none > 0 &&
      nextStep({ report: "training" }, "See what to change"),
  );
}

/** @param {AuditView} audit */
function causeChart({ objects, cause_verdicts: causes }) {
  const listed = groups("cause", causes, causeName);
  if (!listed.length) return chart("Causes", null, hint("All are matched."));
  const meanings = listed.map(({ name, filter }) => [
    h("dt", {}, name),
    h("dd", {}, CAUSE_MEANINGS[String(filter.cause)]),
  ]);
  const summary = h("summary", { "data-key": "meanings" }, "What these mean");
  fill(glossary, summary, h("dl", {}, ...meanings));
  return chart(term("cause", "Causes"), null, shareBars(listed, objects), glossary);
}

/**
 * @param {AuditView} audit
 * @param {() => void} redraw
 */
function categoryChart({ categories, candidates_only: candidates }, redraw) {
  const [ranked, menu] = inChosenOrder(
    "rank",
    rankings(candidates),
    groups("category", categories),
  );
  const [shown, more] = abridged("categories", ranked, redraw);
  const bars = verdictBars(shown, ({ name }) => categoryLabel(name));
  return chart(
    "By category",
    ranked.length > 1 && menu,
    bars,
    h("div", { class: "heading" }, fillKey(), more),
  );
}

/**
 * @param {AuditView} audit
 * @param {() => void} redraw
 */
function fieldChart({ by }, redraw) {
  fields ??= groupMenu();
  return groupChart(
    by,
    fields,
    (rows) => verdictBars(rows.map(({ result, ...row }) => ({ ...row, tally: result }))),
    redraw,
  );
}

/** @param {AuditView} audit */
function sizeChart({ sizes }) {
  const note = h("span", { class: "hint" }, "COCO’s limits: areas of 32² and 96² px");
  return chart("By size", note, verdictBars(groups("size", sizes)));
}

/** @param {AuditView} audit */
function iouChart({ best_iou: bins, thresholds, mean_best_iou: mean }) {
  if (mean === null) return null;
  const names = thresholds.length > 1 ? ["negative <", "positive ≥"] : ["positive ≥"];
  const note = thresholds.length ? "" : ", each with its own threshold";
  return chart(
    "Best IoU",
    h("span", { class: "hint" }, `Objects by their best anchor${note} · mean ${mean.toFixed(2)}`),
    verdictColumns(
      groups("best_iou", bins, (value) => `IoU ${range(value)}`),
      [0, 0.2, 0.4, 0.6, 0.8, 1].map((at) => [at, decimal(at)]),
      thresholds.map((at, k) => [at, `${names[k]} ${decimal(at)}`]),
    ),
  );
}

/** @param {AuditView} audit */
function positivesChart({ positives, mean_positives: mean, candidates_only: candidates }) {
  const noun = candidates ? "candidate" : "positive";
  const values = Object.keys(positives);
  return chart(
    `${capitalised(noun)}s per object`,
    mean !== null &&
      h(
        "span",
        { class: "hint" },
        `Objects by their count${candidates ? "" : ", before sampling"} · mean ${mean.toFixed(1)}`,
      ),
    verdictColumns(
      groups("positives", positives, (value) => countedRange(value, noun)),
      // Each column starts at its tick. Whole ranges, such as 65–128, would run into each other.
      values.map((value, k) => [k / values.length, value.split("..")[0]]),
    ),
  );
}
