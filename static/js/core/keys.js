// Keyboard shortcuts. The help lists what is registered here, so the two cannot disagree.

/**
 * @typedef {object} Shortcut
 * @property {string} screen
 * @property {string[]} keys Values of `KeyboardEvent.key`; arrows may follow "Shift+", and a letter
 *   "Ctrl+" or "Ctrl+Shift+", for which Command does as well.
 * @property {string} does
 * @property {(key: string) => void} [run] Absent for keys that a focused element handles itself.
 */

export const ARROW_KEYS = ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"];

/** @type {Record<string, [across: number, down: number]>} */
export const ARROW_STEPS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/**
 * A key, with Backspace beside Delete, since a Mac's keyboard has only that.
 * @param {string} key
 */
export const keysFor = (key) => (key === "Delete" ? [key, "Backspace"] : [key]);

/**
 * A button's tooltip, which names its key.
 * @param {string} [key]
 */
export const keyTitle = (key) => key && `Key: ${/^[A-Z]$/.test(key) ? "Shift+" : ""}${key}`;

/** @type {Shortcut[]} */
export const shortcuts = [];

/**
 * Register keys, with what the help says that they do.
 * @param {"Everywhere" | "Browse" | "Anchors" | "Stats" | "Findings" | "Review" | "Viewer"} screen
 * @param {string[]} keys
 * @param {string} does
 * @param {Shortcut["run"]} [run]
 */
export function shortcut(screen, keys, does, run) {
  shortcuts.push({ screen, keys, does, run });
}

/**
 * Run the shortcuts of the active screen, unless a dialog or a field has the keyboard.
 * @param {() => string} activeScreen
 */
export function listenForKeys(activeScreen) {
  addEventListener("keydown", (event) => {
    document.body.classList.add("keyboard");
    if (event.altKey || event.defaultPrevented || document.querySelector("dialog[open]")) return;
    if (belongsToControl(event)) return;
    const key = nameOf(event);
    const on = (/** @type {string} */ screen) =>
      shortcuts.find((each) => each.screen === screen && each.run && each.keys.includes(key));
    const found = on(activeScreen()) ?? on("Everywhere");
    if (!found) return;
    event.preventDefault();
    found.run?.(key);
  });
}

/** @param {KeyboardEvent} event */
function nameOf({ key, shiftKey, ctrlKey, metaKey }) {
  const shift = shiftKey ? "Shift+" : "";
  if (ctrlKey || metaKey) return `Ctrl+${shift}${key.toLowerCase()}`;
  return key.startsWith("Arrow") ? shift + key : key;
}

/**
 * Make a long list one stop for the Tab key, with the arrows to move inside it.
 * @param {HTMLElement} list
 * @param {string} rowSelector Up and Down move between these; Left and Right between siblings.
 */
export function arrowsWithin(list, rowSelector) {
  list.tabIndex = 0;
  const rows = () =>
    [...list.querySelectorAll(rowSelector)].filter((row) => !row.closest("[hidden]"));
  for (const control of list.querySelectorAll("button")) control.tabIndex = -1;
  list.addEventListener("keydown", (event) => {
    const now = document.activeElement;
    if (!event.key.startsWith("Arrow") || !now) return;
    event.preventDefault();
    const all = rows();
    const place = all.findLastIndex((row) => row === now || row === now.parentElement?.firstChild);
    const next = {
      ArrowUp: all[Math.max(place - 1, 0)],
      ArrowDown: all[place + 1],
      ArrowLeft: now === all[place] ? now : now.previousElementSibling,
      ArrowRight: place < 0 ? null : now.nextElementSibling,
    }[event.key];
    if (next instanceof HTMLButtonElement) next.focus();
  });
}

/**
 * Whether the focused control uses this key itself. Escape also leaves a text field.
 * @param {KeyboardEvent} event
 */
function belongsToControl({ target, key }) {
  if (!(target instanceof HTMLElement) || target.matches("[type=checkbox]")) return false;
  if (target.matches("[type=range]")) return key.startsWith("Arrow");
  if (target.matches("select")) return key !== "Escape";
  if (!target.matches("input, textarea")) return false;
  if (key === "Escape") target.blur();
  return true;
}
