// The help dialog: keyboard shortcuts and the glossary.

import { facts, iconButton } from "anchorscope/core/controls.js";
import { dialog } from "anchorscope/core/dialogs.js";
import { h } from "anchorscope/core/dom.js";
import { capitalised } from "anchorscope/core/format.js";
import { shortcut, shortcuts } from "anchorscope/core/keys.js";
import { GLOSSARY } from "anchorscope/core/tooltips.js";
import { VERDICTS } from "anchorscope/lab/verdict.js";

/** @type {Record<string, string>} */
const KEY_LABELS = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  Escape: "Esc",
  " ": "Space",
  "-": "−",
};

/** The masthead's button that opens the help. */
export function helpButton() {
  /** @type {HTMLDialogElement | undefined} */
  let help;
  const open = () => {
    const screens = [...Map.groupBy(shortcuts, (each) => each.screen)];
    // The server sends the verdicts in alphabetical order.
    const names = new Set(["recipe", "verdict", ...VERDICTS, ...Object.keys(GLOSSARY)]);
    const terms = [...names].map((name) => [capitalised(name), `${GLOSSARY[name]}.`]);
    help ??= dialog(
      "Help",
      h(
        "div",
        { class: "keys" },
        screens.map(([screen, own]) => keyList(screen, own)),
      ),
      h(
        "section",
        { class: "terms", tabindex: 0, "aria-label": "Glossary" },
        h("h3", {}, "Glossary"),
        facts(Object.fromEntries(terms)),
      ),
    );
    help.showModal();
  };
  shortcut("Everywhere", ["?"], "Show this help", open);
  return iconButton("help", "Shortcuts and glossary (?)", open);
}

/**
 * @param {string} screen
 * @param {typeof shortcuts} own
 */
function keyList(screen, own) {
  const rows = own.flatMap(({ keys, does }) => {
    const plain = keys.filter((key) => key !== "=").map((key) => key.replace(/^(\w+\+)+/, ""));
    const held = /^[A-Z]$/.test(keys[0]) ? ["Shift"] : (keys[0].match(/\w+(?=\+)/g) ?? []);
    const caps = [...held, ...plain];
    return [
      h("dt", {}, does),
      h(
        "dd",
        {},
        caps.map((key) => h("kbd", {}, KEY_LABELS[key] ?? capitalised(key))),
      ),
    ];
  });
  return h("section", {}, h("h3", {}, screen), h("dl", {}, rows));
}
