// Building elements. Strings always become text nodes, so users' text stays text.

/** @typedef {Node | string | number | null | undefined | false} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, unknown>} Attributes `on…` adds a listener and `--…` a CSS variable. */

/**
 * Make an element. An attribute or a child that is null or undefined is left out, and so is a child
 * that is false.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("on")) {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else if (name.startsWith("--")) {
      element.style.setProperty(name, String(value));
    } else if (typeof value === "boolean" && !name.startsWith("aria-")) {
      element.toggleAttribute(name, value);
    } else {
      element.setAttribute(name, String(value));
    }
  }
  fill(element, ...children);
  return element;
}

/**
 * Replace an element's children. Focus returns to the control with the same `data-key`.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const focused = document.activeElement;
  const key = element.contains(focused) && focused?.getAttribute("data-key");
  const leaves = children
    .flat()
    .filter((leaf) => leaf !== null && leaf !== undefined && leaf !== false);
  element.replaceChildren(...leaves.map((leaf) => (leaf instanceof Node ? leaf : String(leaf))));
  if (key) focusByKey(element, key);
}

/**
 * Focus the first control that has a `data-key`, and can take the focus.
 * @param {Element} within
 * @param {string} key
 */
export function focusByKey(within, key) {
  for (const control of within.querySelectorAll(`[data-key="${CSS.escape(key)}"]`)) {
    if (control instanceof HTMLElement) control.focus({ preventScroll: true });
    if (control === document.activeElement) return;
  }
}

/**
 * Scroll one list just far enough to show a row. `scrollIntoView` would move the page as well.
 * @param {Element} list
 * @param {Element} row
 * @param {number} covered Pixels at the list's top that a header hides.
 */
export function scrollWithin(list, row, covered = 0) {
  const outer = list.getBoundingClientRect();
  const inner = row.getBoundingClientRect();
  const below = inner.bottom - outer.top - list.clientHeight;
  list.scrollTop += Math.min(inner.top - outer.top - covered, Math.max(below, 0));
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no #${id}.`);
  return element;
}

/** @param {HTMLCanvasElement} canvas */
export function context2d(canvas) {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("This browser cannot draw on a canvas.");
  return context;
}

/**
 * Whether a click on a link asks for no new tab or window.
 * @param {MouseEvent} event
 */
export function isPlainClick(event) {
  return !(event.button || event.ctrlKey || event.metaKey || event.shiftKey);
}

/**
 * Have the browser save a blob as a file.
 * @param {Blob} blob
 * @param {string} name
 */
export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // the browser reads it after the click
}
