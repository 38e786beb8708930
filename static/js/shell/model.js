// Adding a model, its name and progress in the masthead, and the dialog that describes it.

import { RUN_FIELDS } from "anchorscope/classifiers/words.js";
import {
  access,
  currentPage,
  dataset,
  hasObjects,
  hasServer,
  setup,
  shownRun,
  source,
  state,
} from "anchorscope/core/context.js";
import {
  button,
  errorProblem,
  facts,
  fileInput,
  hint,
  problem,
  stateMessage,
  viewLink,
} from "anchorscope/core/controls.js";
import { dialog, showDialog, toast } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { upload } from "anchorscope/core/http.js";
import { models, onModels, stopPolling } from "anchorscope/core/model.js";
import { cleared, MODEL_KEYS, RECIPE_KEYS } from "anchorscope/core/state.js";
import { namesCandidates } from "anchorscope/recipe/results.js";
import {
  chooseRecipe,
  recipeChanges,
  recipeTables,
  recipeTitle,
} from "anchorscope/recipe/state.js";
import { changesFor } from "anchorscope/shell/pages.js";

/** @import { ModelView } from "anchorscope/api.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

const MODEL_FIELDS = ["target_score", "weak_target", "reassigned", "target_change"];
const PREDICTION_KEYS = [
  ...["predictions", "baseline", "score", "truth", "prediction"],
  ...["outcome", ...Object.keys(RUN_FIELDS)].flatMap((field) => [field, `${field}!`]),
];

/**
 * Load the page again with other models, and without the filters that they cannot answer.
 * @param {ModelView | null} model With null, the server's own if it has one.
 * @param {ModelView | null} versus
 * @param {Changes} more
 */
function openModels(model, versus = null, more = {}) {
  const fields = MODEL_FIELDS.slice(model ? 2 : 0, versus ? 2 : undefined);
  const orders = ["sort", "caption"].filter((key) =>
    fields.includes(state.get(key)?.replace(/^-/, "") ?? ""),
  );
  const compared = models.versus && !versus && !state.get("versus") ? ["was", "change"] : [];
  const changes = {
    ...cleared([...fields, ...compared].flatMap((field) => [field, `${field}!`])),
    ...cleared(orders),
    ...cleared(shownRun?.is_dropped ? [] : PREDICTION_KEYS),
    ...(model?.recipe
      ? recipeChanges(model.recipe.recipe, model.recipe.set)
      : { simulation_outputs: null }),
    model: model?.key ?? null,
    versus_model: versus?.key ?? null,
  };
  stopPolling();
  location.assign(state.link({ ...changes, ...more }));
}

/** @type {(model: ModelView, versus: ModelView) => void} */
const compare = (model, versus) => openModels(model, versus, comparison());

/** @type {() => Changes} Where two models are compared. */
const comparison = () =>
  hasObjects
    ? { ...changesFor("anchors"), report: "compare", versus: null, versus_set: null }
    : changesFor("predictions");

/**
 * Send a model to the server, and open it. Of two, the older file is the one to compare with.
 * @param {File[]} files
 */
export async function loadModels(files) {
  if (!access.can_write) throw new Error("This link is read-only, so it cannot add a model.");
  if (files.length > 2) throw new Error("Drop one model, or two checkpoints to compare.");
  const said = h("div", { class: "stack", role: "status" });
  showDialog("Model", said);
  /** @type {ModelView[]} */
  const added = [];
  try {
    for (const file of files.toSorted((a, b) => a.lastModified - b.lastModified)) {
      fill(said, h("p", {}, `Loading ${file.name}…`), h("progress"));
      added.unshift((await upload(source.address("model/files"), file)).model);
    }
  } catch (error) {
    return fill(said, errorProblem(error));
  }
  const [[model, versus], present] = [added, models.model];
  if (versus) return compare(model, versus);
  if (!present || present.key === model.key) return openModels(model);
  const look = { class: "button choice" };
  fill(
    said,
    button(`Use ${model.name} in place of ${present.name}`, () => openModels(model), look),
    button(`Compare them, with ${model.name} as the later`, () => compare(model, present), look),
    button(`Compare them, with ${model.name} as the earlier`, () => compare(present, model), look),
  );
}

/**
 * A button that picks a model's file. A read-only link has none.
 * @param {string} title
 * @param {string} kind The button's class.
 */
function addButton(title, kind) {
  const input = fileInput();
  const add = button(title, () => input.click(), { class: kind, "data-key": "add model" });
  return access.can_write && h("span", {}, input, add);
}

/** @param {ModelView} model */
function ownRecipeButton({ recipe, predictions_only: useless }) {
  if (!recipe || useless) return null;
  const choose = () => chooseRecipe(recipe.recipe, recipe.set);
  return button("Use its recipe", choose, { class: "link" });
}

/** A line for the recipe's panel, on where the positives come from. */
export function modelLine() {
  const element = h("div", { class: "hint model-line" });
  let drawn = "";
  const update = () => {
    const { model } = models;
    const isRotated = setup.rotated_rules.includes(recipeTables().matching.rule);
    const wanted = JSON.stringify([model?.key, model?.unused, namesCandidates(false), isRotated]);
    if (wanted === drawn) return;
    drawn = wanted;
    if (model && !model.unused) return fill(element, `With the outputs of ${model.name}`);
    if (model) {
      const unused = h("span", { "data-mark": model.unused }, `${model.name} is not used. `);
      return fill(element, unused, ownRecipeButton(model));
    }
    const invites = namesCandidates(false) && !dataset.has_model;
    const add = !isRotated && addButton("Add an ONNX model…", "link");
    fill(element, invites && ["Candidates only. ", add]);
  };
  if (hasServer) {
    onModels(update);
    state.watch(RECIPE_KEYS, update);
  }
  return element;
}

/** @param {ModelView} model */
function passText({ state: phase, images, images_done: done, seconds_left: left, error }) {
  if (phase !== "running") return error ?? `It has run on all ${counted(images, "image")}.`;
  const minutes = Math.round((left ?? 0) / 60);
  const time = minutes ? `about ${counted(minutes, "minute")}` : "under a minute";
  return `It has run on ${count(done)} of ${counted(images, "image")}${left === null ? "" : `, with ${time} left`}.`;
}

/** What the Predictions page shows meanwhile. It loads again by itself when the pass is done. */
export function waitForModel() {
  const element = h("div");
  onModels(() => {
    const { model } = models;
    const title = `${model?.name} ${model?.error ? "has failed" : "is running"}`;
    fill(element, model && stateMessage(title, passText(model)));
  });
  return element;
}

/** @type {(model: ModelView, role: string) => HTMLElement} */
function description(model, role) {
  const { name, summary, notes, recipe, unused, predictions_only: limited, error } = model;
  return h(
    "div",
    { class: "stack" },
    h("h3", {}, name, h("span", { class: "hint" }, role)),
    facts({
      Model: summary,
      Gives:
        recipe &&
        (limited ? "Predictions only" : "The real positives, target scores and predictions"),
      Recipe: recipe && recipeTitle(recipe.recipe, recipe.set),
      Progress: !error && passText(model),
    }),
    error && problem("error", error),
    notes.map((note) => problem("warning", note)),
    unused &&
      !limited &&
      problem("warning", "It is not used here. ", unused, " ", ownRecipeButton(model)),
  );
}

/** @param {() => void} close */
function actions(close) {
  const { model, versus } = models;
  if (!model) return null;
  const isDropped = state.get("model") !== null;
  return [
    h(
      "p",
      { class: "row" },
      versus && viewLink(comparison, { class: "button", onclick: close }, "What changed"),
      versus && button("Swap", () => openModels(versus, model)),
      versus
        ? button(`Remove ${versus.name}`, () => openModels(model))
        : addButton("Replace or compare…", "button"),
      isDropped && button(versus ? "Remove both" : "Remove", () => openModels(null)),
    ),
    ...(isDropped ? [] : [hint("To be without a model, start anchorscope without --model.")]),
  ];
}

/** The masthead's button, with the model's name and how far its pass has come. */
export function modelButton() {
  const opened = String(state.pick(MODEL_KEYS));
  state.watch(MODEL_KEYS, () => {
    if (String(state.pick(MODEL_KEYS)) !== opened) location.replace(state.link()); // after Back
  });
  if (!dataset.has_model) return null;
  const [about, buttons] = [0, 1].map(() => h("div", { class: "stack" }));
  const box = dialog("Model", h("div", { class: "stack model-about" }, about, buttons));
  const element = button("", () => box.showModal(), { class: "button quiet model", hidden: true });
  let announced = dataset.runs.some((run) => run.from_model);
  onModels(() => {
    const { model, versus } = models;
    if (!model) return;
    const both = versus ? [model, versus] : [model];
    const done = both.reduce((all, each) => all + each.images_done, 0);
    const share = done / Math.max(1, both.length * model.images);
    const phase = ["failed", "running"].find((name) => both.some((each) => each.state === name));
    fill(
      element,
      h("span", { class: `pass ${phase ?? "done"}`, "--part": share }),
      h("span", { class: "name" }, model.name, versus && ` vs ${versus.name}`),
      phase &&
        h("span", { class: "tally" }, phase === "failed" ? phase : `${Math.floor(100 * share)}%`),
    );
    Object.assign(element, { hidden: false, title: `${model.summary} ${passText(model)}` });
    element.ariaLabel = `Model: ${model.name}`;
    fill(about, description(model, ""), versus && description(versus, " is the baseline"));
    if (!buttons.hasChildNodes())
      fill(
        buttons,
        actions(() => box.close()),
      );
    if (announced || model.state !== "done") return;
    announced = true;
    // The run that was shown meanwhile becomes the baseline.
    const baseline = state.get("baseline") ?? (versus ? null : state.get("predictions"));
    const reload = () => location.replace(state.link({ predictions: null, baseline }));
    if (currentPage() === "predictions") return reload();
    toast(`${model.name} has run on every image.`, "Show its predictions", reload);
    state.watch(["page"], () => currentPage() === "predictions" && reload());
  });
  return element;
}
