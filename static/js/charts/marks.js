// A chart's marks are links to the objects that they count.

import { state } from "anchorscope/core/context.js";
import { viewLink } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { cleared } from "anchorscope/core/state.js";

/** @import { Attributes, Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

const tip = h("div", { class: "tip", "aria-hidden": true, hidden: true });

/**
 * @param {Changes} filter Added to the present one.
 * @param {string} label What it counts, as its tip and for screen readers.
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function mark(filter, label, attributes, ...children) {
  const wider = cleared("category" in filter ? ["supercategory", "match"] : []);
  const crops = { page: null, mode: "objects", at: null, tile: null };
  const named = { "aria-label": label, "data-key": JSON.stringify(filter), "data-mark": true };
  return viewLink({ ...crops, ...wider, ...filter }, { ...named, ...attributes }, ...children);
}

/**
 * A titled chart. It is one stop for the Tab key, and the arrows move between its marks.
 * @param {string} title
 * @param {Child} aside
 * @param {Child[]} children
 */
export function chart(title, aside, ...children) {
  const heading = h("div", { class: "heading" }, h("h2", {}, title), aside);
  const element = h("section", { class: "chart", "aria-label": title }, heading, ...children);
  const marks = [...element.querySelectorAll("a")].filter((link) => "mark" in link.dataset);
  for (const each of marks.slice(1)) each.tabIndex = -1;
  element.addEventListener("keydown", (event) => {
    const from = marks.find((each) => each === event.target);
    if (!from || !event.key.startsWith("Arrow") || event.altKey) return;
    event.preventDefault();
    const step = event.key === "ArrowLeft" ? -1 : 1;
    const sideways = ["ArrowLeft", "ArrowRight"].includes(event.key);
    const to = sideways
      ? marks[marks.indexOf(from) + step]
      : nearest(from, marks, event.key === "ArrowUp" ? -1 : 1);
    if (!to) return;
    [from.tabIndex, to.tabIndex] = [-1, 0];
    to.focus();
  });
  return element;
}

/**
 * @param {HTMLElement} from
 * @param {HTMLElement[]} marks
 * @param {number} down 1 for below, -1 for above.
 */
function nearest(from, marks, down) {
  const here = from.getBoundingClientRect();
  const placed = marks.map((each) => {
    const { top, bottom, left } = each.getBoundingClientRect();
    const gap = down > 0 ? top - here.bottom : here.top - bottom;
    return { each, gap, distance: 3 * gap + Math.abs(left - here.left) };
  });
  return placed.filter(({ gap }) => gap > -2).sort((a, b) => a.distance - b.distance)[0]?.each;
}

/** @param {HTMLElement} root Its marks show their labels under the pointer and the focus. */
export function showTips(root) {
  /** @param {Event} event */
  const follow = ({ target }) => {
    const at = target instanceof Element && target.closest("[data-mark]");
    tip.hidden = !at;
    if (!at) return;
    fill(tip, at.ariaLabel);
    const { left, width, top } = at.getBoundingClientRect();
    const x = Math.min(left + width / 2 - tip.offsetWidth / 2, innerWidth - tip.offsetWidth - 8);
    tip.style.translate = `${Math.max(8, x)}px ${top - tip.offsetHeight - 6}px`;
  };
  const hide = () => {
    tip.hidden = true;
  };
  for (const type of ["pointerover", "focusin"]) root.addEventListener(type, follow);
  for (const type of ["pointerleave", "focusout", "wheel"]) {
    root.addEventListener(type, hide, { passive: true });
  }
  state.watch(["page"], hide);
  document.body.append(tip);
}
