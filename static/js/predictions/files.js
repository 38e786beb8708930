// Loading a results file: a new one, or one that was dropped before.

import { access, baselineRun, dataset, shownRun, source, state } from "anchorscope/core/context.js";
import { button, errorProblem, fileInput, hint, select } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { messageOf, upload } from "anchorscope/core/http.js";
import { zipOf } from "anchorscope/core/zip.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/url-keys.js";

/** @type {HTMLDialogElement | undefined} */
let reading;

const NO_BASELINE = "none";

/**
 * Load the page again with other runs. Null is the server's own choice.
 * @param {string | null} key
 * @param {string | null} baseline
 */
function openResults(key, baseline) {
  const isSameRun = key === shownRun?.key;
  const ofRun = { score: null, overlap: null, max_dets: null, truth: null };
  const changes = { predictions: key, baseline, page: "predictions", outcome: null };
  location.assign(state.link({ ...LEAVING_VIEWER, ...changes, ...(!isSameRun && ofRun) }));
}

/** @param {string} key The run to show. If that is the baseline, the two change places. */
function openRun(key) {
  const baseline = key === baselineRun?.key ? shownRun : baselineRun;
  openResults(key, baseline?.key ?? state.get("baseline"));
}

/**
 * Send results to the server, and compare them with those that are open. Several files are a run's label files.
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
      openResults((await upload(address, await body)).key, (baselineRun ?? shownRun)?.key ?? null);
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
  for (const key of ["predictions", "baseline"]) {
    const opened = state.get(key);
    state.watch([key], () => {
      if (![null, opened].includes(state.get(key))) location.replace(state.link());
    });
  }
}

/**
 * The button that opens a results file. A read-only link has none.
 * @param {string} kind The button's class.
 */
export function chooseButton(kind = "button", text = "Open results…") {
  const input = fileInput();
  return (
    access.can_write &&
    h(
      "span",
      {},
      input,
      button(text, () => input.click(), { class: kind }),
    )
  );
}

/** The name of the run. Where there are others, it is a menu, with one for the baseline. */
export function fileMenu() {
  const element = h("span", { class: "name" }, shownRun?.name);
  /** @param {{key: string, name: string}[]} files Those that were dropped before. */
  function offer(files) {
    const runs = [...new Map([...files, ...dataset.runs].map(({ key, name }) => [key, name]))];
    if (runs.every(([key]) => key === shownRun?.key) && !shownRun?.is_dropped) return;
    /** @type {[string, string][]} */
    const first = shownRun ? [] : [["", "An earlier file…"]];
    if (shownRun?.is_dropped) first.push(["", "Close this file"]);
    const menu = select("Results file", [...first, ...runs], (key) =>
      key ? openRun(key) : openResults(baselineRun?.key ?? null, null),
    );
    menu.value = shownRun?.key ?? "";
    const others = runs.filter(([key]) => key !== shownRun?.key);
    const against = select("Baseline", [[NO_BASELINE, "no baseline"], ...others], (key) =>
      openResults(shownRun?.key ?? null, key),
    );
    against.value = baselineRun?.key ?? NO_BASELINE;
    element.className = "row runs";
    fill(element, menu, shownRun && others.length > 0 && [hint("against"), against]);
  }
  source.call("GET", "predictions/files").then(offer, () => offer([]));
  return element;
}
