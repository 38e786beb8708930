// The dialog in which a visitor gives their name.

import { form, hint } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { h } from "anchorscope/core/dom.js";
import { visitor } from "anchorscope/core/http.js";

/**
 * Ask for the name, and remember it in this browser.
 * @returns {Promise<boolean>} Whether one was given.
 */
export function askName(value = "") {
  const field = h("input", {
    type: "text",
    required: true,
    maxlength: 60,
    pattern: ".*\\S.*",
    autocomplete: "name",
    value,
  });
  const submit = async () => {
    visitor.name = field.value.trim();
    box.close("given");
  };
  const why = hint("Others see it beside what you save. This browser remembers it.");
  const box = showDialog(
    "What is your name?",
    form([h("label", {}, "Your name", field), why], "Continue", submit),
  );
  box.classList.add("small");
  field.focus();
  field.select();
  return new Promise((resolve) => {
    box.addEventListener("close", () => resolve(box.returnValue === "given"));
  });
}
