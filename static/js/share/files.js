// The view as a file: one HTML page, a contact sheet, a subset or a table.

import { dataset, gridMode, hasObjects, source, state } from "anchorscope/core/context.js";
import { button, problem } from "anchorscope/core/controls.js";
import { download, fill, h } from "anchorscope/core/dom.js";
import { request } from "anchorscope/core/http.js";

/** @typedef {[kind: string, title: string, about: string]} Kind */

/** @type {Kind[]} */
const SUBSETS = hasObjects
  ? [
      ["json", "COCO JSON", "The filtered annotations, with their own IDs"],
      ["zip", "COCO with pictures", "The same in a zip, with the picture files"],
    ]
  : [["zip", "Subset", "The filtered pictures in the dataset’s own format, zipped"]];
const DRAWN = ["masks", "boxes", "labels"]; // the layers that the grid has
const ROWS = hasObjects ? "A row for each object" : "A row for each picture";

/** @param {AbortSignal} signal Stops what is still being prepared. */
export function fileList(signal) {
  const [size, failure] = [
    h("span", { class: "hint" }, "Working out its size…"),
    h("div", { role: "status" }),
  ];
  const view = new URLSearchParams(state.link().split("?")[1]);
  const chosen = new URLSearchParams([
    ...state.query,
    ["mode", gridMode()],
    ["layers", DRAWN.filter((layer) => state.layers.has(layer)).join(",") || "none"],
  ]);

  /** @type {(kind: Kind, params: URLSearchParams, detail?: HTMLElement) => HTMLButtonElement} */
  const offer = ([kind, title, about], params, detail = h("span", { class: "hint" }, about)) => {
    const name = h("b", {}, title);
    const fetchIt = async () => {
      if (element.ariaBusy === "true") return;
      fill(failure);
      fill(name, `${title}: preparing…`);
      element.ariaBusy = "true";
      try {
        const response = await request(source.address(`export/${kind}`, params), { signal });
        // Several COCO splits come as a zip, whatever was asked for.
        const ending = response.headers.get("content-type")?.includes("zip") ? "zip" : kind;
        download(await response.blob(), `${dataset.name}.${ending}`);
      } catch (error) {
        fill(failure, problem("error", /** @type {Error} */ (error).message));
      }
      fill(name, title);
      element.ariaBusy = "false";
    };
    const element = button([name, detail], fetchIt, { class: "file" });
    return element;
  };

  const page = offer(["html", "One HTML file", ""], view, size);
  page.disabled = true;
  source.call("GET", "export/html/size", view, undefined, signal).then(
    (bytes) => {
      fill(
        size,
        `About ${(bytes / 1e6).toFixed(1)} MB, with every picture of the filter. It needs no server.`,
      );
      page.disabled = false;
    },
    (error) => fill(size, error.message),
  );
  /** @type {Kind[]} */
  const others = [
    ["png", "Contact sheet", "The grid as one PNG"],
    ...SUBSETS,
    ["csv", "CSV", ROWS],
    ["parquet", "Parquet", ROWS],
  ];
  return [
    h(
      "div",
      { class: "files" },
      page,
      others.map((kind) => offer(kind, chosen)),
    ),
    failure,
  ];
}
