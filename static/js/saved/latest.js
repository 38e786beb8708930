// The Flags & views page's list of the flags that were set or replied to last, each with its crop.

import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { dataset, source } from "anchorscope/core/context.js";
import { button, errorProblem, iconButton } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count } from "anchorscope/core/format.js";
import { cleared } from "anchorscope/core/state.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { imageLink } from "anchorscope/findings/kinds.js";
import { canReview, deleteSaved } from "anchorscope/saved/store.js";
import { Threads } from "anchorscope/saved/threads.js";

/** @import { FlagTile, FlagTiles } from "anchorscope/api.js" */

const PAGE = 20;
const MOST = 1000;

/** @param {FlagTile} entry */
function thread({ flag, tile }) {
  const { key, label, object, box, item } = flag;
  const category = tile.category === null ? "object" : dataset.categories[tile.category].name;
  const part = box ? "box in " : object === null ? "" : `${category} ${object} in `;
  const remove =
    canReview &&
    flag.can_remove &&
    iconButton("close", `Remove the flag ${label} from ${part}image ${item}`, () =>
      deleteSaved("flags", { key: String(key), label }),
    );
  const where = h("span", { class: "hint" }, `${part}image ${item}`);
  const filter = { ...cleared(FILTER_KEYS), flag: label };
  return {
    flag,
    head: [h("span", {}, h("b", {}, label), " ", where), remove],
    picture: () => imageLink(tile, object, filter, true),
  };
}

/** `load` takes the dataset's labels, and brings the list up to date. */
export function latestFlags() {
  const threads = new Threads();
  const footer = h("div", { class: "row" });
  const menu = h("select", { "aria-label": "Label of the listed flags" });
  const heading = h("div", { class: "heading" }, h("h2", {}, "Latest flags and replies"), menu);
  const element = h(
    "section",
    { class: "chart latest", "aria-label": "Latest flags and replies", hidden: true },
    heading,
    threads.element,
    footer,
  );
  let listed = PAGE;
  const more = () => {
    listed = Math.min(listed + PAGE, MOST);
    draw();
  };
  const draw = oneAtATime(async () => {
    const params = new URLSearchParams({ label: menu.value, count: String(listed) });
    element.ariaBusy = "true";
    try {
      /** @type {FlagTiles} */
      const { total, flags } = await source.call("GET", "flags/latest", { params });
      threads.show(flags.map(thread));
      const title = `Show more (${count(flags.length)} of ${count(total)})`;
      fill(footer, listed < Math.min(total, MOST) && button(title, more, { "data-key": "more" }));
      element.hidden = !threads.element.childElementCount;
    } catch (error) {
      fill(footer, errorProblem(/** @type {Error} */ (error)));
    }
    element.ariaBusy = "false";
  });
  menu.addEventListener("change", () => {
    listed = PAGE;
    threads.clear();
    draw();
  });

  /** @param {string[]} labels */
  const load = (labels) => {
    const [chosen, values] = [menu.value, ["*", ...labels]];
    if (String([...menu.options].map(({ value }) => value)) !== String(values)) {
      const option = (/** @type {string} */ value) =>
        h("option", { value, selected: value === chosen }, value === "*" ? "All labels" : value);
      fill(menu, values.map(option));
    }
    return draw();
  };
  return { element, load };
}
