// Files that are dropped on the page or chosen in a picker. Each goes where its content belongs.

import { currentPage, hasObjects, source, state } from "anchorscope/core/context.js";
import { errorProblem, onFilesChosen, problem } from "anchorscope/core/controls.js";
import { showDialog, toast } from "anchorscope/core/dialogs.js";
import { h } from "anchorscope/core/dom.js";
import { refusalOf, typeOf } from "anchorscope/core/file-types.js";
import { counted } from "anchorscope/core/format.js";
import { loadResults } from "anchorscope/predictions/files.js";
import { recipeChanges } from "anchorscope/recipe/state.js";
import { importFile } from "anchorscope/saved/page.js";
import { loadModels } from "anchorscope/shell/model.js";
import { changesFor } from "anchorscope/shell/pages.js";

const INVITATION = hasObjects
  ? "Drop an ONNX model, predictions, a recipe, a config, or saved views and flags"
  : "Drop an ONNX classifier, its predictions, or saved views and flags";

const CLASSIFIER_RESULTS = /\.(npy|npz|csv|tsv|txt|parquet|pq)$/i;

/** The files in which Ultralytics, YOLOv5, detectron2 and transformers keep a run's settings. */
const RUN_CONFIGS = ["args.yaml", "opt.yaml", "config.yaml", "config.json"];

/** @type {HTMLDialogElement | undefined} */
let failure;

/** @param {{name: string}} file */
const isText = ({ name }) => /\.txt$/i.test(name);

/** Take the files that are dropped anywhere on the page, or chosen in any picker. */
export function listenForFiles() {
  const target = h("div", { class: "drop-target", hidden: true }, h("p", {}, INVITATION));
  document.body.append(target);
  const hasFile = (/** @type {DragEvent} */ event) => event.dataTransfer?.types.includes("Files");
  addEventListener("dragover", (event) => {
    target.hidden = !hasFile(event);
    if (hasFile(event)) event.preventDefault();
  });
  addEventListener("dragleave", ({ relatedTarget }) => {
    if (!relatedTarget) target.hidden = true;
  });
  addEventListener("drop", (event) => {
    target.hidden = true;
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    const { files, items } = event.dataTransfer;
    const folder = [...items].map((item) => item.webkitGetAsEntry()).find((e) => e?.isDirectory);
    showFailure(folder ? openFolder(folder) : openFiles([...files]));
  });
  onFilesChosen((files) => showFailure(openFiles(files)));
}

/**
 * If the attempt fails, say why, in place of the last failure.
 * @param {Promise<void>} attempt
 */
function showFailure(attempt) {
  failure?.close();
  attempt.catch((error) => {
    failure = showDialog("The file was not loaded", errorProblem(error));
  });
}

/**
 * Load one file, one each of several types, or the label files of one run.
 * @param {File[]} files
 */
async function openFiles(files) {
  if (!hasObjects && files.some(({ name }) => CLASSIFIER_RESULTS.test(name))) {
    if (files.length > 1) throw new Error("Drop a classifier’s results one file at a time.");
    return loadResults(files, files[0].name);
  }
  // The file of an image with no prediction is empty, so the type is read from one that has lines.
  const sample = files.length > 1 && files.every(isText) && files.find(({ size }) => size > 1);
  if (sample && (await typeOf(sample)) === "labels") return openResults(files, "labels");
  /** @type {Map<string, File>} */
  const byType = new Map();
  /** @type {File[]} */
  const models = [];
  for (const file of files) {
    const type = await typeOf(file);
    const refusal = refusalOf(file, type);
    if (refusal) throw new Error(refusal);
    if (type === "model") {
      models.push(file);
      continue;
    }
    const use = type === "labels" ? "results" : type;
    const earlier = byType.get(use);
    if (earlier)
      throw new Error(`${earlier.name} and ${file.name} are the same kind of file. Choose one.`);
    byType.set(use, file);
  }
  const [saved, recipe, results] = ["saved", "recipe", "results"].map((use) => byType.get(use));
  if (results && models.length) {
    throw new Error(`Drop ${models[0].name} and ${results.name} one after the other.`);
  }
  if (saved) await openSaved(saved);
  if (recipe) await openRecipe(recipe);
  if (results) await openResults([results], results.name); // which leaves this page
  if (models.length) await loadModels(models); // and so does this
}

/**
 * Load the settings and the predictions in a run's folder, or a folder of label files.
 * @param {FileSystemEntry} folder
 */
async function openFolder(folder) {
  const entries = await entriesIn(folder);
  const named = (/** @type {string} */ name) => entries.find((entry) => entry.name === name);
  if (["images", "annotations", "Annotations", "data.yaml"].some(named)) {
    throw new Error(`${folder.name} is a dataset’s folder. To open it, run: anchorscope PATH`);
  }
  const [json, labels] = [named("predictions.json"), named("labels")];
  const texts = (labels?.isDirectory ? await entriesIn(labels) : entries).filter(isText);
  const config = hasObjects && RUN_CONFIGS.map(named).find(Boolean);
  // Beside a config, a text file is a log or a note.
  const results = json ? [json] : config && !labels ? [] : texts;
  if (!config && !results.length) {
    throw new Error(
      `${folder.name} is a folder of ${counted(entries.length, "file")}, with no args.yaml, predictions.json or label files. Drop the folder of one run, or a file from it.`,
    );
  }
  if (config) {
    await openRecipe(await fileOf(config)).catch((error) => {
      if (!results.length) throw error; // or else the Predictions page asks for the recipe
    });
  }
  if (results.length) await openResults(await Promise.all(results.map(fileOf)), folder.name);
}

/** @type {(entry: FileSystemEntry) => Promise<File>} */
const fileOf = (entry) =>
  new Promise((resolve, reject) =>
    /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
  );

/** @param {FileSystemEntry} folder */
async function entriesIn(folder) {
  const reader = /** @type {FileSystemDirectoryEntry} */ (folder).createReader();
  /** @type {FileSystemEntry[]} */
  const entries = [];
  for (;;) {
    const more = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!more.length) return entries;
    entries.push(...more);
  }
}

/**
 * @param {File[]} files
 * @param {string} name
 */
async function openResults(files, name) {
  requireObjects(`${name} holds a detector’s predictions`);
  await loadResults(files, name);
}

/** @param {File} file */
async function openRecipe(file) {
  requireObjects(`${file.name} is a recipe or a config for anchors`);
  const { recipe, set, unhonoured } = await source.importRecipe(file);
  const showsRecipe =
    state.get("item") !== null || ["anchors", "predictions"].includes(currentPage());
  state.go({ ...(showsRecipe ? {} : changesFor("anchors")), ...recipeChanges(recipe, set) });
  if (!unhonoured.length) return toast(`Loaded ${file.name}.`);
  const warnings = unhonoured.map((sentence) => problem("warning", sentence));
  showDialog(`${file.name} is loaded, except for these settings`, warnings);
}

/** @param {File} file */
async function openSaved(file) {
  await importFile(file);
  state.go(changesFor("views"));
}

/** @param {string} what */
function requireObjects(what) {
  if (!hasObjects) throw new Error(`${what}, but this dataset has class labels but no boxes.`);
}
