// Loading a results file: a new one, or one that was dropped before.

import { access, dataset, source, state } from "anchorscope/core/context.js";
import { button, errorProblem, fileInput, select } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { messageOf, upload } from "anchorscope/core/http.js";
import { zipOf } from "anchorscope/core/zip.js";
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
    max_dets: null,
    outcome: null,
    truth: null,
  };
  location.assign(state.link(changes));
}

/**
 * Send results to the server, and open them. Several files are a run's label files.
 * @param {File[]} files
 * @param {string} name
 */
export async function loadResults(files, name) {
  if (!access.can_write) throw new Error("This link is read-only, so it cannot add a file.");
  const said = h("div", { class: "stack", role: "status" });
  const wait = () => fill(said, h("p", {}, `Reading ${name}…`), h("progress"));
  reading?.close();
  reading = showDialog("Predictions", said);
  wait();
  const body = files.length > 1 ? zipOf(files, `${name}.zip`) : files[0];

  /** @param {Record<string, string>} options */
  async function send(options) {
    wait();
    try {
      const address = source.address("predictions/files", new URLSearchParams(options));
      openResults((await upload(address, await body)).key);
    } catch (error) {
      // Where the class numbers can be read in several ways, the server offers each.
      const { cause } = /** @type {{cause?: {choices?: Record<string, string>}}} */ (error);
      const choices = Object.entries(cause?.choices ?? {}).map(([classes, text]) =>
        button(text, () => send({ classes }), { class: "button choice" }),
      );
      fill(said, choices.length ? h("p", {}, messageOf(error)) : errorProblem(error), choices);
    }
  }
  await send({});
}

/** Follow Back and Forward to other predictions. */
export function listenForResults() {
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
  const input = fileInput();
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
      const first = own?.is_dropped ? "Close this file" : (own?.name ?? "An earlier file…");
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
