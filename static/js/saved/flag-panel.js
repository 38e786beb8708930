// The viewer's list of flags, and its button that sets one.

import { source, state } from "anchorscope/core/context.js";
import { button, errorProblem, icon, iconButton, section } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { shortcut } from "anchorscope/core/keys.js";
import { Latest } from "anchorscope/core/timing.js";
import { rectOf } from "anchorscope/draw/rect.js";
import { trialBox } from "anchorscope/lab/trial.js";
import { askAndFlag } from "anchorscope/saved/flags.js";
import { canReview, deleteSaved, onSavedChange } from "anchorscope/saved/store.js";
import { Threads } from "anchorscope/saved/threads.js";

/** @import { FlagEntry } from "anchorscope/api.js" */
/** @import { Stage } from "anchorscope/viewer/stage.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

/**
 * The flags of the image. `add` flags the chosen object, prediction or trial box, or else the image.
 * @param {Viewing} viewing
 * @param {Stage} stage
 */
export function flagPanel(viewing, stage) {
  const ask = () => {
    const { item, chosen, chosenNumber, prediction, sample } = viewing;
    if (!item) return;
    const params = new URLSearchParams({ item: state.get("item") ?? item.id });
    const trial = trialBox();
    const box = !sample && (prediction?.box ?? (trial && [trial.x, trial.y, trial.w, trial.h]));
    if (chosen) params.set("object", chosen.id);
    else if (box) params.set("box", String(box));
    const what = box ? "this box" : "this image";
    askAndFlag(chosen ? viewing.nameOf(chosenNumber ?? 0) : what, "flags", params);
  };
  const add =
    canReview &&
    button([icon("flag"), "Flag"], ask, {
      class: "button quiet",
      title: "Flag the chosen object or box, or else the image (Shift+F). Shift+drag draws a box.",
    });
  if (canReview) shortcut("Viewer", ["F"], "Flag the object, the box or the image", ask);

  /** @param {FlagEntry} flag */
  const thread = (flag) => {
    const { key, object, label, box } = flag;
    const number = () => viewing.item?.shapes.findIndex(({ id }) => id === object) ?? -1;
    const choose = () => viewing.choose(viewing.item?.shapes[number()] ?? null);
    const look = { class: "link hint" };
    const where = box
      ? button("box", () => stage.camera.frame(rectOf(box)), look)
      : number() < 0
        ? h("span", { class: "hint" }, "image")
        : button(viewing.nameOf(number()), choose, look);
    const unflag =
      canReview &&
      flag.can_remove &&
      iconButton("close", `Remove the flag ${label}`, () =>
        deleteSaved("flags", { key: String(key), label }),
      );
    return { flag, head: [icon("flag"), h("span", {}, h("b", {}, label), " ", where), unflag] };
  };
  const threads = new Threads();
  const failure = h("div");
  const element = section("Flags", null, failure, threads.element);
  /** @type {(flags: FlagEntry[], error?: Error) => void} */
  const show = (flags, error) => {
    threads.show(flags.map(thread));
    fill(failure, error && errorProblem(error));
    element.hidden = !error && !threads.element.childElementCount;
    viewing.flaggedBoxes = flags.flatMap(({ box, label }) => (box ? { box, label } : []));
    stage.redraw();
  };
  const latest = new Latest();
  const load = () => {
    const item = viewing.item?.id;
    if (item === undefined) return latest.cancel();
    latest.run(
      () => viewing.track(source.call("GET", "flags", { params: new URLSearchParams({ item }) })),
      show,
      (error) => show([], error),
    );
  };
  let shown = viewing.item?.id;
  element.hidden = true;
  viewing.on(["item"], () => {
    if (shown !== viewing.item?.id) {
      shown = viewing.item?.id;
      threads.clear();
      show([]);
    }
    load();
  });
  onSavedChange(() => viewing.isCurrent && load()); // the one still shown may be removed
  return { element, add };
}
