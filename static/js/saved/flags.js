// The dialog that sets a flag, and the grid's button that flags all that it shows.

import { cropsObjects } from "anchorscope/browse/filters.js";
import { state } from "anchorscope/core/context.js";
import { button, form, iconButton } from "anchorscope/core/controls.js";
import { showDialog, toast } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { nameInput, noteInput } from "anchorscope/saved/inputs.js";
import { canWrite, changeSaved, deleteSaved, savedListing } from "anchorscope/saved/store.js";

const USUAL_LABELS = ["wrong label", "poor box", "missing object", "duplicate", "check"];
let lastLabel = USUAL_LABELS[0];

/**
 * Ask for a label and a note, and flag something with them.
 * @param {string} what Its name, for the title.
 * @param {string} path The route that flags it.
 * @param {URLSearchParams} params
 * @param {{canUnflag?: boolean}} options Whether to offer taking the label off instead.
 */
export function askAndFlag(what, path, params, { canUnflag = false } = {}) {
  const label = nameInput(lastLabel);
  label.autofocus = true;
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
    const body = { label: label.value, note: note.value };
    const { flagged, first, last } = await changeSaved("POST", path, params, body);
    lastLabel = label.value;
    box.close();
    if (flagged <= 1) return;
    // The new flags have the keys from `first` to `last`. There are none if all had the label.
    const undo = () => deleteSaved("flags", { key: first, last, label: body.label });
    toast(`Flagged ${what} as “${body.label}”.`, last < first ? "" : "Undo", undo);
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
  label.select();
}

/**
 * The button above the grid. A read-only link has none.
 * @param {() => number} shown The number of tiles in the grid.
 */
export function flagAllButton(shown) {
  if (!canWrite) return null;
  const ask = () => {
    const params = new URLSearchParams([
      ...state.query,
      ["mode", cropsObjects() ? "objects" : "images"],
    ]);
    const total = shown();
    if (!total) return;
    const what = counted(total, cropsObjects() ? "object" : "image");
    askAndFlag(total > 1 ? `all ${what}` : what, "flags/selection", params, { canUnflag: true });
  };
  shortcut("Browse", ["F"], "Flag all that the filter selects", ask);
  return iconButton("flag", "Flag all that the filter selects", ask);
}
