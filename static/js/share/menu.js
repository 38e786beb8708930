// The Share menu: a link, a saved view, the matching command and Python, and files.

import { sweptSizes } from "anchorscope/audit/sweep.js";
import { access, currentPage, source, state } from "anchorscope/core/context.js";
import { button, copyButton, errorProblem, hint, icon } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { viewForm } from "anchorscope/saved/forms.js";
import {
  canWrite,
  changeSaved,
  isLoopback,
  sharedLink,
  shortAddress,
} from "anchorscope/saved/store.js";
import { fileList } from "anchorscope/share/files.js";

/** @import { Attributes, Child } from "anchorscope/core/dom.js" */

/**
 * The masthead's button that opens the menu.
 * @param {() => void} snapshot Saves the viewer's image.
 */
export function shareButton(snapshot) {
  const share = () => {
    if (!element.disabled) openMenu(snapshot);
  };
  const element = button([icon("share"), h("span", {}, "Share")], share, { class: "button share" });
  state.watch(["page"], () => {
    element.disabled = currentPage() === "views"; // each saved view has its own link
  });
  shortcut("Everywhere", ["S"], "Share this view", share);
  return element;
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

/** Who can open the link, and what they get. */
function linkAdvice() {
  if (access.share_token) {
    return "Whoever has it can look at this server’s datasets, but change nothing.";
  }
  return isLoopback
    ? "This server is private to you. The link also works for anyone who has opened this dataset under the same name and port. To let others reach this server, start it with --host."
    : "It holds the filter, the sort, the image, the zoom, the layers and the recipe.";
}

/** @param {() => void} snapshot */
function openMenu(snapshot) {
  const sweeping = currentPage() === "anchors" && state.get("report") === "sweep";
  const view = state.link(sweeping ? { sweep: sweptSizes() } : {}).split("?")[1] ?? "";
  const saving = h("div", { class: "stack" });
  /** @param {{name: string, note: string}} fields */
  const save = async (fields) => {
    const saved = await changeSaved("POST", "views", {}, { ...fields, view });
    const told = h("p", { role: "status" }, `Saved as “${saved.name}”. It is on the Views page.`);
    fill(saving, told, copyable("Short link", sharedLink(shortAddress(saved))));
    saving.querySelector("button")?.focus();
  };
  fill(saving, viewForm("Save and get a short link", save));

  const code = h("div", { class: "stack code", "aria-busy": true }, hint("…"));
  source
    .call("GET", "commands", { params: new URLSearchParams(view) })
    .then(
      ({ shell, python }) => fill(code, copyable("Command", shell), copyable("Python", python)),
      (error) => fill(code, errorProblem(error)),
    )
    .then(() => code.removeAttribute("aria-busy"));

  const closing = new AbortController();
  const link = copyable("Link", sharedLink(state.link()), {
    class: "button primary",
    autofocus: true,
  });
  const { files, subsets } = fileList(view, snapshot, closing.signal);
  const box = showDialog(
    "Share this view",
    part("Link", link, hint(linkAdvice())),
    h("div", { class: "halves" }, part("Files", files), part("A subset to train on", subsets)),
    part(
      "Save the view",
      canWrite ? saving : hint("Your link is read-only, so you cannot save views or set flags."),
    ),
    part(
      "The same as a command, and in Python",
      code,
      hint("Paths start at the dataset’s folder, so run it in the folder above that one."),
    ),
  );
  box.classList.add("sharing");
  box.addEventListener("close", () => closing.abort());
}
