// Keyboard shortcuts. The help lists what is registered here, so the two cannot disagree.

/**
 * @typedef {object} Shortcut
 * @property {string} screen
 * @property {string[]} keys Values of `KeyboardEvent.key`; arrows may follow "Shift+".
 * @property {string} does
 * @property {(place: number) => void} [run] Given the key's place in `keys`. Absent for keys that
 *   a focused element handles itself.
 */

/** @type {Shortcut[]} */
export const shortcuts = [];

/**
 * @param {"Everywhere" | "Browse" | "Viewer"} screen
 * @param {string[]} keys
 * @param {string} does
 * @param {Shortcut["run"]} [run]
 */
export function shortcut(screen, keys, does, run) {
  shortcuts.push({ screen, keys, does, run });
}

/** @param {() => string} activeScreen */
export function listenForKeys(activeScreen) {
  addEventListener("keydown", (event) => {
    const held = event.ctrlKey || event.metaKey || event.altKey;
    if (held || event.defaultPrevented || document.querySelector("dialog[open]")) return;
    if (belongsToControl(event)) return;
    const key = event.shiftKey && event.key.startsWith("Arrow") ? `Shift+${event.key}` : event.key;
    const found = shortcuts.find(
      ({ screen, keys, run }) =>
        run && keys.includes(key) && ["Everywhere", activeScreen()].includes(screen),
    );
    if (!found) return;
    event.preventDefault();
    found.run?.(found.keys.indexOf(key));
  });
}

/** @param {KeyboardEvent} event */
function belongsToControl({ target, key }) {
  if (!(target instanceof HTMLElement) || target.matches("[type=checkbox]")) return false;
  if (target.matches("[type=range]")) return key.startsWith("Arrow");
  if (target.matches("select")) return key !== "Escape";
  if (!target.matches("input, textarea")) return false;
  if (key === "Escape") target.blur();
  return true;
}
