// The dialog that shows what an edit will do, with crops, before it is made.

import { tileCanvas } from "anchorscope/browse/tile-canvas.js";
import { button, errorProblem, hint, problem } from "anchorscope/core/controls.js";
import { showDialog } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, counted } from "anchorscope/core/format.js";
import { canEdit, dryRun, postEdit } from "anchorscope/edits/store.js";

/** @import { EditAnswer, OfferedFix } from "anchorscope/api.js" */
/** @import { EditRequest } from "anchorscope/edits/store.js" */

/**
 * Show an edit's dry run, and make the edit if the user agrees.
 * @param {EditRequest} request
 * @param {{query?: URLSearchParams, onAgreed?: () => void}} [options]
 */
export async function previewEdit(request, { query, onAgreed } = {}) {
  const closing = new AbortController();
  const body = h(
    "div",
    { class: "stack", "aria-busy": true },
    hint("Working out what it will do…"),
  );
  const agree = async () => {
    apply.disabled = true;
    body.ariaBusy = "true";
    onAgreed?.();
    await postEdit(request, { query, wasPreviewed: true });
    box.close();
  };
  const apply = button("Apply", agree, { class: "button primary", disabled: true });
  const cancel = button("Cancel", () => box.close());
  const promise = hint("Your files do not change, and you can undo this.");
  const box = showDialog(
    "Check this edit",
    body,
    h("div", { class: "row" }, promise, cancel, apply),
  );
  box.classList.add("dry-run");
  box.addEventListener("close", () => closing.abort());
  try {
    const answer = await dryRun(request, query, closing.signal);
    fill(
      body,
      answer.changes_nothing ? h("h3", {}, "This would change nothing.") : outcome(answer),
    );
    apply.disabled = answer.changes_nothing;
  } catch (error) {
    fill(body, errorProblem(error));
  }
  (apply.disabled ? cancel : apply).focus();
  body.ariaBusy = "false";
}

/** @param {EditAnswer} answer */
function outcome({ summary, notes, tiles, images, objects }) {
  const crops = tiles.map((tile) =>
    h(
      "li",
      { title: tile.title },
      tileCanvas(tile, true),
      h("span", { class: "name" }, tile.title),
    ),
  );
  const all = [objects && counted(objects, "object"), images && counted(images, "image")];
  return [
    h("h3", {}, summary),
    ...notes.map((note) => problem("warning", note)),
    crops.length > 0 && h("ul", { class: "crops" }, crops),
    images + objects > tiles.length &&
      hint(`These are ${count(tiles.length)} of ${all.filter(Boolean).join(" and ")}.`),
  ];
}

/**
 * The button of a finding's fix, if it has one and this page may edit.
 * @param {OfferedFix | null} fix
 * @param {string} look
 */
export function fixButton(fix, look) {
  if (!fix || !canEdit) return null;
  return button(fix.label, () => previewEdit(JSON.parse(fix.request)), {
    class: `${look} offered-fix`,
  });
}
