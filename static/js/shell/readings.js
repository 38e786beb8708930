// A table whose columns are ambiguous: each reading on a photo, and the choice of one.

import { access, dataset, source } from "anchorscope/core/context.js";
import { button, errorProblem, hint } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { context2d, fill, h } from "anchorscope/core/dom.js";
import { showLatest } from "anchorscope/shell/banners.js";

/** @import { QuestionView, Reading, ReadingsView } from "anchorscope/api.js" */

const PHOTO_PX = 512;

/**
 * Offer the choice in the menu of datasets and, until it is made, in a banner.
 * @param {HTMLElement} banners
 */
export function offerReadings(banners) {
  if (!dataset.reading) return;
  const onclick = (/** @type {Event} */ event) => {
    event.preventDefault();
    showReadings();
  };
  const entry = h("a", { class: "all", href: "#", onclick }, "How the table is read…");
  document.querySelector("#datasets .all")?.before(entry);
  if (dataset.reading === "chosen") return;
  const text =
    dataset.reading === "open"
      ? "This table can be read in several ways. Until one is chosen, the labels may be wrong."
      : "The table’s headings do not say how its boxes are written, so the likeliest way is used.";
  banners.append(
    h("div", { class: "banner" }, h("span", {}, text), button("Compare readings…", showReadings)),
  );
  if (dataset.reading === "open" && access.can_write) showReadings();
}

function showReadings() {
  const body = h("div", { class: "readings" }, hint("Loading a photo…"));
  const failure = h("div", { role: "alert" });
  showDialog("How should this table be read?", body, failure);
  const fail = (/** @type {unknown} */ error) => fill(failure, errorProblem(error));

  /** @param {number} photo */
  async function show(photo) {
    /** @type {ReadingsView} */
    const view = await source.call("GET", "columns", {
      params: new URLSearchParams({ photo: String(photo) }),
    });
    const tile = { item: view.item, object: null, prediction: null, box: null };
    const bitmap = await source.thumbnail(tile, PHOTO_PX);
    const open = view.questions.filter(({ state }) => state === "open");
    const another = () => show(photo + 1).catch(fail);
    const note = access.can_write
      ? "Your choice is remembered for this dataset, also by commands and in Python."
      : "Only someone who may edit this dataset can choose.";
    fill(
      body,
      (open.length ? open.slice(0, 1) : view.questions).flatMap((question) => [
        h(
          "h3",
          {},
          question.role === "class"
            ? "Which column has the classes?"
            : "Which boxes lie on the objects?",
        ),
        h(
          "div",
          { class: "options" },
          question.readings.map((own) => option(question, own, preview(view, bitmap, own))),
        ),
      ]),
      h(
        "footer",
        {},
        hint(note),
        view.photos > 1 && button("Another photo", another, { "data-key": "photo" }),
      ),
    );
  }

  /**
   * @param {QuestionView} question
   * @param {Reading} reading
   * @param {HTMLElement} picture
   */
  function option({ role, state, readings }, reading, picture) {
    const { answer, evidence } = reading;
    const params = new URLSearchParams({ role, answer });
    const choose = () => source.call("PUT", "columns", { params }).then(showLatest, fail);
    const inUse = state !== "open" && reading === readings[0];
    const action = button(`${inUse ? "Keep" : "Use"} ${answer}`, choose, {
      disabled: !access.can_write,
    });
    return h("figure", {}, picture, h("figcaption", {}, evidence), action);
  }

  show(0).catch(fail);
}

/**
 * The photo with a reading's boxes. It has a margin, in which a box that does not fit shows.
 * @param {ReadingsView} view
 * @param {ImageBitmap} bitmap
 * @param {Reading} reading
 */
function preview({ size_wh: [width, height] }, bitmap, { boxes_xyxy, classes }) {
  const canvas = h("canvas", { width: bitmap.width, height: bitmap.height });
  context2d(canvas).drawImage(bitmap, 0, 0);
  const boxes = boxes_xyxy.map(([left, top, right, bottom], k) => {
    const place = {
      "--x": Math.min(left, right) / width,
      "--y": Math.min(top, bottom) / height,
      "--w": Math.abs(right - left) / width,
      "--h": Math.abs(bottom - top) / height,
    };
    return h("div", { class: "box", ...place }, h("span", {}, classes[k]));
  });
  const photo = h("div", {}, canvas, boxes.length ? boxes : h("span", {}, classes[0]));
  return h("div", { class: "preview", role: "img", "aria-label": classes.join(", ") }, photo);
}
