// The decision table: the changes that are worth weighing, each simulated as the recipe is.

import { presentAsVersus } from "anchorscope/audit/compare.js";
import { report } from "anchorscope/audit/report.js";
import { SCHEDULE_KEYS } from "anchorscope/browse/filters.js";
import { barTable } from "anchorscope/charts/bars.js";
import { chart, mark } from "anchorscope/charts/marks.js";
import { table } from "anchorscope/charts/parts.js";
import { setup, state } from "anchorscope/core/context.js";
import { button, hint, viewLink } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { h } from "anchorscope/core/dom.js";
import { compact, count, counted, percent } from "anchorscope/core/format.js";
import { sum } from "anchorscope/core/numbers.js";
import { VERSUS_KEYS } from "anchorscope/core/state.js";
import { term } from "anchorscope/core/tooltips.js";
import { snippetParts } from "anchorscope/recipe/files.js";
import { countedResult, resultAdjective, TILED } from "anchorscope/recipe/results.js";
import { queryCount, recipeChanges, recipeTables } from "anchorscope/recipe/state.js";

/** @import { Decision, DecisionTable } from "anchorscope/api.js" */
/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */
import { exportDialog } from "anchorscope/share/export.js";

/** The table is a report of its own, since it takes several times as long as the rest. */
export function optionsReport() {
  const element = report({
    name: "training",
    kind: "simulation/options",
    keys: [...SCHEDULE_KEYS, ...VERSUS_KEYS, "fit", "augmented"],
    complete(view) {
      if (!view.has("augmented")) view.delete("fit"); // which is then a fit to plain images
      view.delete("augmented");
      view.delete("simulation_outputs"); // a model was trained for one of the options only
    },
    draw: (options) => [tableChart(options), tileChart(options)],
  });
  element.classList.add("options");
  return element;
}

/** @param {Decision} row */
const recipeOf = ({ link }) => ({
  ...recipeChanges(link.recipe, link.set),
  simulation_outputs: null,
});

/** @param {"pixels" | "anchors"} cost */
const costName = (cost) => (cost === "anchors" && queryCount() ? "queries" : cost);

/**
 * A figure that links to its objects under a row's recipe.
 * @param {Decision} row
 * @param {Changes} filter
 * @param {number} objects
 * @param {string} label
 */
function figure(row, filter, objects, label, text = compact(objects), look = "") {
  if (!objects) return h("span", { class: "same" }, text.replace(/^[+−]/, ""));
  return mark({ ...recipeOf(row), ...filter }, `${row.title}: ${label}`, { class: look }, text);
}

/**
 * The objects that a row gains or loses against the present recipe.
 * @param {Decision} row
 * @param {"gained" | "lost"} change
 */
function changed(row, change) {
  const filter = { training_change: change, ...presentAsVersus() };
  const label = `${counted(row[change], "object")} ${change}`;
  const text = `${change === "gained" ? "+" : "−"}${compact(row[change])}`;
  return figure(row, filter, row[change], label, text, change);
}

/** @typedef {[title: Child, cell: (row: Decision) => Child]} Column */

/**
 * The table's columns, in groups.
 * @param {DecisionTable} options
 * @returns {[title: string, Column[]][]}
 */
function columnsOf({ rows, candidates_only: candidates }) {
  const [present] = rows;
  /** @type {(change: "gained" | "lost") => Column} */
  const change = (change) => [change, (row) => (row === present ? "" : changed(row, change))];
  /** @type {(title: Child, training: string) => Column} */
  const treated = (title, training) => [
    title,
    (row) =>
      figure(
        row,
        { training },
        row.training[training],
        countedResult(row.training[training], training),
      ),
  ];
  /** @type {(side: 4 | 8) => Column} */
  const under = (side) => [
    `${side} px`,
    (row) => {
      const objects = Math.round(row[`under_${side}_px`] * row.objects);
      const label = `${counted(objects, "object")} under ${side} px`;
      return figure(
        row,
        { input_side: `..<${side}` },
        objects,
        label,
        percent(objects, row.objects),
      );
    },
  ];
  /** @type {(rate: "seen" | "matched") => Column} */
  const times = (rate) => [resultAdjective(rate, candidates), (row) => row[rate].value.toFixed(2)];
  /** @type {(what: "pixels" | "anchors") => Column} */
  const cost = (what) => [
    costName(what),
    ({ costs }) =>
      h(
        "span",
        { "data-mark": `${compact(costs[what])} ${costName(what)} in an epoch` },
        `${(costs[what] / Math.max(1, present.costs[what])).toFixed(1)}×`,
      ),
  ];
  /** @param {Decision} row */
  const cut = (row) => {
    const objects = row.tiled.cut + row.tiled.lost;
    if (!("cut" in row.tiled)) return "";
    return figure(
      row,
      { tiled: "cut,lost" },
      objects,
      `${counted(objects, "object")} whole on no tile`,
    );
  };
  const repeats = candidates && rows.every(({ losses }) => !losses["no-anchor"]);
  return [
    [
      "Objects",
      [
        change("gained"),
        change("lost"),
        treated(term("never seen"), "never-seen"),
        treated(term("seldom matched", "under half"), "seldom-matched"),
        ["cut by tiles", cut],
      ],
    ],
    ["Short side under", [under(4), under(8)]],
    ["Times an epoch", repeats ? [times("seen")] : [times("seen"), times("matched")]],
    ["Cost of an epoch", [cost("pixels"), cost("anchors")]],
  ];
}

/** @param {DecisionTable} options */
function tableChart(options) {
  const { rows, advice, notes, caveat, estimated_from: images } = options;
  const groups = columnsOf(options);
  const columns = groups.flatMap(([, own]) => own);
  const listed = table(
    [...columns.map(([title]) => title), ""],
    rows.map((row) => [
      h("span", { title: row.link.set.join("\n") }, row.title),
      ...columns.map(([, cell]) => cell(row)),
      actions(row, row === rows[0]),
    ]),
    "decisions",
  );
  const above = groups.map(([title, own]) =>
    h("th", { colspan: own.length }, h("span", {}, title)),
  );
  listed.querySelector("thead")?.prepend(h("tr", {}, h("td"), above, h("td")));
  const asksFit = state.get("fit") !== null && state.get("augmented") !== null;
  const fit = () => state.go({ fit: state.get("fit") ?? 0, augmented: "true", max_shapes: null });
  const { samples, pixels, anchors } = rows[0].costs;
  return chart(
    "What to change",
    options.can_fit && !asksFit && button("Add fitted anchors", fit, { class: "button small" }),
    h("p", { class: "advice" }, advice),
    listed,
    hint(
      "An object is gained if only the option leaves it ",
      term("mostly matched", resultAdjective("mostly-matched", options.candidates_only)),
      ". Changes that may be chance are left out, so more epochs find more. ",
      `An epoch now has ${counted(samples, "sample")}, ${compact(pixels)} pixels and ${compact(anchors)} ${costName("anchors")}. `,
      images !== null && `The table is estimated from ${counted(images, "image")}. `,
      [...notes, caveat].join(" "),
    ),
  );
}

/**
 * @param {Decision} row
 * @param {boolean} isPresent
 */
function actions(row, isPresent) {
  const show = () => showDialog(`Snippet: ${row.title}`, snippetParts(row.snippet));
  const look = (/** @type {string} */ verb) => ({
    class: "button small",
    "aria-label": `${verb}: ${row.title}`,
    "data-key": `${verb} ${row.title}`,
  });
  const apply = viewLink(
    { ...presentAsVersus(), ...recipeOf(row), fit: null },
    { ...look("Apply"), title: "Switch to this recipe, and keep the present one to compare with" },
    "Apply",
  );
  return h(
    "span",
    { class: "row tight" },
    button("Snippet", show, look("Snippet")),
    !isPresent && apply,
  );
}

/**
 * What the recipe's own tiles cut and lose, and what they gain over whole images.
 * @param {DecisionTable} options
 */
function tileChart({ rows: [{ tiled }, ...others] }) {
  const all = sum(Object.values(tiled));
  if (!all) return null;
  const looks = ["matched", "rescued", "unreachable"];
  const bars = barTable(
    ["share", "objects"],
    TILED.map((value, k) => {
      const label = `${setup.tile_meanings[value]}: ${counted(tiled[value], "object")}`;
      const look = { class: `fill ${looks[k]}`, "--part": 1, "data-key": null };
      const filter = { tiled: value };
      return [
        tiled[value]
          ? mark(filter, label, { class: "label" }, value)
          : h("span", { class: "label" }, value),
        h(
          "div",
          { class: "stacked", "--length": tiled[value] / all },
          tiled[value] > 0 && mark(filter, label, look),
        ),
        percent(tiled[value], all),
        count(tiled[value]),
      ];
    }),
  );
  const plain = others.find(({ changes }) => changes["tiling.size"] === 0);
  /** @type {(change: string, objects: number) => Child} */
  const against = (change, objects) => {
    const text = counted(objects, "object");
    const filter = {
      training_change: change,
      versus: plain?.link.recipe ?? null,
      versus_set: plain?.link.set ?? null,
    };
    return objects ? mark(filter, `${text} ${change} by tiles`, {}, text) : "no object";
  };
  return chart(
    `What tiles of ${recipeTables().tiling.size} px do`,
    button("Export the tiles…", () => exportDialog("own"), { class: "button small" }),
    plain &&
      h(
        "p",
        { class: "advice" },
        ["Against whole images, they gain ", against("gained", plain.lost)].flat(),
        [" and lose ", against("lost", plain.gained), "."].flat(),
      ),
    bars,
    hint(
      "An object is cut if every tile that has it holds only a part, and lost if none holds the least visible share.",
    ),
  );
}
