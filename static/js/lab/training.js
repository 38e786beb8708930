// The chosen object in training: its simulated figures, and the steps through its samples.

import { dataset, hasServer, setup, source, state } from "anchorscope/core/context.js";
import {
  button,
  errorProblem,
  hint,
  iconButton,
  problem,
  section,
  segmented,
  viewLink,
} from "anchorscope/core/controls.js";
import { fill, h, isPlainClick, scrollWithin } from "anchorscope/core/dom.js";
import { count, counted, decimal } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { clamp } from "anchorscope/core/numbers.js";
import { Latest } from "anchorscope/core/timing.js";
import { RUN_KEYS, sampleOf, wantsSample } from "anchorscope/lab/sample.js";
import { namesCandidates, resultAdjective, resultName } from "anchorscope/recipe/results.js";
import { changesFor } from "anchorscope/shell/pages.js";
import { FITTED, PER_IMAGE } from "anchorscope/viewer/url-keys.js";

/** @import { Appearance, History, SampleImage } from "anchorscope/api.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const MARKS_A_PAGE = 1200; // of a longer list, only those around the open sample are shown
/** The results that a larger input, tiles or other anchors may prevent. */
const CURABLE = ["no-anchor", "shrunk", "too-thin"];
const TRAINING_SPLIT = /train/i;
const CLEARED = { other: null, anchor: null, prediction: null, trial: null };

/** @param {Appearance} appearance */
const isInView = ({ result }) => !["cropped-out", "tiled-out"].includes(result);

/** @param {string} result */
const mark = (result) => h("span", { class: `sample-mark ${result}` });

/** @param {Appearance} appearance */
function markTitle(appearance) {
  const { epoch, result, short_side: side } = appearance;
  const size = side !== null && isInView(appearance) ? `, short side ${decimal(side)} px` : "";
  return `Epoch ${count(epoch)}: ${resultName(result, namesCandidates(false))}${size}`;
}

/** Go from the plain image to a sample, or back. The camera's place means nothing in the other. */
function showSample(/** @type {string | null} */ name) {
  state.go({ ...FITTED, ...CLEARED, training_sample: name });
}

/** The panel. It asks for nothing until the user shows an interest in training. */
class TrainingPanel {
  element = h("section", { class: "section in-training" });
  #viewing;
  #title = h("h2");
  #body = h("div", { class: "stack" });
  #marks = h("div", { class: "sample-marks" });
  #position = h("span", { class: "sample-position tally" });
  #steps = h(
    "div",
    { class: "row tight" },
    iconButton("previous", "Previous sample (,)", () => this.step(-1)),
    this.#position,
    iconButton("next", "Next sample (.)", () => this.step(1)),
  );
  #switch = segmented(
    "Picture",
    [
      ["image", "Plain image"],
      ["samples", "Training samples", "The object as the network gets it. Key: a"],
    ],
    (value) => wantsSample() !== (value === "samples") && this.toggle(),
  );
  /** @type {History | null} */
  #history = null;
  /** What the history was asked for with. It outlives the choice, while a sample is open. */
  #asked = new URLSearchParams();
  #loads = new Latest();
  #firstMark = -1;

  /** @param {Viewing} viewing */
  constructor(viewing) {
    this.#viewing = viewing;
    this.#switch.element.classList.add("even");
    const heading = h("div", { class: "heading" }, this.#title, this.#steps);
    fill(this.element, heading, this.#switch.element, this.#body);
    state.watchQuery(["item", "object", "training_sample", ...RUN_KEYS], () => this.#follow());
  }

  toggle() {
    if (wantsSample()) showSample(null);
    else if (state.get("object") !== null) showSample("first");
  }

  /**
   * Go to the nearest sample in a direction that passes a test. The list wraps around.
   * @param {number} way 1 or -1.
   * @param {(appearance: Appearance) => boolean} test
   */
  step(way, test = () => true) {
    if (!this.#history) return wantsSample() || this.toggle();
    const all = this.#history.appearances;
    const now = this.#place < 0 && way < 0 ? 0 : this.#place;
    const inTurn = all.map((_, k) => all[(now + way * (k + 1) + all.length) % all.length]);
    const next = inTurn.find(test);
    if (next) this.#open(next.sample);
  }

  /** The open sample's index in the history, or -1. */
  get #place() {
    const name = state.get("training_sample");
    return this.#history?.appearances.findIndex(({ sample }) => sample === name) ?? -1;
  }

  /** @param {string} name */
  #open(name) {
    if (!wantsSample()) return showSample(name);
    state.adjust({ ...CLEARED, object: this.#asked.get("object"), training_sample: name });
  }

  #follow() {
    const params = state.pick(["item", ...RUN_KEYS]);
    const stays = wantsSample() && params.get("item") === this.#asked.get("item");
    const object = state.get("object") ?? (stays ? this.#asked.get("object") : null);
    if (object !== null) params.set("object", object);
    this.element.hidden = object === null && !wantsSample();
    this.#switch.press(wantsSample() ? "samples" : "image");

    if (String(params) === String(this.#asked)) return this.#showPlace();
    this.#loads.cancel();
    this.#history = null;
    this.#steps.hidden = true;
    fill(this.#title, "In training");
    const isWanted = wantsSample() || state.asks(setup.training_keys);
    this.#asked = isWanted && params.has("item") ? params : new URLSearchParams();
    if (this.#asked.has("object")) return this.#load(params);
    fill(this.#body, wantsSample() && hint("Choose an object to step through its samples."));
  }

  /** @param {URLSearchParams} params */
  #load(params) {
    const waiting = hint("Simulating…");
    /** @param {string} step */
    const progress = (step) => fill(waiting, `Simulating… ${step.replace(/^simulating: /, "")}`);
    fill(this.#body, waiting);
    this.#loads.run(
      (signal) =>
        this.#viewing.track(source.work("training-samples", params, { signal, progress })),
      (history) => this.#show(history),
      (error) => fill(this.#body, errorProblem(error)),
    );
  }

  /** @param {History} history */
  #show(history) {
    const { headline, text, notes, results, epochs, seed } = history;
    const keys = results.map(({ result, count: times, meaning }) =>
      button(
        [mark(result), `${count(times)} ${resultAdjective(result, namesCandidates(false))}`],
        () => this.step(1, (each) => each.result === result),
        {
          class: "sample-key",
          "data-mark": `${meaning}.`,
        },
      ),
    );
    const struggles = history.appearances.some((own) => CURABLE.includes(own.result));
    const options = () => ({ ...changesFor("anchors"), report: "training" });
    fill(this.#title, `In ${counted(epochs, "epoch")} of training${seed ? `, seed ${seed}` : ""}`);
    fill(
      this.#body,
      h("h3", {}, headline),
      this.#marks,
      h("div", { class: "sample-keys" }, keys),
      h(
        "p",
        {},
        text,
        " ",
        struggles && hasServer && viewLink(options, { class: "link" }, "See what would help"),
      ),
      notes.map((note) => problem("warning", note)),
    );
    this.#history = history;
    this.#firstMark = -1;
    this.#showPlace();
  }

  /** Mark the open sample. If the object is not in it, open the first that has it in view. */
  #showPlace() {
    const all = this.#history?.appearances;
    if (!all) return;
    const place = this.#place;
    if (place < 0 && wantsSample()) {
      const first = all.find(({ sample }) => sample === sampleOf()) ?? all.find(isInView) ?? all[0];
      // This may be a watcher's call, during which the URL should stay as it is.
      const asked = this.#asked;
      queueMicrotask(
        () => asked === this.#asked && state.adjust({ training_sample: first?.sample ?? "first" }),
      );
    }
    this.#steps.hidden = place < 0;
    fill(this.#position, `${count(place + 1)} of ${count(all.length)}`);
    const page = Math.floor(Math.max(place, 0) / MARKS_A_PAGE) * MARKS_A_PAGE;
    if (page !== this.#firstMark) this.#drawMarks(all.slice(page, page + MARKS_A_PAGE));
    this.#firstMark = page;
    for (const [k, link] of this.#marks.querySelectorAll("a").entries()) {
      link.ariaCurrent = page + k === place ? "true" : null;
      link.tabIndex = k === clamp(place - page, 0, MARKS_A_PAGE) ? 0 : -1;
      if (page + k === place) scrollWithin(this.#marks, link.parentElement ?? link);
    }
  }

  /** @param {Appearance[]} appearances A link for each, in a group for each epoch. */
  #drawMarks(appearances) {
    /** @param {Appearance} appearance */
    const link = (appearance) => {
      const { sample, result } = appearance;
      const changes = { ...FITTED, ...CLEARED, object: this.#asked.get("object") };
      const address = () => state.link({ ...changes, training_sample: sample });
      const attributes = {
        href: address(),
        "aria-label": markTitle(appearance),
        "data-mark": markTitle(appearance),
        onpointerenter: () => element.setAttribute("href", address()),
        onclick: (/** @type {MouseEvent} */ event) => {
          if (!isPlainClick(event)) return;
          event.preventDefault();
          this.#open(sample);
        },
      };
      const element = h("a", attributes, mark(result));
      return element;
    };
    const epochs = [...Map.groupBy(appearances, ({ epoch }) => epoch).values()];
    fill(
      this.#marks,
      epochs.map((own) => h("span", {}, own.map(link))),
    );
  }
}

/**
 * The chosen object's figures and samples.
 * @param {Viewing} viewing
 */
export function trainingPanel(viewing) {
  const panel = new TrainingPanel(viewing);
  shortcut("Viewer", ["a"], "The object’s training samples, or the plain image", () =>
    panel.toggle(),
  );
  shortcut("Viewer", [",", "."], "Previous or next training sample", (key) =>
    panel.step(key === "," ? -1 : 1),
  );
  shortcut("Viewer", ["<", ">"], "The same, of those with the object in view", (key) =>
    panel.step(key === "<" ? -1 : 1, isInView),
  );
  return panel.element;
}

/**
 * The images that the open sample is made of, each with a link to it.
 * @param {Viewing} viewing
 */
export function sampleImages(viewing) {
  const element = h("div", { class: "sample-images" });
  /** @param {SampleImage} image */
  const isHeldOut = ({ split }) => dataset.splits.length > 1 && !TRAINING_SPLIT.test(split);
  /** @param {SampleImage} image */
  const row = (image) => {
    const { item, file_name: name, split, licence, scale, mirrored, blended, pasted } = image;
    const how = [
      isHeldOut(image) && split,
      mirrored && "mirrored",
      blended && "mixup",
      pasted && "copy-paste",
    ];
    return h(
      "li",
      { class: "row", title: licence },
      viewLink({ ...PER_IMAGE, item }, { class: "link name" }, name ?? item),
      h("span", { class: "tally" }, [...how, `×${scale.toFixed(2)}`].filter(Boolean).join(", ")),
    );
  };
  viewing.on(["item"], () => {
    const { sample } = viewing;
    const images = sample?.images.filter(
      ({ pasted }, k) => !pasted || sample.boxes.some(({ image }) => image === k),
    );
    if (!images) return fill(element);
    const heldOut = [...new Set(images.filter(isHeldOut).map(({ split }) => split))].join(" and ");
    const why = `This is not a leak. The simulation mixes all splits, so that objects in ${heldOut} get figures too. Your trainer uses only its training split.`;
    const list = h("ul", {}, images.map(row));
    fill(element, section("Images in this sample", null, list, heldOut !== "" && hint(why)));
  });
  return element;
}
