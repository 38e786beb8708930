// What is shown above the page: dialogs, and toasts.

import { button, iconButton } from "anchorscope/core/controls.js";
import { fill, focusByKey, h } from "anchorscope/core/dom.js";

/** @import { Child } from "anchorscope/core/dom.js" */

const TOAST_MS = 8000;
const toastBox = document.body.appendChild(
  h("div", { class: "toast", role: "status", popover: "manual" }),
);
let hideTimer = 0;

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
  // The backdrop's events have the dialog as their target. So has the click that ends a drag from
  // inside it, as when text is selected, and that must not close it.
  let pressedBackdrop = false;
  element.addEventListener("pointerdown", ({ target }) => {
    pressedBackdrop = target === element;
  });
  element.addEventListener("click", ({ target }) => {
    if (pressedBackdrop && target === element) element.close();
  });
  return document.body.appendChild(element);
}

/**
 * Show a modal dialog, which leaves the page when it is closed.
 * @param {string} title
 * @param {Child[]} children
 */
export function showDialog(title, ...children) {
  const box = dialog(title, h("div", { class: "stack" }, ...children));
  const key = document.activeElement?.getAttribute("data-key");
  box.addEventListener("close", () => {
    box.remove();
    // The browser cannot return the focus to a control that has been drawn anew meanwhile.
    if (key && document.activeElement === document.body) focusByKey(document.body, key);
  });
  box.showModal();
  return box;
}

/**
 * Show a short message for a few seconds, in place of the last, with a button if `action` names
 * one.
 * @param {string} text
 * @param {string} [action]
 * @param {() => void} [act]
 */
export function toast(text, action, act) {
  const choose = () => {
    hideToast();
    act?.();
  };
  toastBox.togglePopover(true);
  fill(toastBox, text, action && button(action, choose, { class: null }));
  clearTimeout(hideTimer);
  hideTimer = setTimeout(hideToast, TOAST_MS);
}

export function hideToast() {
  toastBox.togglePopover(false);
}

// The browser closes a menu at a press beside it, and would then pass that press on to the page.
let closesMenu = false;
addEventListener(
  "pointerdown",
  (event) => {
    const menu = document.querySelector(":popover-open:not([popover=manual])");
    const isOwn =
      event.target instanceof Element && event.target.closest("[popover], [popovertarget]");
    closesMenu = Boolean(menu && !isOwn);
    if (closesMenu) event.stopPropagation();
  },
  true,
);
addEventListener(
  "click",
  (event) => {
    if (!closesMenu || !event.detail) return; // a key's click has no detail
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);
