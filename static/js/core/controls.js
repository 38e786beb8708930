// The small controls that every screen is made of.

import { state } from "anchorscope/core/context.js";
import { fill, h, isPlainClick } from "anchorscope/core/dom.js";
import { messageOf } from "anchorscope/core/http.js";

/** @import { Attributes, Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

const COPIED_MS = 2000;
/** @type {(files: File[]) => void} */
let filesChosen = () => {};

/** SVG paths, in a square of 16. */
const ICONS = {
  back: "M13 8H3M7 4 3 8l4 4",
  previous: "M10 3 5 8l5 5",
  next: "m6 3 5 5-5 5",
  close: "m4 4 8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  exclude: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11ZM4.2 11.8l7.6-7.6",
  swap: "M3 5.5h10M10.5 3 13 5.5 10.5 8M13 10.5H3M5.5 8 3 10.5 5.5 13",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  shuffle: "M2 4.5h2.5l6 7H14M2 11.5h2.5l6-7H14M12 2.5l2 2-2 2M12 9.5l2 2-2 2",
  similar: "M2.5 6h7.5v7.5H2.5ZM6 3.5v-1h7.5V10h-1",
  filter: "M2 4h12M4.5 8h7M7 12h2",
  download: "M8 2v8M4.5 7 8 10.5 11.5 7M3 13.5h10",
  flag: "M4 14V2.5M4 3h8.5l-2 3 2 3H4",
  select: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11ZM5.6 8.2l1.7 1.7 3.1-3.5",
  edit: "m3 13 .7-3 7-7L13 5.3l-7 7ZM9.2 4.5l2.3 2.3",
  share: "M8 10V2.5M5 5l3-3 3 3M3.5 8.5v5h9v-5",
  warning: "M8 2.5 14 13H2ZM8 6.5v3M8 11.3v.1",
  help: "M5.7 5.9a2.3 2.3 0 1 1 3.4 2c-.7.4-1.1.9-1.1 1.7M8 12.2v.1",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("aria-hidden", "true");
  svg.classList.add("icon");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", ICONS[name]);
  return svg;
}

/**
 * @param {Child} content
 * @param {() => void} onclick
 * @param {Attributes} attributes
 */
export function button(content, onclick, attributes = {}) {
  return h("button", { type: "button", class: "button", onclick, ...attributes }, content);
}

/**
 * A link to the view with some changes. A plain click goes there without loading the page again.
 * @param {Changes | (() => Changes)} wanted
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function viewLink(wanted, attributes, ...children) {
  const changes = () => (typeof wanted === "function" ? wanted() : wanted);
  const link = h("a", { href: state.link(changes()), ...attributes }, ...children);
  // The view may have moved on since the link was made.
  for (const type of ["pointerenter", "focus"]) {
    link.addEventListener(type, () => link.setAttribute("href", state.link(changes())));
  }
  link.addEventListener("click", (event) => {
    if (!isPlainClick(event)) return;
    event.preventDefault();
    state.go(changes());
  });
  return link;
}

/**
 * A square button. Its label is the tooltip, and the name for screen readers.
 * @param {keyof typeof ICONS} name
 * @param {string} label
 * @param {() => void} onclick
 * @param {Attributes} attributes
 */
export function iconButton(name, label, onclick, attributes = {}) {
  const named = { class: "button quiet square", title: label, "aria-label": label };
  return button(icon(name), onclick, { ...named, ...attributes });
}

/**
 * Buttons side by side, of which some are pressed.
 * @param {string} label
 * @param {[string, Child, string?][]} options Value, content and tooltip.
 * @param {(value: string) => void} choose
 */
export function segmented(label, options, choose) {
  const buttons = options.map(([value, content, title]) =>
    button(content, () => choose(value), { class: null, value, title }),
  );
  return {
    element: h("div", { class: "segmented", role: "group", "aria-label": label }, buttons),
    /** @param {string[]} values */
    press(...values) {
      for (const each of buttons) each.ariaPressed = String(values.includes(each.value));
    },
  };
}

/**
 * @param {string} label
 * @param {[string, string][]} options Value and text.
 * @param {(value: string) => void} choose
 */
export function select(label, options, choose) {
  const element = h(
    "select",
    { "aria-label": label },
    options.map(([value, text]) => h("option", { value }, text)),
  );
  element.addEventListener("change", () => choose(element.value));
  return element;
}

/**
 * A range input, which calls `move` with each value that it passes.
 * @param {string} label
 * @param {{min: number, max: number, step: number}} range
 * @param {(value: number) => void} move
 */
export function slider(label, range, move) {
  const element = h("input", { type: "range", "aria-label": label, title: label, ...range });
  element.addEventListener("input", () => move(element.valueAsNumber));
  return element;
}

/**
 * A small square of a category's colour.
 * @param {string} colour
 */
export function swatch(colour) {
  return h("span", { class: "swatch", "--colour": colour });
}

/**
 * A titled part of a side panel.
 * @param {Child} title
 * @param {Child} aside Shown beside the title.
 * @param {Child[]} children
 */
export function section(title, aside, ...children) {
  const heading = h("div", { class: "heading" }, h("h2", {}, title), aside);
  return h("section", { class: "section" }, heading, ...children);
}

/**
 * A list of names and values. Those without a value are left out.
 * @param {Record<string, Child>} entries
 */
export function facts(entries) {
  const rows = Object.entries(entries).filter(([, value]) => value || value === 0);
  return h(
    "dl",
    { class: "facts" },
    rows.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/**
 * What a screen says when it is empty or has failed.
 * @param {string} title
 * @param {string} text
 * @param {Child[]} actions
 */
export function stateMessage(title, text, ...actions) {
  const row = h("p", { class: "row" }, ...actions);
  return h("div", { class: "state", role: "status" }, h("h2", {}, title), h("p", {}, text), row);
}

/**
 * A warning sign with a message, in the colour of its severity.
 * @param {string} severity
 * @param {Child[]} text
 */
export function problem(severity, ...text) {
  return h("p", { class: `problem ${severity}` }, icon("warning"), h("span", {}, ...text));
}

/**
 * Something that was thrown, shown as a problem.
 * @param {unknown} error
 */
export function errorProblem(error) {
  return problem("error", messageOf(error));
}

/**
 * A paragraph in the quieter colour.
 * @param {Child[]} text
 */
export function hint(...text) {
  return h("p", { class: "hint" }, ...text);
}

/** A hidden file input, to be put in the page and clicked from a button. It takes any files. */
export function fileInput() {
  const input = h("input", { type: "file", multiple: true, hidden: true });
  input.addEventListener("change", () => {
    const files = [...(input.files ?? [])];
    input.value = ""; // or choosing the same file again would be no change
    if (files.length) filesChosen(files);
  });
  return input;
}

/**
 * Say what becomes of the files that any `fileInput` is given.
 * @param {(files: File[]) => void} callback
 */
export function onFilesChosen(callback) {
  filesChosen = callback;
}

/**
 * A button that copies text to the clipboard, and says whether that worked.
 * @param {() => string} text
 * @param {string} title
 * @param {Attributes} attributes
 */
export function copyButton(text, title, attributes = {}) {
  const copy = () => {
    // Browsers offer `navigator.clipboard` to no page on another machine without HTTPS.
    const field = h("textarea", { class: "unseen" }, text());
    element.after(field);
    field.select();
    const copied = document.execCommand("copy");
    field.remove();
    element.focus();
    element.textContent = copied ? "Copied" : "Not copied";
    setTimeout(() => fill(element, title), COPIED_MS);
  };
  const element = button(title, copy, attributes);
  return element;
}

/**
 * Fields and a button. If what they submit fails, the form says why and keeps what was typed.
 * @param {Child} fields
 * @param {string} action
 * @param {() => Promise<void>} submit
 */
export function form(fields, action, submit) {
  const failure = h("div", { role: "alert" });
  const send = h("button", { class: "button primary" }, action);
  const element = h("form", { class: "stack form" }, fields, failure, send);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    await submit().catch((error) => fill(failure, errorProblem(error)));
    element.ariaBusy = "false";
  });
  return element;
}
