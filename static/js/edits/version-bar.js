// The bar at the foot of the page, which says whether it shows the edited dataset or the original.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { ALL_KINDS } from "anchorscope/changes/lists.js";
import { edits, source, state } from "anchorscope/core/context.js";
import { button, viewLink } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { cleared } from "anchorscope/core/state.js";
import { canEdit, step } from "anchorscope/edits/store.js";
import { onEditsChange } from "anchorscope/saved/store.js";
import { exportDialog } from "anchorscope/share/export.js";
import { changesFor } from "anchorscope/shell/pages.js";

/** The bar, which is hidden while there are no edits. It also gives undo and redo their keys. */
export function versionBar() {
  const element = h("aside", { class: "version-bar", "aria-label": "Version shown" });
  const conflicts = h("span", { class: "pill warning", hidden: true });
  const look = { class: "button quiet small" };

  const other = h("a", look, edits?.original ? "Show edited" : "Show original");
  // The other version may lack this view's image, or a name that its filter has.
  const aim = () => {
    const named = FILTER_KEYS.filter((key) => /^(category|without|split|edited)!?$/.test(key));
    const changes = { ...cleared([...named, "object"]), original: edits?.original ? null : 1 };
    other.href = state.link(changes);
  };
  for (const type of ["pointerenter", "focus"]) other.addEventListener(type, aim);

  function show() {
    const all = edits?.count ?? 0;
    element.hidden = !all && !edits?.original;
    if (element.hidden) return;
    aim();
    const [title, text] = edits?.original
      ? [`Original${all ? `, without its ${counted(all, "edit")}` : ""}`, "Editing is off."]
      : [`Edited: ${counted(all, "edit")}`, "Training reads the source files until you export."];
    const toChanges = () => ({ ...changesFor("changes"), ...ALL_KINDS, against: null, edit: null });
    const exportAll = () => exportDialog(undefined, new URLSearchParams());
    fill(
      element,
      h("p", {}, h("b", {}, title), conflicts, h("span", { class: "hint" }, text)),
      h(
        "div",
        { class: "row tight" },
        other,
        viewLink(toChanges, { ...look, "aria-label": "Show the changes" }, "Changes"),
        !edits?.original && button("Export…", exportAll, { class: "button small" }),
      ),
    );
    source.call("GET", "edits", { params: new URLSearchParams({ count: "1" }) }).then(
      (list) => {
        conflicts.hidden = !list.conflicts;
        fill(conflicts, list.conflicts > 0 && `${count(list.conflicts)} in conflict`);
      },
      () => {}, // the Changes page says why
    );
  }
  show();
  onEditsChange(show);
  if (canEdit) {
    shortcut("Everywhere", ["Ctrl+z"], "Undo your last edit", () => step("undo"));
    shortcut("Everywhere", ["Ctrl+Shift+z"], "Redo it", () => step("redo"));
  }
  return element;
}
