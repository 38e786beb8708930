// The export dialog: the view as a dataset to train on, with what its format cannot hold.

import { filterInWords } from "anchorscope/browse/chips.js";
import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { progressBar } from "anchorscope/charts/parts.js";
import { dataset, hasObjects, source, state } from "anchorscope/core/context.js";
import { button, errorProblem, hint, segmented } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { download, fill, h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { request } from "anchorscope/core/http.js";
import { isKeyIn } from "anchorscope/core/query.js";
import { recipeTables } from "anchorscope/recipe/state.js";

/** @import * as Api from "anchorscope/api.js" */
/** @import { Child } from "anchorscope/core/dom.js" */

/** @typedef {(key: string, value: string | null) => void} Choose Sets or removes a parameter. */

const OWN = { key: "own", title: "Its own format", about: "The dataset’s own kind of files" };
export const FORMATS = hasObjects
  ? [
      { key: "yolo", title: "YOLO", about: "For Ultralytics: boxes, polygons or poses" },
      { key: "coco", title: "COCO", about: "For torchvision, Detectron2 and MMDetection" },
      { key: "voc", title: "Pascal VOC", about: "An XML file of boxes for each image" },
      { key: "json", title: "COCO JSON", about: "The annotations alone, without images" },
      OWN,
    ]
  : [{ key: "folders", title: "Class folders", about: "For ImageFolder and Ultralytics" }, OWN];
/** @type {[string, string][]} */
const TASKS = [
  ["detect", "Detect"],
  ["segment", "Segment"],
  ["pose", "Pose"],
  ["obb", "OBB"],
];
/** @type {[keep: string, parameter: string, title: string][]} */
const KEPT_OBJECTS = [
  ["categories", "", "All objects of the chosen categories"],
  ["all", "all_objects", "All objects"],
  ["matching", "only_matching", "Only those that match"],
];
const NAMED_VALUES = 4;

/**
 * @param {string} [format] The key of the one in `FORMATS` that it starts with.
 * @param {URLSearchParams} [view] The filter, with any recipe.
 */
export function exportDialog(format = FORMATS[0].key, view = state.query) {
  const params = new URLSearchParams(view);
  const closing = new AbortController();
  let planning = new AbortController();
  const kind = () => (format === "json" ? "json" : "zip");
  const outcome = h("div", { class: "stack outcome", role: "status" });
  const failure = h("div", { role: "alert" });
  const save = button("", start, { class: "button primary", disabled: true });

  /** @type {Choose} */
  const choose = (key, value) => {
    if (value === null) params.delete(key);
    else params.set(key, value);
    plan();
  };
  const tasks = segmented("Task", TASKS, (task) => {
    tasks.press(task);
    choose("task", task);
  });
  const taskPart = part("Task", tasks.element);

  async function plan() {
    planning.abort();
    planning = new AbortController();
    const { signal } = planning;
    taskPart.hidden = format !== "yolo";
    save.disabled = true;
    outcome.ariaBusy = "true";
    fill(save, `Download the ${kind() === "json" ? "JSON" : "zip"}`);
    fill(failure);
    try {
      const asked = new URLSearchParams([...params, ["kind", kind()]]);
      const bar = progressBar();
      /** @type {(step: string, done: number) => void} */
      const progress = (step, done) => {
        if (!bar.element.isConnected && !signal.aborted) fill(outcome, bar.element);
        bar.show(step || "working", done);
      };
      const found = await source.work("export/subset/plan", asked, { signal, progress });
      if (found.task) tasks.press(found.task);
      fill(outcome, describe(found, filterOf(params)));
      save.disabled = false;
    } catch (error) {
      if (signal.aborted) return;
      fill(outcome, errorProblem(error));
    }
    outcome.ariaBusy = "false";
  }

  async function start() {
    if (save.ariaBusy === "true") return;
    save.ariaBusy = "true";
    fill(failure, hint("The server is writing the file. Closing this dialog stops it."));
    await downloadExport(kind(), params, closing.signal).then(
      () => fill(failure, hint("It is in your downloads.")),
      (error) => fill(failure, errorProblem(error)),
    );
    save.ariaBusy = "false";
  }

  /** @param {string} key */
  const chooseFormat = (key) => {
    format = key;
    params.delete("task");
    choose("format", key === "own" || key === "json" ? null : key);
  };
  const formats = FORMATS.map(({ key, title, about }) => {
    const onchange = () => chooseFormat(key);
    const checked = key === format;
    const radio = h("input", {
      type: "radio",
      name: "format",
      checked,
      autofocus: checked,
      onchange,
    });
    return h(
      "label",
      {},
      radio,
      h("span", {}, h("b", {}, title), h("span", { class: "hint" }, about)),
    );
  });
  const kept = h("div", { class: "of-filter" });
  if (hasObjects) kept.append(objectChoice(params, choose, closing.signal));
  const choices = [
    h("fieldset", { class: "formats" }, h("legend", {}, "Format"), formats),
    taskPart,
    ...extentChoice(params, kept, plan),
    part("Split", splitChoice(params, plan)),
    hasObjects && part("Tiles", tileChoice(params, plan)),
  ];
  fill(outcome, hint("Working out what it will hold…"));
  for (const menu of document.querySelectorAll("dialog"))
    if (menu.matches(".sharing")) menu.close();
  const box = showDialog(
    "Export a dataset",
    h(
      "div",
      { class: "halves" },
      h("div", { class: "stack asked" }, choices),
      h("div", { class: "stack result" }, outcome, save, failure),
    ),
  );
  box.classList.add("exporting");
  box.addEventListener("close", () => {
    closing.abort();
    planning.abort();
  });
  chooseFormat(format);
}

/** @type {(title: string, ...children: Child[]) => HTMLElement} */
function part(title, ...children) {
  return h("fieldset", {}, h("legend", {}, title), ...children);
}

/**
 * The part of a view that chooses images and objects.
 * @param {URLSearchParams} view
 */
export function filterOf(view) {
  const filter = new URLSearchParams([...view].filter(([key]) => isKeyIn(key, FILTER_KEYS)));
  if (filter.size === 1) filter.delete("match"); // it has no categories to combine
  return filter;
}

/**
 * @param {Api.ExportPlan} plan
 * @param {URLSearchParams} filter
 */
function describe({ images, objects, splits, notes, edits }, filter) {
  const sizes = Object.entries(splits).map(([name, own]) => `${count(own)} in ${name}`);
  const all = filter.size
    ? [`Everything outside the filter (${filterInWords(filter)}).`, ...notes]
    : notes;
  return [
    h("h3", {}, counted(images, "image"), hasObjects && ` with ${counted(objects, "object")}`),
    !splits.all && hint(`${sizes.join(", ")}.`),
    edits > 0 && hint(`It has ${counted(edits, "edit")} applied, and their list.`),
    h("h4", {}, all.length ? "What is left out or changed" : "Nothing is left out or changed."),
    h(
      "ul",
      {},
      all.map((note) => h("li", {}, note)),
    ),
  ];
}

/**
 * Whether a filter is left over from other work, so that nobody would train on it alone: that of
 * suspect labels, or the split of the predictions, which the page chooses by itself.
 * @param {URLSearchParams} filter
 */
function isLeftOver(filter) {
  const { split } = dataset.predictions ?? dataset.classifier ?? {};
  const ofPredictions = filter.size === 1 && Boolean(split) && filter.get("split") === split;
  return ofPredictions || filter.has("label_issue") || filter.has("label_score");
}

/**
 * The choice between the whole dataset and the filter, if there is one.
 * @param {URLSearchParams} params
 * @param {HTMLElement} ofFilter Further choices, which only the filter has.
 * @param {() => void} changed
 */
function extentChoice(params, ofFilter, changed) {
  const filter = filterOf(params);
  if (!filter.size) return [];
  const startsWhole = isLeftOver(filter);
  /** @param {boolean} isWhole */
  const take = (isWhole) => {
    for (const [key] of filter) params.delete(key);
    if (!isWhole) for (const [key, value] of filter) params.append(key, value);
    ofFilter.hidden = isWhole;
  };
  /** @type {(isWhole: boolean, title: string) => HTMLElement} */
  const choice = (isWhole, title) => {
    const onchange = () => {
      take(isWhole);
      changed();
    };
    const checked = isWhole === startsWhole;
    return h("label", {}, h("input", { type: "radio", name: "extent", checked, onchange }), title);
  };
  take(startsWhole);
  const whole = choice(true, `The whole dataset, of ${counted(dataset.items, "image")}`);
  const filtered = choice(false, `Only those of the filter (${filterInWords(filter)})`);
  return [part("Images", whole, filtered), ofFilter];
}

/**
 * The choice of a new train and val split.
 * @param {URLSearchParams} params
 * @param {() => void} changed
 */
function splitChoice(params, changed) {
  const box = h("input", { type: "checkbox" });
  const share = h("input", { type: "number", value: 20, min: 1, max: 99, required: true });
  const seed = h("input", { type: "number", value: 0, min: 0, required: true });
  const more = h(
    "div",
    { class: "stack split", hidden: true },
    h("div", { class: "row" }, h("label", {}, share, "% in val"), h("label", {}, "Seed", seed)),
    hint("Each category gets that share, and near-duplicates stay together. Test images stay."),
  );
  const read = () => {
    more.hidden = !box.checked;
    if (box.checked && !(share.reportValidity() && seed.reportValidity())) return;
    for (const [key, value] of Object.entries({ val: +share.value / 100, val_seed: +seed.value })) {
      if (box.checked) params.set(key, String(value));
      else params.delete(key);
    }
    changed();
  };
  for (const input of [box, share, seed]) input.addEventListener("change", read);
  return [h("label", {}, box, "Make a new train and val split"), more];
}

/**
 * The choice to cut the images into the recipe's tiles. It starts ticked if the recipe has any.
 * @param {URLSearchParams} params
 * @param {() => void} changed
 */
function tileChoice(params, changed) {
  const { tiling, resize } = recipeTables();
  const box = h("input", { type: "checkbox", checked: tiling.size > 0 });
  const about = hint(
    `As SAHI slices, with an overlap of ${Math.round(100 * tiling.overlap)}%. The recipe’s Tiling sets the size and overlap.`,
  );
  const read = () => {
    params.set("tiles", String(box.checked));
    about.hidden = !box.checked;
  };
  for (const [key, value] of state.pick(["recipe", "set"])) {
    if (!params.has(key, value)) params.append(key, value);
  }
  box.addEventListener("change", () => {
    read();
    changed();
  });
  read();
  const title = `Cut the images into tiles of ${tiling.size || resize.short} px`;
  return [h("label", {}, box, title), about];
}

/**
 * The choice of objects, with a count for each. It is hidden where all are the same.
 * @param {URLSearchParams} params
 * @param {Choose} choose
 * @param {AbortSignal} signal
 */
function objectChoice(params, choose, signal) {
  const element = h("fieldset", { class: "kept", hidden: true });
  const outcome = h("p", { class: "hint", role: "status" });
  /** @param {Record<string, number>} counts */
  const show = (counts) => {
    const choices = KEPT_OBJECTS.map(([keep, parameter, title]) => {
      const onchange = () => {
        for (const [, other] of KEPT_OBJECTS) params.delete(other);
        choose(parameter, parameter ? "true" : null);
        const lost = counts.categories - counts[keep];
        fill(
          outcome,
          lost > 0 &&
            `This leaves ${counted(lost, "object")} unlabelled, and a model will learn them as background.`,
        );
      };
      const radio = h("input", { type: "radio", name: "kept", checked: !parameter, onchange });
      return h("label", {}, radio, title, h("span", { class: "hint" }, count(counts[keep])));
    });
    fill(element, h("legend", {}, "From the filter’s images, keep"), choices, outcome);
    element.hidden = counts.all === counts.matching;
  };
  // The plan reports a filter that fails.
  const asked = { params: new URLSearchParams(params), signal };
  source.call("GET", "export/subset/objects", asked).then(show, () => {});
  return element;
}

/**
 * @param {string} kind
 * @param {URLSearchParams} params
 * @param {AbortSignal} signal
 */
export async function downloadExport(kind, params, signal) {
  const response = await request(source.address(`export/${kind}`, params), { signal });
  // Several COCO splits come as a zip, whatever was asked for.
  const ending = response.headers.get("content-type")?.includes("zip") ? "zip" : kind;
  download(
    await response.blob(),
    `${[fileStem(params), params.get("format")].filter(Boolean).join("-")}.${ending}`,
  );
}

/**
 * The dataset's name with the filter's first few values, so that files can be told apart.
 * @param {URLSearchParams} params
 */
function fileStem(params) {
  const words =
    FILTER_KEYS.filter((key) => !key.endsWith("!")) // "dog" would be wrong for category!=dog
      .flatMap((key) => params.getAll(key))
      .join(" ")
      .match(/\p{L}+/gu) ?? [];
  return [dataset.name, ...words.slice(0, NAMED_VALUES)].join("-");
}
