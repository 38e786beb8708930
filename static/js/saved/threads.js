// Flags with their notes and replies. Others' changes never touch a reply that is being typed.

import { button, errorProblem } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { editNote } from "anchorscope/saved/flags.js";
import { canReview, changeSaved, deleteSaved } from "anchorscope/saved/store.js";

/** @import { FlagEntry, NoteEntry } from "anchorscope/api.js" */
/** @import { Child } from "anchorscope/core/dom.js" */
/** @typedef {{flag: FlagEntry, head: Child, picture?: () => Node}} Thread */

const dateFormat = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** @param {string} time */
export function dateText(time) {
  return Number.isNaN(Date.parse(time)) ? time : dateFormat.format(new Date(time));
}

/** @param {{author: string, created: string}} saved */
function byline({ author, created }) {
  return [author && h("span", { class: "author" }, author), h("time", {}, dateText(created))];
}

/**
 * Who set a flag, and then each note and reply under its author's name.
 * @param {FlagEntry} flag
 */
export function noteLines(flag) {
  /** @type {(action: string, note: NoteEntry, title: string, act: () => void) => Child} */
  const link = (action, { key }, title, act) =>
    canReview &&
    button(action, act, { class: "link", "aria-label": title, "data-key": `${action} ${key}` });
  const lines = flag.notes.map((note) => {
    const what = `${note.is_reply ? "reply to" : "note of"} “${flag.label}”`;
    const remove = () => deleteSaved("flags", { key: String(note.key), last: String(note.key) });
    const actions = [
      note.can_edit &&
        link("Edit", note, `Edit the ${what}`, () => editNote(`Edit the ${what}`, note)),
      note.is_reply && note.can_remove && link("Delete", note, `Delete the ${what}`, remove),
    ];
    return h(
      "div",
      { class: note.key === flag.key ? "note" : "note reply" },
      h("div", { class: "byline" }, byline(note), ...actions),
      h("p", {}, note.text),
    );
  });
  const isSilent = flag.notes[0]?.key !== flag.key;
  return [isSilent && h("div", { class: "byline" }, byline(flag)), ...lines];
}

/** One flag's row. Its field for a reply stays in the page while the rest is drawn again. */
class Row {
  #body = h("div");
  #field = h("textarea", { rows: 1, maxlength: 10_000, placeholder: "Reply…" });
  #failure = h("div", { role: "alert" });
  #key = 0;
  #drawn = "";

  /** @param {Thread} thread */
  constructor({ flag, picture }) {
    const send = h("button", { class: "button small" }, "Reply");
    const form = h("form", { class: "replying" }, this.#field, send, this.#failure);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.#send();
    });
    this.#field.ariaLabel = `Reply to “${flag.label}”`;
    this.#field.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#send();
    });
    const text = h("div", { class: "thread" }, this.#body, canReview && form);
    this.element = h("li", { class: "flag" }, picture?.(), text);
  }

  get hasDraft() {
    return this.#field.value !== "";
  }

  /** @param {Thread} thread */
  show({ flag, head }) {
    this.#key = flag.key;
    if (this.#drawn === JSON.stringify(flag)) return;
    this.#drawn = JSON.stringify(flag);
    fill(this.#body, h("div", { class: "head" }, head), noteLines(flag));
  }

  async #send() {
    const field = this.#field;
    if (!field.value.trim() || field.readOnly) return;
    field.readOnly = true;
    fill(this.#failure);
    try {
      await changeSaved("POST", "flags/replies", { key: String(this.#key) }, { text: field.value });
      field.value = "";
    } catch (error) {
      fill(this.#failure, errorProblem(/** @type {Error} */ (error)));
    }
    field.readOnly = false;
  }
}

/** A list of flags, in which a row that is already there is never moved. */
export class Threads {
  element = h("ul", { class: "threads" });
  /** @type {Map<string, Row>} Also those that are not shown, if a reply was begun in them. */
  #rows = new Map();

  /** @param {Thread[]} threads */
  show(threads) {
    /** @type {Set<Row>} */
    const shown = new Set();
    /** @type {Element | null} */
    let last = null;
    for (const thread of threads) {
      const { item, object, box, label } = thread.flag;
      const id = JSON.stringify([item, object, box, label]);
      const row = this.#rows.get(id) ?? new Row(thread);
      this.#rows.set(id, row);
      row.show(thread);
      if (!row.element.parentNode) {
        this.element.insertBefore(row.element, last ? last.nextSibling : this.element.firstChild);
      }
      last = row.element;
      shown.add(row);
    }
    for (const [id, row] of this.#rows) {
      if (shown.has(row) || row.hasDraft) continue;
      row.element.remove();
      this.#rows.delete(id);
    }
  }

  /** Take all rows out, before another list is shown. A reply that was begun is there on return. */
  clear() {
    fill(this.element);
  }
}
