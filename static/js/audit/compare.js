// The report that compares two recipes: their results side by side, and the objects gained and lost.

import { report } from "anchorscope/audit/report.js";
import { barTable, categoryLabel } from "anchorscope/charts/bars.js";
import { chart, mark } from "anchorscope/charts/marks.js";
import { abridged, headline, table } from "anchorscope/charts/parts.js";
import { setup, state } from "anchorscope/core/context.js";
import { button, hint, select, stateMessage } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { compact, count, counted, percent } from "anchorscope/core/format.js";
import { models } from "anchorscope/core/model.js";
import { largest } from "anchorscope/core/numbers.js";
import { RECIPE_KEYS, VERSUS_KEYS } from "anchorscope/core/state.js";
import { term } from "anchorscope/core/tooltips.js";
import { VERDICTS } from "anchorscope/lab/verdict.js";
import { resultName, resultTerm } from "anchorscope/recipe/results.js";
import {
  currentRecipeTitle,
  otherRecipeTitle,
  PRESETS,
  presetName,
  queryCount,
  recipeChanges,
  versusTitle,
} from "anchorscope/recipe/state.js";

/** @import { Change, Comparison, Figures } from "anchorscope/api.js" */
/** @import { Child, Leaf } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

const EDITED = "edited"; // the menu's value for a recipe that is no plain preset
const MOST_LEADING = 4; // differences that are listed above the figures; more would push those away

/** The URL's changes that make the current recipe the one to compare with. */
export function presentAsVersus() {
  return { versus: presetName(), versus_set: state.all("set") };
}

/** The menu of recipes to compare with, above the report. */
export function compareReport() {
  const menu = select(
    "Compare with",
    [["", "Choose a recipe…"], [EDITED, ""], ...PRESETS],
    (name) => state.go({ versus: name || null, versus_set: null }),
  );
  const swap = button("Swap", () => {
    const other = recipeChanges(state.get("versus") ?? "", state.all("versus_set"));
    state.go({ ...presentAsVersus(), ...other });
  });
  state.watch([...VERSUS_KEYS, ...RECIPE_KEYS], () => {
    const name = state.get("versus");
    const edited = state.all("versus_set").length > 0;
    menu.options[0].hidden = !models.versus;
    menu.options[0].textContent = models.versus?.name ?? "Choose a recipe…";
    menu.options[1].hidden = !edited;
    menu.options[1].textContent = otherRecipeTitle();
    menu.value = edited ? EDITED : (name ?? "");
    swap.disabled = !name;
  });
  const keep = button("Pin to compare", () => state.go(presentAsVersus()), {
    title: "Compare your next edits with the recipe as it is now",
  });
  const instead = () =>
    !state.get("versus") &&
    !models.versus &&
    stateMessage(
      "Choose a recipe to compare with",
      "This compares the anchor assignment of two recipes, and needs no trained model. Choose a preset, or pin the current recipe and then edit it.",
    );
  return [
    h(
      "div",
      { class: "row settings" },
      h("label", { class: "row" }, "Compare with", menu),
      keep,
      swap,
    ),
    report({ name: "compare", kind: "audit/comparison", keys: VERSUS_KEYS, instead, draw }),
  ];
}

/**
 * A count of objects gained or lost, as a link to them.
 * @param {"gained" | "lost"} change
 * @param {number} objects
 * @param {Changes} filter
 * @param {string} of What they belong to.
 */
export function changeMark(change, objects, filter = {}, of = "") {
  const text = `${change === "gained" ? "+" : "−"}${compact(objects)}`;
  const label = `${of && `${of}: `}${counted(objects, "object")} ${change}`;
  return objects ? mark({ ...filter, change }, label, { class: change }, text) : "0";
}

/**
 * @param {Comparison} compared
 * @param {() => void} redraw
 */
function draw(compared, redraw) {
  const { gained, lost, recipe, versus } = compared;
  const both = compared.candidates_only.every(Boolean);
  const one = Math.abs(gained - lost) === 1;
  /** @type {(change: "gained" | "lost", objects: number) => Node | string} */
  const linked = (change, objects) =>
    objects
      ? mark(
          { change },
          `${counted(objects, "object")} ${change}`,
          {},
          `${count(objects)} ${change}`,
        )
      : `none ${change}`;
  /** @type {(key: string, title: string) => (verdict: string, text: string) => Node} */
  const linkBy = (key, title) => (verdict, text) =>
    mark({ [key]: verdict }, `${text} ${verdict} under ${title}`, {}, text);
  /** @type {(role: string, title: string) => Child} */
  const titled = (role, title) => [role, h("span", { class: "hint" }, title)];
  const before = versusTitle();
  const [older, newer] = compared.models;
  const ofCheckpoints = compared.reassigned !== null && !state.get("versus");
  const now = ofCheckpoints ? String(newer) : currentRecipeTitle();
  const figures = figureTable(
    [
      {
        title: ofCheckpoints
          ? titled("Baseline", String(older))
          : titled("Other recipe", otherRecipeTitle()),
        figures: versus,
        link: linkBy("was", before),
      },
      {
        title: titled(ofCheckpoints ? "This model" : "This recipe", now),
        figures: recipe,
        link: linkBy("verdict", now),
      },
    ],
    both,
  );
  const net = counted(Math.abs(gained - lost), gained > lost ? "more object" : "fewer object");
  const answer = [
    gained === lost ? "As many objects" : net,
    both ? (one ? " has " : " have ") : one ? " is " : " are ",
    both ? term("has candidates", "candidates") : term("matched"),
    " with this recipe",
    ...(gained || lost ? [": ", linked("gained", gained), ", ", linked("lost", lost)] : []),
  ];
  const [had, has] = [versus, recipe].map(({ verdicts }) => verdicts.outbid + verdicts.unreachable);
  const isBrief = compared.differences.length <= MOST_LEADING;
  if (!(ofCheckpoints || compared.differences.length || gained || lost)) {
    const next =
      "Move a slider in the sidebar, or choose another recipe, to see what that gains and loses.";
    return [
      headline("This recipe assigns as the other one does", next),
      differencesChart(compared),
    ];
  }
  return [
    ofCheckpoints
      ? checkpointsLead(compared, linked)
      : headline(
          answer,
          `That is compared with ${before}. A gained object ${both ? "has candidates" : "is matched"} only with this recipe, and a lost one only with the other. `,
          had !== has &&
            `The number of objects with no positive anchor goes from ${count(had)} to ${count(has)}. `,
          !both &&
            compared.candidates_only.includes(true) &&
            `Under ${compared.candidates_only[0] ? before : now}, matched means only that an object has candidates. `,
          !compared.same_test &&
            "The two assigners use different criteria. A looser one matches more objects, which need not raise mAP.",
        ),
    isBrief && !ofCheckpoints && differencesChart(compared),
    h(
      "div",
      { class: "pair" },
      h("div", {}, chart("Side by side", null, figures), movesChart(compared)),
      categoryChanges(compared, redraw),
    ),
    !isBrief && differencesChart(compared),
  ];
}

/**
 * @param {Comparison} compared Of two models under one recipe.
 * @param {(change: "gained" | "lost", objects: number) => Node | string} linked
 */
function checkpointsLead(
  { reassigned, gained, lost, recipe, versus, models: [older, newer] },
  linked,
) {
  const some = counted(reassigned ?? 0, "object");
  const which = reassigned
    ? mark({ reassigned: "true" }, `${some} reassigned`, {}, some)
    : "no object";
  const [before, now] = [versus, recipe].map((own) => (own.mean_target_score ?? 0).toFixed(2));
  /** @type {(target_change: string, sort: string, verb: string) => Node} */
  const moved = (target_change, sort, verb) =>
    mark({ target_change, sort }, `Objects whose target score ${verb}`, {}, verb);
  return headline(
    [
      `From ${older} to ${newer}, the positives change for `,
      which,
      ` (${percent(reassigned ?? 0, recipe.objects)})`,
    ],
    [
      "Among those that are ",
      term("matched"),
      ": ",
      linked("gained", gained),
      ", ",
      linked("lost", lost),
      ". ",
    ],
    ["The mean ", term("target score"), ` goes from ${before} to ${now}. See whose `],
    [
      moved("..<0", "target_change", "fell"),
      " or ",
      moved("0..", "-target_change", "rose"),
      " most.",
    ],
  );
}

/** @param {Comparison} compared */
function differencesChart({ differences }) {
  const rows = differences.map(({ field, versus, recipe }) => [
    field,
    versus || "–",
    recipe || "–",
  ]);
  const listed = rows.length
    ? table(["Other recipe", "This recipe"], rows, "differences")
    : hint(
        "The two recipes have the same settings, but for any augmentation and tiling, which Training compares.",
      );
  return chart("Settings that differ", null, listed);
}

/** @param {Comparison} compared */
function movesChart({ moves, candidates_only: [had, has] }) {
  const rows = VERDICTS.map((was) => [
    `was ${resultName(was, had)}`.replace("was has", "had"),
    ...VERDICTS.map((verdict) => {
      const objects = moves[was][verdict];
      const label = `${counted(objects, "object")} from ${was} to ${verdict}`;
      const look = { class: was === verdict ? "same" : null };
      return objects ? mark({ was, verdict }, label, look, compact(objects)) : "·";
    }),
  ]);
  return chart(
    ["Changes of ", term("verdict")],
    null,
    table(
      VERDICTS.map((verdict) => resultName(verdict, has)),
      rows,
    ),
  );
}

/**
 * @param {Comparison} compared
 * @param {() => void} redraw
 */
function categoryChanges({ categories }, redraw) {
  /** @type {(change: Change) => number} */
  const moved = ({ gained, lost }) => gained + lost;
  const ranked = Object.entries(categories).sort(([, a], [, b]) => moved(b) - moved(a));
  if (!ranked.length) return null;
  const most = largest(
    ranked.flatMap(([, { gained, lost }]) => [gained, lost]),
    1,
  );
  const [shown, more] = abridged("changes", ranked, redraw, 18);
  const bars = barTable(
    ["lost", "gained"],
    shown.map(([category, change]) => {
      const sides = /** @type {const} */ (["lost", "gained"]);
      const halves = sides.map((side) => {
        const label = `${category}: ${counted(change[side], "object")} ${side}`;
        const look = { class: `fill ${side}`, "--part": change[side] / most, "data-key": null };
        return h("div", {}, change[side] > 0 && mark({ category, change: side }, label, look));
      });
      return [
        h("span", { class: "label" }, categoryLabel(category)),
        h("div", { class: "diverging" }, halves),
        ...sides.map((side) => changeMark(side, change[side], { category }, category)),
      ];
    }),
  );
  return chart("By category", null, bars, more);
}

/**
 * @typedef {object} Column
 * @property {Child} title
 * @property {Figures} figures
 * @property {(verdict: string, text: string) => Node} [link] To the objects with a verdict.
 * @property {Leaf} [action]
 */

/** @type {[string, (figures: Figures) => number | null, (value: number) => string][]} */
const MEANS = [
  ["Positives per object", (figures) => figures.mean_positives, (value) => value.toFixed(1)],
  ["Mean best IoU", (figures) => figures.mean_best_iou, (value) => value.toFixed(2)],
  ["Mean target score", (figures) => figures.mean_target_score, (value) => value.toFixed(2)],
  ["Objects that hardly train", (figures) => figures.weak_targets, count],
  ["Anchors per image", (figures) => figures.anchors_per_image, count],
  ["Input megapixels", (figures) => figures.pixels_per_image / 1e6, (value) => value.toFixed(2)],
];

/**
 * A column for each recipe. Each after the first also shows how it differs from the first.
 * @param {Column[]} columns
 */
export function figureTable(columns, candidates = false) {
  const base = columns[0].figures;
  /** @type {(value: Leaf, change: string) => Child} */
  const cell = (value, change) => [value, h("span", { class: "change" }, change)];
  const verdicts = VERDICTS.map((verdict) => [
    [h("span", { class: `key fill ${verdict}` }), resultTerm(verdict, candidates)],
    ...columns.map(({ figures: { verdicts, objects }, link }) => {
      // The difference of the shares as they are shown.
      const [now, first] = [verdicts, base.verdicts].map((own) =>
        Number(((100 * own[verdict]) / objects).toFixed(1)),
      );
      const points = now - first;
      const change = `${points > 0 ? "+" : "−"}${Math.abs(points).toFixed(1)}`;
      const text = percent(verdicts[verdict], objects);
      return cell(
        link && verdicts[verdict] ? link(verdict, text) : text,
        Math.abs(points) >= 0.05 ? change : "",
      );
    }),
  ]);
  const known = MEANS.filter(([, read]) => columns.some(({ figures }) => read(figures) !== null));
  const hasQueries = queryCount() || setup.presets[state.get("versus") ?? ""]?.matching.queries;
  const means = known.map(([title, read, show]) => [
    hasQueries ? title.replace("Anchors", "Anchors or queries") : title,
    ...columns.map(({ figures }) => {
      const value = read(figures);
      const first = read(base);
      const times = value !== null && first ? (value / first).toFixed(2) : "1.00";
      return cell(value === null ? "–" : show(value), times === "1.00" ? "" : `×${times}`);
    }),
  ]);
  const actions = columns.some(({ action }) => action)
    ? [["", ...columns.map(({ action }) => cell(action, ""))]]
    : [];
  return table(
    columns.map(({ title }) => title),
    [...verdicts, ...means, ...actions],
    "side-by-side",
  );
}
