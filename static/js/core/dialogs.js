// What is shown above the page: dialogs, and a line of news.

import { button, iconButton } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";

/** @import { Child } from "anchorscope/core/dom.js" */

const TOAST_MS = 8000;
const news = document.body.appendChild(
  h("div", { class: "toast", role: "status", popover: "manual" }),
);
let hiding = 0;

/**
 * A modal dialog, in the page but not yet shown.
 * @param {string} title
 * @param {Child[]} children
 */
export function dialog(title, ...children) {
  const element = h("dialog", { "aria-label": title });
  const close = iconButton("close", "Close", () => element.close());
  element.append(
    h("header", {}, h("h2", {}, title), close),
    h("div", { class: "body" }, ...children),
  );
  element.addEventListener("click", (event) => event.target === element && element.close());
  return document.body.appendChild(element);
}

/**
 * Show a dialog once.
 * @param {string} title
 * @param {Child[]} children
 */
export function tell(title, ...children) {
  const box = dialog(title, h("div", { class: "stack" }, ...children));
  box.addEventListener("close", () => box.remove());
  box.showModal();
  return box;
}

/**
 * @param {string} text
 * @param {string} [action]
 * @param {() => void} [act]
 */
export function toast(text, action, act) {
  const choose = () => {
    news.hidePopover();
    act?.();
  };
  news.showPopover();
  fill(news, text, action && button(action, choose, { class: null }));
  clearTimeout(hiding);
  hiding = setTimeout(() => news.hidePopover(), TOAST_MS);
}
