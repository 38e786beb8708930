// Loading a results file: dropped anywhere on the page, chosen, or one that was dropped before.

import { access, dataset, source, state } from "anchorscope/core/context.js";
import { button, problem, select } from "anchorscope/core/controls.js";
import { tell } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { request } from "anchorscope/core/http.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/url-keys.js";

/** @type {HTMLDialogElement | undefined} */
let reading;

/** @param {string | null} key Other predictions need a new page. */
function open(key) {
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
  reading = tell("Predictions", said);
  try {
    if (!access.can_write) throw new Error("This link is read-only, so it cannot add a file.");
    const url = source.address("predictions/files", new URLSearchParams({ file_name: file.name }));
    open((await (await request(url, { method: "POST", body: file })).json()).key);
  } catch (error) {
    fill(said, problem("error", /** @type {Error} */ (error).message));
  }
}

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

/** @param {string} kind The button's class. */
export function chooseButton(kind = "button") {
  const input = h("input", { type: "file", accept: ".json", hidden: true });
  input.addEventListener("change", () => {
    if (input.files?.[0]) load(input.files[0]);
    input.value = "";
  });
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
        open(value || null),
      );
      menu.value = own?.is_dropped ? own.key : "";
      fill(element, menu);
    },
    () => {}, // the name alone will do
  );
  return element;
}
