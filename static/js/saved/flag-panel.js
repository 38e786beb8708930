// The viewer's list of flags, and its button that sets one.

import { source } from "anchorscope/core/context.js";
import { button, errorProblem, icon, iconButton, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { Latest } from "anchorscope/core/timing.js";
import { askAndFlag, noteLines } from "anchorscope/saved/flags.js";
import { canWrite, deleteSaved, onSavedChange } from "anchorscope/saved/store.js";

/** @import { FlagEntry } from "anchorscope/api.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

/**
 * The flags of the image and its objects. `add` flags the chosen object, or else the image.
 * @param {Viewing} viewing
 */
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

  /** @param {FlagEntry} flag */
  const row = (flag) => {
    const { key, object, label } = flag;
    const number = viewing.item?.shapes.findIndex(({ id }) => id === object) ?? -1;
    const choose = () => viewing.choose(viewing.item?.shapes[number] ?? null);
    const where =
      number < 0
        ? h("span", { class: "hint" }, "image")
        : button(viewing.nameOf(number), choose, { class: "link hint" });
    const unflag =
      canWrite &&
      iconButton("close", `Remove the flag ${label}`, () =>
        deleteSaved("flags", { key: String(key), label }),
      );
    return h(
      "li",
      { class: "flag" },
      icon("flag"),
      h("div", {}, h("b", {}, label), " ", where, noteLines(flag)),
      unflag,
    );
  };
  const element = h("div");
  const latest = new Latest();
  const load = () => {
    const item = viewing.item?.id;
    if (item === undefined) return latest.cancel();
    latest.run(
      () => viewing.track(source.call("GET", "flags", { params: new URLSearchParams({ item }) })),
      (flags) =>
        fill(element, flags.length > 0 && section("Flags", null, h("ul", {}, flags.map(row)))),
      (error) => fill(element, section("Flags", null, errorProblem(error))),
    );
  };
  viewing.on(["item"], () => {
    fill(element);
    load();
  });
  onSavedChange(load);
  return { element, add };
}
