// The one tooltip. It shows what a chart's mark counts (`data-mark`), or defines one of our own
// terms (`data-term`).

import { setup, state } from "anchorscope/core/context.js";
import { fill, h } from "anchorscope/core/dom.js";
import { capitalised } from "anchorscope/core/format.js";
import { clamp } from "anchorscope/core/numbers.js";

/** @import { Child } from "anchorscope/core/dom.js" */

/** @type {Record<string, string>} A test checks that `docs/glossary.md` has the same words. */
export const GLOSSARY = {
  recipe: "The training settings that decide assignment: input size, anchors and assigner",
  verdict:
    "What the assigner does with a ground-truth object in training. It says nothing about a model’s predictions",
  ...setup.verdict_meanings,
  "has candidates": setup.candidates_meaning,
  alignment:
    "How well a point’s prediction fits an object, by which the task-aligned assigner ranks: score^0.5 × CIoU^6",
  "target score":
    "The class score that a positive is taught to give. An object’s is the highest of its positives’",
  "hardly trains": `It has positives, but a target score under ${setup.weak_target}, so it adds almost nothing to the loss`,
  cause: "Why an object is not matched, such as being smaller than every anchor",
  rival: "The other object that takes the anchors that this one would have",
  shape: "One width and height of anchor box, repeated at every grid point of a level",
  offered: "Its image is put into a training sample. Under mosaic that is four times an epoch",
  "in view": "It is offered, and no crop or tile cuts it off",
  seen: "It comes out of the augmentation as a target",
  "mostly matched": setup.training_meanings["mostly-matched"],
  "seldom matched": setup.training_meanings["seldom-matched"],
  "never seen": setup.training_meanings["never-seen"],
  outcome:
    "How evaluation counts a prediction or an object: a true positive, a kind of false positive, or a false negative",
  finding:
    "A problem that the checks found in the dataset, such as a box outside its image or a duplicate image",
  flag: "A label and a note that you put on an image or an object. The dataset’s files do not change",
  view: "A page with its filters and settings, as its URL holds them. You can save it under a name",
};

const MARGIN = 6; // pixels, from the element and from the window's edge
const tip = document.body.appendChild(
  h("div", { class: "tip", id: "tip", role: "tooltip", popover: "manual" }),
);
/** @type {Element | null} */
let described = null;

/**
 * A word that shows its definition on hover, focus or touch. It cannot go inside a button or a
 * link. Give such a control the attribute `data-term` instead.
 * @param {string} name A key of `GLOSSARY`.
 * @param {Child} text
 */
export function term(name, text = name) {
  return h("span", { class: "term", tabindex: 0, "data-term": name }, text);
}

/** @param {Element} element */
function textOf(element) {
  const name = element.getAttribute("data-term") ?? "";
  if (!Object.hasOwn(GLOSSARY, name)) return element.getAttribute("data-mark");
  return [h("b", {}, capitalised(name)), `: ${GLOSSARY[name]}.`];
}

/** @param {EventTarget | null} target The tooltip is hidden unless this has one. */
function describe(target) {
  described?.removeAttribute("aria-describedby");
  described = target instanceof Element ? target.closest("[data-term], [data-mark]") : null;
  tip.togglePopover(false); // showing it again puts it above any dialog
  const text = described && textOf(described);
  if (!described || !text) return;
  // A mark's accessible name already has its text.
  if (described.matches("[data-term]")) described.setAttribute("aria-describedby", tip.id);
  fill(tip, text);
  tip.showPopover();
  const { left, width, top, bottom } = described.getBoundingClientRect();
  const x = left + (width - tip.offsetWidth) / 2;
  const above = top - tip.offsetHeight - MARGIN;
  const y = above > 0 ? above : bottom + MARGIN;
  tip.style.translate = `${clamp(x, MARGIN, innerWidth - tip.offsetWidth - MARGIN)}px ${y}px`;
}

// A finger fires `pointerover` too, so a definition stays until something else is touched.
addEventListener("pointerover", ({ target }) => describe(target));
addEventListener("focusin", ({ target }) => describe(target));
addEventListener("focusout", ({ target }) => target === described && describe(null));
document.body.addEventListener("mouseleave", () => describe(null));
addEventListener(
  "scroll",
  () => describe(described?.matches(":hover, :focus") ? described : null),
  true,
);
addEventListener(
  "keydown",
  (event) => {
    if (event.key !== "Escape") return;
    // On a term, Escape closes the definition and not the screen under it.
    if (described?.matches(".term:focus")) event.preventDefault();
    describe(null);
  },
  true,
);
state.watch(["page", "item"], () => describe(null));
