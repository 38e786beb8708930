// The view as a file: a report, one HTML file of images, a contact sheet, a subset or a table.

import { cropsObjects, FILTER_KEYS, filterValues } from "anchorscope/browse/filters.js";
import { currentPage, dataset, hasObjects, source, state } from "anchorscope/core/context.js";
import { button, errorProblem } from "anchorscope/core/controls.js";
import { download, fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { request } from "anchorscope/core/http.js";
import { presetName } from "anchorscope/recipe/state.js";
import { saveReport, shownReport } from "anchorscope/share/report.js";

/** @typedef {[kind: string, title: string, about: string]} Kind */

/** @type {Kind} */
const OWN_FORMAT = ["zip", "Subset", "The filtered images in the dataset’s own format, zipped"];
/** @type {Kind[]} */
const SUBSETS = hasObjects
  ? [
      ["json", "COCO JSON", "The filtered annotations, as pycocotools reads them"],
      dataset.format === "coco"
        ? ["zip", "COCO with images", "The same in a zip, with the image files"]
        : OWN_FORMAT,
    ]
  : [OWN_FORMAT];
const DRAWN = ["masks", "boxes", "labels", "keypoints"]; // the layers that the grid has
const NAMED_VALUES = 4;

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
  const rows = `A row for each ${mode === "objects" ? "object" : "image"}${audited ? ", with its audit" : ""}`;
  const extent = h("p", { class: "hint extent" }, "…");
  source.selection(state.query, signal).then(
    ({ items, objects }) =>
      fill(
        extent,
        `Of the filter’s ${counted(items, "image")}`,
        hasObjects && ` and ${counted(objects, "object")}`,
        dataset.predictions && ", without predictions",
        ":",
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
        `About ${(bytes / 1e6).toFixed(1)} MB, with the grid, the viewer${hasObjects ? " and the audit" : ""}. It needs no server.`,
      );
      page.disabled = false;
    },
    (error) => fill(size, error.message),
  );
  /** @type {Kind[]} */
  const others = [
    ["png", "Contact sheet", "The grid as one PNG"],
    ...SUBSETS,
    ["csv", "CSV", rows],
    ["parquet", "Parquet", rows],
  ];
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
  return [
    (report || image) && h("div", { class: "files" }, report, image),
    extent,
    h(
      "div",
      { class: "files" },
      page,
      others.map((kind) => offer(kind, chosen)),
    ),
    failure,
  ];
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
    FILTER_KEYS.flatMap(filterValues)
      .join(" ")
      .match(/\p{L}+/gu) ?? [];
  return [dataset.name, ...words.slice(0, NAMED_VALUES)].join("-");
}
