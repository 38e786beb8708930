// The Share menu: a link, a saved view, the matching command and Python, and files.

import { access, source, state } from "anchorscope/core/context.js";
import { button, copyButton, icon, problem } from "anchorscope/core/controls.js";
import { tell } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { canWrite, change, isLoopback, sharedLink, shortAddress } from "anchorscope/saved/store.js";
import { viewForm } from "anchorscope/saved/views.js";
import { fileList } from "anchorscope/share/files.js";

/** @import { Attributes, Child } from "anchorscope/core/dom.js" */

export function shareButton() {
  shortcut("Everywhere", ["S"], "Share this view", open);
  return button([icon("share"), h("span", {}, "Share")], open, { class: "button share" });
}

/**
 * @param {string} label
 * @param {string} text
 * @param {Attributes} look Of its button.
 */
function copyable(label, text, look = {}) {
  const field = h("input", { type: "text", readonly: true, value: text, "aria-label": label });
  field.addEventListener("focus", () => field.select());
  const copy = copyButton(() => text, "Copy", { "aria-label": `Copy: ${label}`, ...look });
  return h("div", { class: "row copyable" }, field, copy);
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
function part(title, ...children) {
  return h("section", { class: "stack" }, h("h3", {}, title), ...children);
}

function reach() {
  if (access.share_token)
    return "Whoever has it can look at this server’s datasets, but change nothing.";
  return isLoopback
    ? "It works on any machine that has opened this dataset under the same name and port. To let others reach this one, start it with --host."
    : "It holds the filter, the sort, the picture, the zoom, the layers and the recipe.";
}

function open() {
  const view = state.link().split("?")[1] ?? "";
  const saving = h("div", { class: "stack" });
  /** @param {{name: string, note: string}} fields */
  const save = async (fields) => {
    const saved = await change("POST", "views", {}, { ...fields, view });
    const told = h("p", { role: "status" }, `Saved as “${saved.name}”. It is on the Views page.`);
    fill(saving, told, copyable("Short link", sharedLink(shortAddress(saved))));
    saving.querySelector("button")?.focus();
  };
  fill(saving, viewForm("Save and get a short link", save));

  const code = h("div", { class: "stack code", "aria-busy": true }, h("p", { class: "hint" }, "…"));
  source
    .call("GET", "commands", new URLSearchParams(view))
    .then(
      ({ shell, python }) => fill(code, copyable("Command", shell), copyable("Python", python)),
      (error) => fill(code, problem("error", error.message)),
    )
    .then(() => code.removeAttribute("aria-busy"));

  const closing = new AbortController();
  const link = copyable("Link", sharedLink(state.link()), {
    class: "button primary",
    autofocus: true,
  });
  const box = tell(
    "Share this view",
    part("Link", link, h("p", { class: "hint" }, reach())),
    part("Command and Python", code),
    h(
      "div",
      { class: "halves" },
      part("Files", fileList(closing.signal)),
      canWrite && part("Save the view", saving),
    ),
  );
  box.classList.add("sharing");
  box.addEventListener("close", () => closing.abort());
}
