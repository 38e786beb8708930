// The Share menu: a link, a saved view, the matching command and Python, and files.

import { sweptSizes } from "anchorscope/audit/sweep.js";
import { access, currentPage, root, source, state } from "anchorscope/core/context.js";
import { button, copyButton, errorProblem, hint, icon } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { request, visitor } from "anchorscope/core/http.js";
import { shortcut } from "anchorscope/core/keys.js";
import { viewForm } from "anchorscope/saved/forms.js";
import { askName } from "anchorscope/saved/name.js";
import {
  canReview,
  canWrite,
  changeSaved,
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

const LINKS = {
  read: ["Can view", "Whoever has it can look at this server’s datasets, but change nothing."],
  review: [
    "Can review",
    "Whoever has it can also flag, reply and review under their name. They cannot edit, upload, or delete others’ work.",
  ],
  write: [
    "Can edit",
    "Whoever has it can do all that you can: edit, upload, and delete anyone’s work.",
  ],
};

/** The link to this view. Those who can edit choose what it allows. */
function linkChooser() {
  const shown = h("div", { class: "stack" });
  /** @type {(token: string | null, advice: string) => void} */
  const show = (token, advice) => {
    const look = { class: "button primary" };
    fill(shown, copyable("Link", sharedLink(state.link(), token), look), hint(advice));
  };
  const own = root.includes("/notebook/")
    ? "This link holds your notebook’s key, so keep it to yourself. To let others view, review or edit, run anchorscope with --host or --public-url."
    : "This server is private to you. The link also works for anyone who has opened this dataset under the same name and port. For links that let others view, review or edit, start it with --host.";
  show(access.share_token, access.share_token ? LINKS.read[1] : own);
  if (!access.share_token || !canWrite) return shown;
  const choices = Object.entries(LINKS).map(([kind, [title, advice]]) => {
    const onchange = async () => {
      shown.inert = true; // until the answer comes, it holds the link that was chosen before
      try {
        const tokens = await (await request(`${root}/api/links`, { method: "POST" })).json();
        if (input.checked) show(tokens[kind], advice);
      } catch (error) {
        if (input.checked) fill(shown, errorProblem(/** @type {Error} */ (error)));
      }
      if (input.checked) shown.inert = false;
    };
    /** @type {HTMLInputElement} */
    const input = h("input", { type: "radio", name: "link", checked: kind === "read", onchange });
    return h("label", {}, input, title);
  });
  const group = {
    class: "row link-kinds",
    role: "radiogroup",
    "aria-label": "What the link allows",
  };
  return [h("div", group, choices), shown];
}

/** The name that the visitor's work is saved under, and a way to change it. */
function ownName() {
  const line = hint();
  const show = () => {
    const name = visitor.name || access.default_name;
    const change = button(name ? "Change" : "Give it now", () => askName(name ?? "").then(show), {
      class: "link",
      "data-key": "name",
    });
    fill(
      line,
      name ? `You flag and reply as ${name}. ` : "You flag and reply under your name. ",
      change,
    );
  };
  show();
  return line;
}

/** @param {() => void} snapshot */
function openMenu(snapshot) {
  const sweeping = currentPage() === "anchors" && state.get("report") === "sweep";
  const view = state.link(sweeping ? { sweep: sweptSizes() } : {}).split("?")[1] ?? "";
  const saving = h("div", { class: "stack" });
  /** @param {{name: string, note: string}} fields */
  const save = async (fields) => {
    const saved = await changeSaved("POST", "views", {}, { ...fields, view });
    const told = h(
      "p",
      { role: "status" },
      `Saved as “${saved.name}”. It is on the Flags & views page.`,
    );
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
  const { files, subsets } = fileList(view, snapshot, closing.signal);
  const box = showDialog(
    "Share this view",
    part("Link", linkChooser()),
    h("div", { class: "halves" }, part("Files", files), part("A dataset to train on", subsets)),
    part("Save the view", canWrite ? saving : hint("Your link does not let you save views.")),
    part(
      "The same as a command, and in Python",
      code,
      hint("Paths start at the dataset’s folder, so run it in the folder above that one."),
    ),
    canReview && ownName(),
  );
  box.classList.add("sharing");
  box.querySelector(".copyable")?.querySelector("button")?.focus();
  box.addEventListener("close", () => closing.abort());
}
