// Naming a view, and renaming it.

import { form } from "anchorscope/core/controls.js";
import { tell } from "anchorscope/core/dialogs.js";
import { h } from "anchorscope/core/dom.js";
import { change, NOT_BLANK } from "anchorscope/saved/store.js";

/** @import { SavedView } from "anchorscope/saved/store.js" */

/**
 * @param {string} action
 * @param {(fields: {name: string, note: string}) => Promise<void>} submit
 * @param {{name: string, note: string}} present
 */
export function viewForm(action, submit, present = { name: "", note: "" }) {
  const name = h("input", {
    type: "text",
    required: true,
    maxlength: 200,
    pattern: NOT_BLANK,
    value: present.name,
  });
  const note = h("textarea", { rows: 2, maxlength: 10_000 }, present.note);
  const fields = [h("label", {}, "Name", name), h("label", {}, "Note", note)];
  return form(fields, action, () => submit({ name: name.value, note: note.value }));
}

/** @param {SavedView} view */
export function editView(view) {
  /** @param {{name: string, note: string}} fields Only what is changed is sent. */
  const submit = async ({ name, note }) => {
    const changed = {
      name: name === view.name ? null : name,
      note: note === view.note ? null : note,
    };
    await change("PATCH", `views/${view.id}`, {}, changed);
    box.close();
  };
  const box = tell("Edit the view", viewForm("Save", submit, view));
  box.classList.add("small");
  box.querySelector("input")?.select();
}
