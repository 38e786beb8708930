// Loading a results file: dropped anywhere on the page, chosen, or one that was dropped before.

import { access, dataset, source, state } from "anchorscope/core/context.js";
import { button, errorProblem, filePicker, select } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { upload } from "anchorscope/core/http.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/url-keys.js";

/** @type {HTMLDialogElement | undefined} */
let reading;

/**
 * Load the page again with other predictions, or with the server's own for null.
 * @param {string | null} key
 */
function openResults(key) {
  const changes = {
    ...LEAVING_VIEWER,
    predictions: key,
    page: "predictions",
    score: null,
    overlap: null,
    outcome: null,
    truth: null,
  };
  location.assign(state.link(changes));
}

/** @param {File} file */
async function load(file) {
  const said = h("div", { role: "status" }, h("p", {}, `Reading ${file.name}…`), h("progress"));
  reading?.close();
  reading = showDialog("Predictions", said);
  try {
    if (!access.can_write) throw new Error("This link is read-only, so it cannot add a file.");
    const { key } = await upload(source.address("predictions/files"), file);
    openResults(key);
  } catch (error) {
    fill(said, errorProblem(error));
  }
}

/** Take a results file that is dropped on the page, and follow Back to other predictions. */
export function listenForResults() {
  const target = h(
    "div",
    { class: "drop-target", hidden: true },
    h("p", {}, "Drop a COCO results file to see its predictions"),
  );
  document.body.append(target);
  const hasFile = (/** @type {DragEvent} */ event) =>
    !event.defaultPrevented && event.dataTransfer?.types.includes("Files");
  addEventListener("dragover", (event) => {
    target.hidden = !hasFile(event);
    if (hasFile(event)) event.preventDefault();
  });
  addEventListener("dragleave", ({ relatedTarget }) => {
    if (!relatedTarget) target.hidden = true;
  });
  addEventListener("drop", (event) => {
    const file = hasFile(event) && event.dataTransfer?.files[0];
    target.hidden = true;
    if (!file) return;
    event.preventDefault();
    load(file);
  });
  const opened = state.get("predictions");
  state.watch(["predictions"], () => {
    if (![null, opened].includes(state.get("predictions"))) location.replace(state.link());
  });
}

/**
 * The button that opens a results file. A read-only link has none.
 * @param {string} kind The button's class.
 */
export function chooseButton(kind = "button") {
  const input = filePicker(".json", load);
  return (
    access.can_write &&
    h(
      "span",
      {},
      input,
      button("Open results…", () => input.click(), { class: kind }),
    )
  );
}

/** The name of the results file, which becomes a menu if others were dropped before. */
export function fileMenu() {
  const element = h("span", { class: "name" }, dataset.predictions?.name);
  source.call("GET", "predictions/files").then(
    (/** @type {{key: string, name: string}[]} */ files) => {
      if (!files.length) return;
      const own = dataset.predictions;
      const first = own?.is_dropped ? "As the server started" : (own?.name ?? "An earlier file…");
      /** @type {[string, string][]} */
      const options = files.map((file) => [file.key, file.name]);
      const menu = select("Results file", [["", first], ...options], (value) =>
        openResults(value || null),
      );
      menu.value = own?.is_dropped ? own.key : "";
      fill(element, menu);
    },
    () => {}, // the name alone will do
  );
  return element;
}
