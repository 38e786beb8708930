// The forms of saved views and flags. Their fields have the server's limits on lengths.

import { form } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { h } from "anchorscope/core/dom.js";
import { changeSaved } from "anchorscope/saved/store.js";

/** @import { ViewEntry } from "anchorscope/api.js" */

const NOT_BLANK = ".*\\S.*";

/**
 * A field for a view's name or a flag's label.
 * @param {string} value
 */
export function nameInput(value) {
  return h("input", { type: "text", required: true, maxlength: 200, pattern: NOT_BLANK, value });
}

export function noteInput(value = "") {
  return h("textarea", { rows: 2, maxlength: 10_000 }, value);
}

/**
 * A form for a view's name and note.
 * @param {string} action
 * @param {(fields: {name: string, note: string}) => Promise<void>} submit
 * @param {{name: string, note: string}} present
 */
export function viewForm(action, submit, present = { name: "", note: "" }) {
  const name = nameInput(present.name);
  const note = noteInput(present.note);
  const fields = [h("label", {}, "Name", name), h("label", {}, "Note", note)];
  return form(fields, action, () => submit({ name: name.value, note: note.value }));
}

/**
 * Open the dialog that changes a saved view's name and note.
 * @param {ViewEntry} view
 */
export function editView(view) {
  /** @param {{name: string, note: string}} fields Only what is changed is sent. */
  const submit = async ({ name, note }) => {
    const changed = {
      name: name === view.name ? null : name,
      note: note === view.note ? null : note,
      seen_note: view.note,
    };
    await changeSaved("PATCH", `views/${view.id}`, {}, changed);
    box.close();
  };
  const box = showDialog("Edit the view", viewForm("Save", submit, view));
  box.classList.add("small");
  box.querySelector("input")?.select();
}
