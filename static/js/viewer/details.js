// Facts about the chosen object and about the image.

import { clearFilters } from "anchorscope/browse/filters.js";
import { moreLikeThisLink } from "anchorscope/browse/similar.js";
import { dataset, state } from "anchorscope/core/context.js";
import { button, facts, problem, section, swatch, viewLink } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, decimal, size } from "anchorscope/core/format.js";
import { fieldTitle } from "anchorscope/core/query.js";
import { namedPoints } from "anchorscope/draw/keypoints.js";
import { problemsOf } from "anchorscope/viewer/object-list.js";
import { rawRecord } from "anchorscope/viewer/record.js";
import { LEAVING_VIEWER } from "anchorscope/viewer/url-keys.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Shape } from "anchorscope/api.js" */
/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const foldedKeypoints = h("details"); // it stays open for the next object

/** @param {number} number */
function categoryFact(number) {
  const { name, supercategory, colour } = dataset.categories[number];
  const group =
    supercategory && supercategory !== name && h("span", { class: "hint" }, ` in ${supercategory}`);
  return [swatch(colour), " ", name, group];
}

/** @type {(text: string, href: string | null) => Child} */
const outsideLink = (text, href) =>
  href ? h("a", { href, target: "_blank", rel: "noreferrer" }, text) : text;

/** @param {Record<string, string | undefined>} values Of joined tables, by attribute. */
function attributeFacts(values = {}) {
  const titled = Object.entries(values).map(([name, value]) => [fieldTitle(name), value]);
  return titled.length > 0 && facts(Object.fromEntries(titled));
}

/** @param {Shape} shape */
function keypointTally(shape) {
  const total = dataset.categories[shape.category].keypoints.length;
  const points = namedPoints(shape);
  if (!total || (!points.length && shape.keypoint_problems.length)) return null;
  const hidden = points.filter((point) => point.hidden).length;
  return `${points.length || "none"} of ${total} labelled${hidden ? `, ${hidden} hidden` : ""}`;
}

/** @param {Shape} shape */
function keypointList(shape) {
  const rows = namedPoints(shape).map(({ name, x, y, hidden }) =>
    h(
      "li",
      { class: hidden ? "hidden-point" : null },
      h("span", { class: "name" }, name, hidden && h("i", {}, " hidden")),
      h("span", { class: "tally" }, `${decimal(x)}, ${decimal(y)}`),
    ),
  );
  fill(
    foldedKeypoints,
    h("summary", {}, "Each keypoint"),
    h("ul", { class: "keypoints", "aria-label": "Keypoints" }, rows),
  );
  return rows.length > 0 && foldedKeypoints;
}

/**
 * A caption, with each place that the search finds marked.
 * @param {string} text
 */
function marked(text) {
  const search = state.get("search")?.trim();
  if (!search) return [text];
  const pattern = new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "iu");
  return text.split(pattern).map((part, k) => (k % 2 ? h("mark", {}, part) : part));
}

/**
 * Why the filter is not applied, while it is not.
 * @param {Viewing} viewing
 */
export function filterProblem(viewing) {
  const element = h("div", { class: "section filter-problem", hidden: true });
  viewing.on(["item"], () => {
    const error = viewing.filterError;
    element.hidden = !error;
    fill(
      element,
      error && problem("warning", `The filter is not applied. ${error.message}`),
      button("Clear filters", clearFilters, { class: "button small" }),
    );
  });
  return element;
}

/**
 * What is wrong with the chosen object's annotation.
 * @param {Viewing} viewing
 */
export function objectProblems(viewing) {
  const element = h("div", { class: "section object-problems" });
  viewing.on(["item", "chosen"], () => {
    const problems = viewing.item && viewing.chosen ? problemsOf(viewing.item, viewing.chosen) : [];
    element.hidden = !problems.length;
    fill(
      element,
      problems.map(({ severity, message, other_object: other }) =>
        problem(
          severity,
          message,
          " ",
          other &&
            viewLink({ object: other, other: null, anchor: null }, {}, "Select the other object"),
        ),
      ),
    );
  });
  return element;
}

/**
 * The chosen object's facts, keypoints and raw records.
 * @param {Viewing} viewing
 * @param {Stage} stage
 */
export function objectDetails(viewing, stage) {
  const element = h("div", { class: "object-details" });
  viewing.on(["item", "chosen"], () => {
    const { item, chosen } = viewing;
    if (!item || !chosen) return fill(element);
    fill(
      element,
      section(
        "Object",
        h(
          "span",
          { class: "row tight" },
          moreLikeThisLink({ item: item.id, object: chosen.id }),
          button("Zoom to object", () => stage.zoomTo(chosen), {
            class: "button small",
            title: "Key: z",
          }),
        ),
        facts({
          Category: categoryFact(chosen.category),
          ID: chosen.id,
          "x, y, w, h": chosen.box?.map(decimal).join(", "),
          Rotated:
            chosen.rotated &&
            `${size(...chosen.rotated.slice(0, 2))} px, by ${decimal(chosen.rotated[2])}°`,
          Area: chosen.area !== null && `${count(Math.round(chosen.area))} px²`,
          Mask: !chosen.mask && "none",
          Keypoints: keypointTally(chosen),
        }),
        attributeFacts(item.object_attributes[chosen.id]),
        keypointList(chosen),
        rawRecord("Raw annotation", chosen.record, { remember: true }),
        chosen.pose_record !== null &&
          rawRecord("Raw keypoints", chosen.pose_record, { remember: true }),
      ),
    );
  });
  return element;
}

/**
 * The image's captions, problems, facts and raw record.
 * @param {Viewing} viewing
 */
export function imageDetails(viewing) {
  const element = h("div", { class: "image-details" });
  viewing.on(["item"], () => {
    const { item } = viewing;
    if (!item) return fill(element);
    const own = item.findings.filter((finding) => finding.object === null);
    const captions = item.captions.map((text) => h("li", {}, marked(text)));
    const licence = item.licence ?? item.licence_url;
    fill(
      element,
      captions.length > 0 && section("Captions", null, h("ul", { class: "captions" }, captions)),
      section(
        "Image",
        moreLikeThisLink({ item: item.id, object: null }),
        item.image_problems.map((message) => problem("warning", message)),
        own.map(({ severity, message, other_item: other }) =>
          problem(
            severity,
            message,
            " ",
            other !== null &&
              viewLink({ ...LEAVING_VIEWER, item: other }, {}, "Open the other image"),
          ),
        ),
        facts({
          Label: item.category !== null && categoryFact(item.category),
          ID: item.id,
          Split: [item.split, ...item.also_in].join(", "),
          Size: `${size(item.width, item.height)} px`,
          Licence: licence && outsideLink(licence, item.licence_url),
          Source: item.credit_url && outsideLink("Original photo", item.credit_url),
        }),
        attributeFacts(item.attributes),
        rawRecord("Raw record", item.record, { remember: true }),
      ),
    );
  });
  return element;
}
