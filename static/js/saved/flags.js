// The dialogs that set a flag and edit a note, and the grid's button that flags all that it shows.

import { cropsObjects } from "anchorscope/browse/filters.js";
import { gridMode, state } from "anchorscope/core/context.js";
import { button, form, iconButton } from "anchorscope/core/controls.js";
import { showDialog, toast } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { nameInput, noteInput } from "anchorscope/saved/forms.js";
import {
  canReview,
  changeSaved,
  deleteSaved,
  savedListing,
  undoDeletion,
} from "anchorscope/saved/store.js";

/** @import { NoteEntry } from "anchorscope/api.js" */

const USUAL_LABELS = ["wrong label", "poor box", "missing object", "duplicate", "check"];
let lastLabel = USUAL_LABELS[0];

/**
 * Ask for a label and a note, and flag something with them.
 * @param {string} what Its name, for the title.
 * @param {string} path The route that flags it.
 * @param {URLSearchParams} params
 * @param {object} options
 * @param {boolean} [options.canUnflag] Whether to offer taking the label off instead.
 * @param {object} [options.targets] IDs for the body, which narrow a selection.
 */
export function askAndFlag(what, path, params, { canUnflag = false, targets = {} } = {}) {
  const label = nameInput(lastLabel);
  const note = noteInput();
  // These only save typing, so the Tab key goes from the label straight to the note.
  const choices = h("div", { class: "chips" });
  /** @param {string[]} labels */
  const offer = (labels) => {
    /** @param {string} value */
    const choose = (value) => () => {
      label.value = value;
      label.focus();
    };
    fill(
      choices,
      [...new Set([...labels, ...USUAL_LABELS])].map((each) =>
        button(each, choose(each), { class: "chip plain", tabindex: -1 }),
      ),
    );
  };
  offer([]);
  savedListing().then(
    ({ labels }) => offer(labels.map((each) => each.label)),
    () => {}, // the usual labels will do
  );
  const fields = [h("label", {}, "Label", label), choices, h("label", {}, "Note", note)];
  const submit = async () => {
    const body = { label: label.value, note: note.value, ...targets };
    const { flagged, first, last } = await changeSaved("POST", path, params, body);
    lastLabel = label.value;
    box.close();
    if (flagged <= 1) return;
    // The keys from `first` to `last` are what this added. Earlier flags and notes have others.
    const undo = () => deleteSaved("flags", { key: first, last, label: body.label });
    toast(`Flagged ${what} as “${body.label}”.`, "Undo", undo);
  };
  const unflag = () => {
    box.close();
    deleteSaved(path, new URLSearchParams([...params, ["label", label.value]]));
  };
  const element = form(fields, "Flag", submit);
  if (canUnflag) {
    element.append(button("Remove this flag instead", unflag, { class: "button quiet link" }));
  }
  const box = showDialog(`Flag ${what}`, element);
  box.classList.add("small");
  label.focus(); // `autofocus` does not work in a notebook's frame
  label.select();
}

/**
 * @param {string} title
 * @param {NoteEntry} note
 */
export function editNote(title, { key, text }) {
  const note = noteInput(text);
  const submit = async () => {
    if (note.value === text) return box.close();
    const params = { key: String(key) };
    const deletion = await changeSaved("PATCH", "flags", params, { note: note.value });
    box.close();
    if (deletion) toast("The note is changed.", "Undo", () => undoDeletion(deletion));
  };
  const box = showDialog(title, form(h("label", {}, "Note", note), "Save", submit));
  box.classList.add("small");
  note.focus();
  note.setSelectionRange(text.length, text.length);
}

/**
 * The button above the grid. A read-only link has none.
 * @param {() => number} shown The number of tiles in the grid.
 */
export function flagAllButton(shown) {
  if (!canReview) return null;
  const ask = () => {
    const total = shown();
    if (!total) return;
    const mode = gridMode();
    const noun = mode === "images" ? "image" : cropsObjects() ? "object" : "false positive";
    const params = new URLSearchParams([...state.query, ["mode", mode]]);
    const what = counted(total, noun);
    askAndFlag(total > 1 ? `all ${what}` : what, "flags/selection", params, { canUnflag: true });
  };
  shortcut("Browse", ["F"], "Flag all that the filter selects", ask);
  return iconButton("flag", "Flag all that the filter selects", ask);
}
