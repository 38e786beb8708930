// The view as a file: a report, one HTML file of images, a contact sheet, a subset or a table.

import {
  asksOnlyFalsePositives,
  cropsObjects,
  FILTER_KEYS,
  filterValues,
} from "anchorscope/browse/filters.js";
import {
  currentPage,
  dataset,
  gridMode,
  hasObjects,
  source,
  state,
} from "anchorscope/core/context.js";
import { button, errorProblem } from "anchorscope/core/controls.js";
import { download, fill, h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { request } from "anchorscope/core/http.js";
import { presetName, recipeTables } from "anchorscope/recipe/state.js";
import { saveReport, shownReport } from "anchorscope/share/report.js";

/** @typedef {[kind: string, title: string, about: string]} Kind */

/** @type {Kind} */
const OWN_FORMAT = ["zip", "Subset", "The filtered images in the dataset’s own format, zipped"];
/** @type {Kind[]} */
const SUBSETS = hasObjects
  ? [
      ["json", "COCO JSON", "The filtered images’ annotations, as pycocotools reads them"],
      dataset.format === "coco"
        ? ["zip", "COCO with images", "The same in a zip, with the image files"]
        : OWN_FORMAT,
    ]
  : [OWN_FORMAT];
const DRAWN = ["masks", "boxes", "labels", "keypoints"]; // the layers that the grid has
const NAMED_VALUES = 4;
/** @type {[keep: string, parameter: string, title: string][]} */
const KEPT_OBJECTS = [
  ["categories", "", "All objects of the chosen categories"],
  ["all", "all_objects", "All objects"],
  ["matching", "only_matching", "Only those that match"],
];

/**
 * A button for each kind of file that the view can be saved as.
 * @param {string} address The query of the view's URL.
 * @param {() => void} snapshot
 * @param {AbortSignal} signal Stops what is still being prepared.
 */
export function fileList(address, snapshot, signal) {
  const size = h("span", { class: "hint" }, "Working out its size…");
  const failure = h("div", { role: "status" });
  const view = new URLSearchParams(address);
  const audited = currentPage() === "anchors";
  const mode = audited || cropsObjects() ? "objects" : "images";
  const chosen = new URLSearchParams([
    ...(audited ? [...view, ["recipe", presetName()]] : state.query),
  ]);
  chosen.set("mode", mode);
  chosen.set("layers", DRAWN.filter((layer) => state.layers.has(layer)).join(",") || "none");
  const [subset, table] = [new URLSearchParams(chosen), new URLSearchParams(chosen)];
  let rows = `A row for each ${mode === "objects" ? "object" : "image"}${audited ? ", with its audit" : ""}`;
  if (asksOnlyFalsePositives()) {
    rows = "A row for each false positive";
    table.set("mode", "objects");
    chosen.set("mode", gridMode());
  }
  const extent = h("p", { class: "hint extent" }, "…");
  source.selection(state.query, signal).then(
    ({ items, objects, false_positives: falsePositives }) =>
      fill(
        extent,
        `The files hold the filter’s ${counted(items, "image")}`,
        hasObjects && !asksOnlyFalsePositives() && ` and ${counted(objects, "object")}`,
        falsePositives
          ? `, with ${counted(falsePositives, "false positive")}`
          : dataset.runs.length > 0 && ", without predictions",
        ".",
      ),
    (error) => fill(extent, error.message),
  );

  /** @type {(kind: Kind, params: URLSearchParams, detail?: HTMLElement) => HTMLButtonElement} */
  const offer = ([kind, title, about], params, detail = h("span", { class: "hint" }, about)) =>
    fileButton(title, detail, failure, () => downloadExport(kind, params, signal));

  const page = offer(["html", "One HTML file", ""], view, size);
  page.disabled = true;
  source.call("GET", "export/html/size", { params: view, signal }).then(
    (bytes) => {
      fill(
        size,
        `About ${(bytes / 1e6).toFixed(1)} MB, with the grid, the viewer${hasObjects ? " and the audit" : ""}. It needs no server${dataset.runs.length ? ", and has no predictions" : ""}.`,
      );
      page.disabled = false;
    },
    (error) => fill(size, error.message),
  );
  const shown = [
    h("b", {}, "This image"),
    h("span", { class: "hint" }, "As it is shown, with a legend, as a PNG"),
  ];
  const image = state.get("item") !== null && button(shown, snapshot, { class: "file" });
  const reports = shownReport();
  const about = h(
    "span",
    { class: "hint" },
    "As it is shown, as an HTML page that needs no server",
  );
  const report = reports && fileButton("This report", about, failure, () => saveReport(reports));
  const files = [
    (report || image) && h("div", { class: "files" }, report, image),
    extent,
    h(
      "div",
      { class: "files" },
      page,
      offer(["png", "Contact sheet", "The grid as one PNG"], chosen),
      offer(["csv", "CSV", rows], table),
      offer(["parquet", "Parquet", rows], table),
    ),
    failure,
  ];
  const refusal = h("div", { role: "status" });
  const subsets = SUBSETS.map(([kind, title, about]) =>
    fileButton(title, h("span", { class: "hint" }, about), refusal, () =>
      downloadExport(kind, subset, signal),
    ),
  );
  const choice = hasObjects && objectChoice(subset, signal);
  const tiles = hasObjects && tileChoice(subset);
  return { files, subsets: [choice, tiles, h("div", { class: "files" }, subsets), refusal] };
}

/**
 * The choice to cut a subset into the recipe's tiles. It starts ticked if the recipe has any.
 * @param {URLSearchParams} params The subset's, which the choice changes.
 */
function tileChoice(params) {
  const { tiling, resize } = recipeTables();
  const box = h("input", { type: "checkbox", checked: tiling.size > 0 });
  const about = h("p", { class: "hint" });
  const choose = () => {
    params.set("tiles", String(box.checked));
    fill(
      about,
      box.checked &&
        `As SAHI slices, with an overlap of ${Math.round(100 * tiling.overlap)}%. The recipe’s Tiling sets the size and overlap.`,
    );
  };
  for (const [key, value] of state.pick(["recipe", "set"])) {
    if (!params.has(key, value)) params.append(key, value);
  }
  box.addEventListener("change", choose);
  choose();
  const title = `Cut the images into tiles of ${tiling.size || resize.short} px`;
  return h("div", { class: "tiled" }, h("label", {}, box, title), about);
}

/**
 * The choice of objects for a subset, with a count for each. It is hidden where all are the same.
 * @param {URLSearchParams} params The subset's, which a choice changes.
 * @param {AbortSignal} signal
 */
function objectChoice(params, signal) {
  const element = h("fieldset", { class: "kept", hidden: true });
  const outcome = h("p", { class: "hint", role: "status" });
  /** @param {Record<string, number>} counts */
  const show = (counts) => {
    /** @type {(keep: string, parameter: string) => void} */
    const choose = (keep, parameter) => {
      for (const [, other] of KEPT_OBJECTS) params.delete(other);
      if (parameter) params.set(parameter, "true");
      const lost = counts.categories - counts[keep];
      fill(
        outcome,
        lost > 0 &&
          `This leaves ${counted(lost, "object")} unlabelled, and a model will learn them as background.`,
      );
    };
    const choices = KEPT_OBJECTS.map(([keep, parameter, title]) => {
      const radio = h("input", { type: "radio", name: "kept", checked: !parameter });
      radio.addEventListener("change", () => choose(keep, parameter));
      return h("label", {}, radio, title, h("span", { class: "hint" }, count(counts[keep])));
    });
    fill(
      element,
      h("legend", { class: "hint" }, "From the filter’s images, keep:"),
      choices,
      outcome,
    );
    element.hidden = counts.all === counts.matching;
  };
  // The list's own first line reports a filter that fails.
  source.call("GET", "export/subset/objects", { params, signal }).then(show, () => {});
  return element;
}

/**
 * A button that says so while its file is prepared.
 * @param {string} title
 * @param {HTMLElement} detail
 * @param {HTMLElement} failure Where it says why the file could not be made.
 * @param {() => Promise<void>} save
 */
function fileButton(title, detail, failure, save) {
  const name = h("b", {}, title);
  const start = async () => {
    if (element.ariaBusy === "true") return;
    fill(failure);
    fill(name, `${title}: preparing…`);
    element.ariaBusy = "true";
    await save().catch((error) => fill(failure, errorProblem(error)));
    fill(name, title);
    element.ariaBusy = "false";
  };
  const element = button([name, detail], start, { class: "file" });
  return element;
}

/**
 * @param {string} kind
 * @param {URLSearchParams} params
 * @param {AbortSignal} signal
 */
async function downloadExport(kind, params, signal) {
  const response = await request(source.address(`export/${kind}`, params), { signal });
  // Several COCO splits come as a zip, whatever was asked for.
  const ending = response.headers.get("content-type")?.includes("zip") ? "zip" : kind;
  download(await response.blob(), `${fileStem()}.${ending}`);
}

/** The dataset's name with the filter's first few values, so that files can be told apart. */
function fileStem() {
  const words =
    FILTER_KEYS.filter((key) => !key.endsWith("!")) // "dog" would be wrong for category!=dog
      .flatMap(filterValues)
      .join(" ")
      .match(/\p{L}+/gu) ?? [];
  return [dataset.name, ...words.slice(0, NAMED_VALUES)].join("-");
}
