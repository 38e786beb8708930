// The chosen object's candidates as a model's outputs rank them, and what became of each.

import { state } from "anchorscope/core/context.js";
import { button, hint, viewLink } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count, counted, significant } from "anchorscope/core/format.js";
import { term } from "anchorscope/core/tooltips.js";

/** @import { Candidate, Ranking } from "anchorscope/api.js" */
/** @import { Anchors } from "anchorscope/lab/anchors.js" */
/** @import { Viewing } from "anchorscope/viewer/viewing.js" */

const RUNNERS_UP = 3; // rows under the cut, until all are asked for
const LEAST_ROWS = 6;

/**
 * A table that follows the assignment. Pointing at a row shows its point and box on the picture.
 * @param {Viewing} viewing
 */
export function rankingTable(viewing) {
  const element = h("div", { class: "stack ranking" });
  let showsAll = false;
  const toggle = () => {
    showsAll = !showsAll;
    update();
  };
  function update() {
    const { anchors } = viewing;
    const ranking = anchors?.explanation?.ranking;
    if (!anchors || !ranking?.candidates.length) return fill(element);
    const { candidates, anchor_name: noun, overlap_name: overlap, value_name: value } = ranking;
    // Queries are matched all at once, so there is no cut.
    const cut = anchors.queries ? -1 : candidates.findLastIndex(({ picked }) => picked);
    const few = candidates.filter(
      (each, k) =>
        k < Math.max(LEAST_ROWS, cut + 1 + RUNNERS_UP) ||
        each.target_score !== null ||
        each.anchor === viewing.chosenAnchor,
    );
    const titles = [
      anchors.queries ? "query" : "stride",
      "score",
      overlap,
      value === "alignment" ? term("alignment") : value,
      term("target score", "target"),
    ];
    const rows = (showsAll ? candidates : few).flatMap((each) => [
      row(viewing, anchors, ranking, each),
      each === candidates[cut] && cutRow(ranking),
    ]);
    const listed = `the best ${count(candidates.length)}`;
    const all = candidates.length < ranking.count ? listed : `all ${count(ranking.count)}`;
    const head = h("tr", {}, h("th", {}, "#"), ...titles.map((title) => h("th", {}, title)));
    fill(
      element,
      h("h3", { class: "hint" }, `Its ${counted(ranking.count, `candidate ${noun}`)}, by ${value}`),
      h("table", { class: "anchor-table" }, h("thead", {}, head), h("tbody", {}, rows)),
      few.length < candidates.length &&
        hint(
          button(showsAll ? "Show fewer" : `Show ${all}`, toggle, {
            class: "link",
            "data-key": "all",
          }),
        ),
    );
  }
  viewing.on(["item", "anchors"], update);
  state.watch(["anchor"], update);
  return element;
}

/** @param {Ranking} ranking */
function cutRow({ candidates }) {
  const picked = candidates.filter((each) => each.picked).length;
  return h(
    "tr",
    { class: "cut" },
    h("td", { colspan: 6 }, h("span", {}, `It picks the ${count(picked)} above`)),
  );
}

/**
 * @param {Viewing} viewing
 * @param {Anchors} anchors
 * @param {Ranking} ranking
 * @param {Candidate} candidate
 */
function row(viewing, anchors, { anchor_name: noun }, candidate) {
  const { rank, anchor, level, score, overlap, value, picked, target_score: target } = candidate;
  const isChosen = anchor === viewing.chosenAnchor;
  const owner = target === null ? anchors.pairsOf(anchor)[0]?.object : undefined;
  const rival = owner === undefined ? null : (viewing.item?.shapes[owner] ?? null);
  const show = () => viewing.hover(rival, anchor);
  const hide = () => viewing.hover(null);
  const choose = button(rank, () => state.adjust({ anchor: isChosen ? null : anchor }), {
    class: "link",
    "data-key": `candidate ${anchor}`,
    "aria-label": `Rank ${rank}: ${noun} ${anchor}`,
    "aria-pressed": isChosen,
  });
  const name = owner === undefined ? null : viewing.nameOf(owner);
  const look = {
    class: "rival",
    title: `${name} takes this ${noun}`,
    "data-key": `rival ${anchor}`,
  };
  const taken = name && viewLink({ ...viewing.keysOf(rival), other: null, anchor }, look, name);
  const unused = picked && !anchors.queries ? "not kept" : "–";
  const cells = [
    choose,
    anchors.queries ? anchor : anchors.levels[level].stride,
    significant(score),
    overlap.toFixed(2),
    significant(value),
    target === null ? (taken ?? unused) : significant(target),
  ];
  const attributes = {
    class: target === null ? null : "positive",
    onpointerenter: show,
    onpointerleave: hide,
    onfocusin: show,
    onfocusout: hide,
    onclick: (/** @type {MouseEvent} */ { target: clicked }) =>
      clicked instanceof HTMLTableCellElement && choose.click(),
  };
  return h("tr", attributes, ...cells.map((cell) => h("td", {}, cell)));
}
