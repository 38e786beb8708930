// The list of edits, the latest first. A click on one shows only its own changes.

import { ALL_KINDS } from "anchorscope/changes/lists.js";
import { source, state } from "anchorscope/core/context.js";
import { button, errorProblem, hint, problem, viewLink } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { canEdit } from "anchorscope/edits/store.js";
import { changeSaved, onSavedChange, toastFailure } from "anchorscope/saved/store.js";
import { dateText } from "anchorscope/saved/threads.js";

/** @import { EditEntry, EditList } from "anchorscope/api.js" */

const LISTED = 50;

/** @param {() => boolean} isShown */
export function editList(isShown) {
  const element = h("aside", { class: "chart edit-list", "aria-label": "Edits", hidden: true });
  let start = 0;

  const draw = oneAtATime(async () => {
    if (!isShown()) {
      element.hidden = true;
      return;
    }
    element.ariaBusy = "true";
    try {
      const params = new URLSearchParams({ start: String(start), count: String(LISTED) });
      /** @type {EditList} */
      const list = await source.call("GET", "edits", { params });
      const all = list.status.count + list.status.undone;
      element.hidden = !all;
      fill(
        element,
        heading(list),
        h("ol", {}, list.edits.map(editRow)),
        h(
          "p",
          { class: "row" },
          start > 0 && button("Later edits", () => turn(-LISTED)),
          start + LISTED < all && button("Earlier edits", () => turn(LISTED)),
        ),
      );
    } catch (error) {
      element.hidden = false;
      fill(element, errorProblem(error));
    }
    element.ariaBusy = "false";
  });
  /** @param {number} by */
  function turn(by) {
    start += by;
    draw();
  }
  state.watch(["page", "against", "edit"], draw);
  onSavedChange(draw);
  return element;
}

/** @param {EditList} list */
function heading({ status, conflicts }) {
  return h(
    "div",
    { class: "heading" },
    h(
      "h2",
      { class: "row" },
      counted(status.count, "edit"),
      conflicts > 0 && h("span", { class: "pill warning" }, `${count(conflicts)} in conflict`),
    ),
    state.get("edit") && viewLink({ ...ALL_KINDS, edit: null }, {}, "Show all changes"),
  );
}

/** @param {EditEntry} edit */
function editRow({ id, summary, author, created, undone, undone_by: undoneBy, ...edit }) {
  const isChosen = id === state.get("edit");
  const verb = undone ? "Redo" : "Undo";
  const act = () => toastFailure(changeSaved("POST", `edits/${verb.toLowerCase()}`, { id }));
  const share =
    edit.conflicts === edit.targets
      ? "Not applied"
      : `Not applied to ${count(edit.conflicts)} of ${count(edit.targets)}`;
  return h(
    "li",
    { class: undone ? "undone" : null },
    viewLink(
      { ...ALL_KINDS, edit: isChosen ? null : id },
      { "aria-current": isChosen ? "true" : null, "data-key": `edit ${id}` },
      summary,
    ),
    canEdit &&
      button(verb, act, {
        class: "button small",
        "aria-label": `${verb}: ${summary}`,
        "data-key": `undo ${id}`,
      }),
    hint(`${author}, ${dateText(created)}`),
    undone && hint(`Undone by ${undoneBy}, ${dateText(undone)}`),
    edit.conflicts > 0 &&
      problem("warning", `${share}, since the files have changed: ${edit.conflicting.join(", ")}`),
  );
}
