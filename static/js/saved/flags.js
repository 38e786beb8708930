// Flagging one image or object in the viewer, and all that the grid shows.

import { cropsObjects } from "anchorscope/browse/filters.js";
import { source, state } from "anchorscope/core/context.js";
import { button, form, icon, iconButton, problem, section } from "anchorscope/core/controls.js";
import { tell, toast } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { counted } from "anchorscope/core/format.js";
import { shortcut } from "anchorscope/core/keys.js";
import { Latest } from "anchorscope/core/timing.js";
import {
  canWrite,
  change,
  listing,
  NOT_BLANK,
  onSavedChange,
  remove,
} from "anchorscope/saved/store.js";

/** @import { Flag } from "anchorscope/saved/store.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const USUAL = ["wrong label", "poor box", "missing object", "duplicate", "check"];
let lastLabel = USUAL[0];

/**
 * Ask for a label and a note, and flag something with them.
 * @param {string} what
 * @param {string} path
 * @param {URLSearchParams} params
 */
function askAndFlag(what, path, params) {
  const label = h("input", {
    type: "text",
    required: true,
    maxlength: 200,
    pattern: NOT_BLANK,
    value: lastLabel,
    autofocus: true,
  });
  const [note, choices] = [
    h("textarea", { rows: 2, maxlength: 10_000 }),
    h("div", { class: "chips" }),
  ];
  /** @param {string[]} labels */
  const offer = (labels) => {
    const choose = (/** @type {string} */ value) => () => Object.assign(label, { value }).focus();
    fill(
      choices,
      [...new Set([...labels, ...USUAL])].map((each) =>
        button(each, choose(each), { class: "chip plain" }),
      ),
    );
  };
  offer([]);
  listing().then(
    ({ labels }) => offer(labels.map((each) => each.label)),
    () => {},
  );
  const fields = [h("label", {}, "Label", label), choices, h("label", {}, "Note", note)];
  const box = tell(
    `Flag ${what}`,
    form(fields, "Flag", async () => {
      const body = { label: label.value, note: note.value };
      const { flagged, first, last } = await change("POST", path, params, body);
      lastLabel = label.value;
      box.close();
      const undo = () => remove("flags", { key: first, last, label: body.label });
      if (flagged > 1)
        toast(`Flagged ${what} as “${body.label}”.`, last < first ? "" : "Undo", undo);
    }),
  );
  const unflag = () => {
    box.close();
    remove(path, new URLSearchParams([...params, ["label", label.value]]));
  };
  if (path !== "flags")
    box
      .querySelector("form")
      ?.append(button("Remove this label from them", unflag, { class: "button quiet link" }));
  box.classList.add("small");
  label.select();
}

/** @param {() => number} shown The number of tiles in the grid. */
export function flagAllButton(shown) {
  if (!canWrite) return null;
  const ask = () => {
    const params = new URLSearchParams([
      ...state.query,
      ["mode", cropsObjects() ? "objects" : "images"],
    ]);
    const what = counted(shown(), cropsObjects() ? "object" : "image");
    if (shown()) askAndFlag(shown() > 1 ? `all ${what}` : what, "flags/selection", params);
  };
  shortcut("Browse", ["F"], "Flag all that the filter selects", ask);
  return iconButton("flag", "Flag all that the filter selects", ask);
}

/** @param {Viewing} viewing */
export function flagPanel(viewing) {
  const ask = () => {
    const { item, chosen, chosenNumber } = viewing;
    if (!item) return;
    const params = new URLSearchParams({ item: item.id, ...(chosen ? { object: chosen.id } : {}) });
    askAndFlag(chosen ? viewing.nameOf(chosenNumber ?? 0) : "this image", "flags", params);
  };
  const add =
    canWrite &&
    button([icon("flag"), "Flag"], ask, {
      class: "button quiet",
      title: "Flag the chosen object, or else the image (Shift+F)",
    });
  if (canWrite) shortcut("Viewer", ["F"], "Flag the object or the image", ask);

  /** @param {Flag} flag */
  const row = ({ key, object, label, note }) => {
    const number = viewing.item?.shapes.findIndex(({ id }) => id === object) ?? -1;
    const choose = () => viewing.choose(viewing.item?.shapes[number] ?? null);
    const where =
      number < 0
        ? h("span", { class: "hint" }, "image")
        : button(viewing.nameOf(number), choose, { class: "link hint" });
    const unflag =
      canWrite &&
      iconButton("close", `Remove the flag ${label}`, () =>
        remove("flags", { key: String(key), label }),
      );
    return h(
      "li",
      { class: "flag" },
      icon("flag"),
      h("div", {}, h("b", {}, label), " ", where, note && h("p", {}, note)),
      unflag,
    );
  };
  const [element, latest] = [h("div"), new Latest()];
  const load = () => {
    const item = viewing.item?.id;
    if (item === undefined) return latest.cancel();
    latest.run(
      () => viewing.track(source.call("GET", "flags", new URLSearchParams({ item }))),
      (flags) =>
        fill(element, flags.length > 0 && section("Flags", null, h("ul", {}, flags.map(row)))),
      (error) => fill(element, section("Flags", null, problem("error", error.message))),
    );
  };
  viewing.on(["item"], () => {
    fill(element);
    load();
  });
  onSavedChange(load);
  return { element, add };
}
