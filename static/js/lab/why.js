// Why the chosen object has its verdict, and the changes that would make it matched.

import { hasServer, setup, source, state } from "anchorscope/core/context.js";
import { button, errorProblem, hint, problem, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted, significant } from "anchorscope/core/format.js";
import { Latest } from "anchorscope/core/timing.js";
import { term } from "anchorscope/core/tooltips.js";
import { anchorTable } from "anchorscope/lab/anchor-table.js";
import { rankingTable } from "anchorscope/lab/ranking.js";
import { CAUSE_MEANINGS, causeName, lossBadge, resultBadge } from "anchorscope/lab/verdict.js";
import { awaitsRecipe, modelRecipeMenu } from "anchorscope/predictions/recipe.js";
import { changeRecipe } from "anchorscope/recipe/fields.js";
import { namesCandidates, resultMeaning } from "anchorscope/recipe/results.js";

/** @import { Explanation, Fix } from "anchorscope/api.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const PAUSE_MS = 200; // the search for fixes waits until a slider rests
const POSITIVES_LISTED = 200;

/** What a fix does, as the end of a sentence whose subject is singular or plural. */
const mends = (/** @type {"s" | ""} */ s) =>
  namesCandidates(false) ? `give${s} it candidates` : `make${s} it matched`;

/**
 * The assignment's warnings about the image as a whole.
 * @param {Viewing} viewing
 */
export function imageWarnings(viewing) {
  const element = h("div", { class: "section notes" });
  viewing.on(["item", "anchors"], () =>
    fill(
      element,
      !awaitsRecipe() && viewing.anchors?.warnings.map((warning) => problem("warning", warning)),
    ),
  );
  return element;
}

/**
 * The chosen object's explanation. Its fixes are slow to find, so they are loaded after it.
 * @param {Viewing} viewing
 */
export function whyPanel(viewing) {
  const element = h("div", { class: "why" });
  const fixes = h("div", { class: "stack fixes" });
  const positives = h("details");
  const ranking = rankingTable(viewing);
  const search = new Latest();
  let searchedFor = "";

  viewing.on(["item", "anchors"], () => {
    const { anchors } = viewing;
    const why = anchors?.explanation;
    if (!anchors || !why || (viewing.chosen && awaitsRecipe())) {
      search.cancel();
      searchedFor = "";
      return fill(element, anchors?.objects.length ? invitation() : null);
    }
    const cause =
      why.cause &&
      h("span", { class: "hint", title: CAUSE_MEANINGS[why.cause] }, causeName(why.cause));
    const loss = viewing.boxOf(viewing.chosen)?.loss;
    const plain = state.asks(setup.training_keys) ? "Why, in the plain image" : "Why";
    const title = viewing.sample ? "Why, in this sample" : plain;
    const target = typeof why.target_score === "number" &&
      why.positives > 0 && [
        h(
          "span",
          { class: "hint target" },
          term("target score"),
          " ",
          h("b", {}, significant(why.target_score)),
        ),
      ];
    listPositives(positives, anchors, why);
    fill(
      element,
      section(
        viewing.chosen ? title : "Why, for the trial box",
        h("span", { class: "row" }, loss ? lossBadge(loss) : resultBadge(why), cause, target),
        !viewing.sample &&
          !why.ranking &&
          hint(`${resultMeaning(why.verdict, anchors.candidatesOnly)}.`),
        h("p", { class: "explanation", tabindex: -1, "data-key": "why" }, why.text),
        links(viewing, why),
        why.warnings.map((warning) => problem("warning", warning)),
        fixes,
        why.ranking ? ranking : why.positives > 0 && !anchors.queries && positives,
      ),
    );

    // These keys change only what is drawn, so the fixes that were found still hold.
    const view = new URLSearchParams(anchors.view);
    for (const key of ["level", "shape", "sample", "heat"]) view.delete(key);
    if (String(view) === searchedFor) return;
    searchedFor = String(view);
    search.cancel();
    const mayHaveFixes = hasServer && !viewing.sample;
    if (!mayHaveFixes || ["matched", "dropped"].includes(why.verdict)) return fill(fixes);
    fill(fixes, hint(`Trying changes that would ${mends("")}…`));
    search.run(
      (signal) => viewing.track(afterPause(signal).then(() => source.explanation(view, signal))),
      (full) => fill(fixes, fixList(full)),
      (error) => fill(fixes, errorProblem(error)),
    );
  });
  return element;
}

function invitation() {
  if (!awaitsRecipe()) {
    const words = ["Choose an object to see why it has its ", term("verdict"), "."];
    return h("div", { class: "section hint" }, h("p", {}, words));
  }
  const text = "Choose the recipe that the model was trained with, to see each object’s verdict.";
  return section("Anchors", null, hint(text), modelRecipeMenu());
}

/** @param {AbortSignal} signal */
async function afterPause(signal) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  signal.throwIfAborted();
}

/**
 * @param {Viewing} viewing
 * @param {Explanation} why
 */
function links(viewing, { best_anchor: anchor, rival }) {
  const shape =
    viewing.item?.shapes[viewing.anchors?.objects.findIndex(({ id }) => id === rival) ?? -1];
  const small = (/** @type {string} */ key) => ({ class: "button small", "data-key": key });
  const hovering = {
    onpointerenter: () => viewing.hover(shape ?? null),
    onpointerleave: () => viewing.hover(null),
  };
  return h(
    "p",
    { class: "row" },
    anchor !== null &&
      button("Show its best anchor", () => state.adjust({ anchor }), small("anchor")),
    shape &&
      button("Go to its rival", () => viewing.choose(shape), {
        ...small("why"),
        ...hovering,
        "data-term": "rival",
      }),
  );
}

/** @param {Explanation} why */
function fixList({ fixes, cause }) {
  if (!fixes.length) {
    const advice = cause === "rival" ? " If the two boxes label one thing, remove one." : "";
    return hint(`None of the changes that were tried ${mends("s")}.${advice}`);
  }
  /** @param {Fix} fix */
  const row = ({ title, effect, changes }) =>
    button(
      [h("span", {}, title), h("span", { class: "hint" }, effect), h("b", {}, "Apply")],
      () => changeRecipe(changes),
      { class: "fix", "data-key": "why" },
    );
  return [
    h("h3", { class: "hint" }, `Each of these was tried, and ${mends("s")}`),
    ...fixes.map(row),
  ];
}

/**
 * Fill `details` with the explained object's positive anchors, best first.
 * @param {HTMLElement} details
 * @param {Anchors} anchors
 * @param {Explanation} why
 */
function listPositives(details, anchors, why) {
  const number = anchors.objects.findLastIndex(({ id }) => id === why.object);
  const own = [
    ...new Set(anchors.positives.anchors.filter((_, k) => anchors.positives.objects[k] === number)),
  ];
  own.sort((a, b) => anchors.iou(b, number) - anchors.iou(a, number));
  const targets = anchors.positives.target_names.length ? ", with regression targets" : "";
  fill(
    details,
    h(
      "summary",
      { "data-key": "positives" },
      counted(own.length, anchors.candidatesOnly ? "candidate" : "positive"),
      targets,
    ),
    anchorTable(anchors, own.slice(0, POSITIVES_LISTED), number, true),
    own.length > POSITIVES_LISTED &&
      hint(`The best ${POSITIVES_LISTED}. Choose any other on the image.`),
  );
}
