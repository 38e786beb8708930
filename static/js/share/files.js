// The view as a file: a report, one HTML file of images, a contact sheet, a subset or a table.

import { filterInWords } from "anchorscope/browse/chips.js";
import { asksOnlyFalsePositives, cropsObjects } from "anchorscope/browse/filters.js";
import {
  currentPage,
  dataset,
  gridMode,
  hasObjects,
  source,
  state,
} from "anchorscope/core/context.js";
import { button, errorProblem } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { presetName } from "anchorscope/recipe/state.js";
import { downloadExport, exportDialog, FORMATS, filterOf } from "anchorscope/share/export.js";
import { saveReport, shownReport } from "anchorscope/share/report.js";

/** @typedef {[kind: string, title: string, about: string]} Kind */

const DRAWN = ["masks", "boxes", "labels", "keypoints"]; // the layers that the grid has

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
  const table = new URLSearchParams(chosen);
  let rows = `A row for each ${mode === "objects" ? "object" : "image"}${audited ? ", with its audit" : ""}`;
  if (asksOnlyFalsePositives()) {
    rows = "A row for each false positive";
    table.set("mode", "objects");
    chosen.set("mode", gridMode());
  }
  const filter = filterOf(state.query);
  const extent = h("p", { class: "hint extent" }, "…");
  source.selection(state.query, signal).then(
    ({ items, objects, false_positives: falsePositives }) =>
      fill(
        extent,
        filter.size
          ? [
              "These files hold only the filter (",
              h("b", {}, filterInWords(filter)),
              `): ${count(items)} of ${counted(dataset.items, "image")}`,
            ]
          : `These files hold ${counted(items, "image")}`,
        hasObjects && !asksOnlyFalsePositives() && `, with ${counted(objects, "object")}`,
        Boolean(falsePositives) &&
          `, ${asksOnlyFalsePositives() ? "with" : "and"} ${counted(falsePositives ?? 0, "false positive")}`,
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
      const parts = ["the grid", "the viewer"];
      if (hasObjects) parts.push("the audit");
      if (dataset.predictions || dataset.classifier) parts.push("the predictions");
      const held = new Intl.ListFormat("en-GB").format(parts);
      fill(size, `About ${(bytes / 1e6).toFixed(1)} MB, with ${held}. It needs no server.`);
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
  const subsets = FORMATS.map(({ key, title, about }) =>
    button(
      [h("b", {}, `${title}…`), h("span", { class: "hint" }, about)],
      () => exportDialog(key, chosen),
      { class: "file" },
    ),
  );
  return { files, subsets: h("div", { class: "files" }, subsets) };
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
