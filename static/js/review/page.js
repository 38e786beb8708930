// The Review page: one case at a time, with a key for each answer.

import { chips } from "anchorscope/browse/chips.js";
import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { progressBar } from "anchorscope/charts/parts.js";
import { currentPage, edits, gridMode, state } from "anchorscope/core/context.js";
import { button, hint, stateMessage, viewLink } from "anchorscope/core/controls.js";
import { fill, h } from "anchorscope/core/dom.js";
import { count } from "anchorscope/core/format.js";
import { messageOf } from "anchorscope/core/http.js";
import { shortcut } from "anchorscope/core/keys.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { pickCategory } from "anchorscope/edits/category-picker.js";
import { kindTitle } from "anchorscope/findings/names.js";
import { decisionLinks } from "anchorscope/review/links.js";
import { decisionList } from "anchorscope/review/lists.js";
import { stage } from "anchorscope/review/picture.js";
import { Queue } from "anchorscope/review/queue.js";
import { optionsFor, questionText } from "anchorscope/review/words.js";
import { canReview, canWrite, onSavedChange } from "anchorscope/saved/store.js";
import { exportDialog } from "anchorscope/share/export.js";

/** @import { Card, QueueView } from "anchorscope/api.js" */
/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Option } from "anchorscope/review/words.js" */
/** @import { Choice } from "anchorscope/review/queue.js" */

/** @type {[Choice, string[], string][]} */
const KEYS = [
  ["accept", ["a"], "Accept the suggestion"],
  ["reject", ["r", "k"], "Reject it, and keep the label"],
  ["relabel", ["c"], "Choose another class"],
  ["remove", ["x"], "Remove the label or the image"],
  ["skip", ["s"], "Skip"],
];
const OUTCOME = canWrite
  ? "Each change is an edit. Your files never change."
  : "Your changes go to the owner as proposals.";
const list = new Intl.ListFormat("en-GB");

/** @param {HTMLElement} root */
export function mountReview(root) {
  const picture = stage(draw);
  const [place, others] = [h("p", { class: "place" }), h("span", { class: "row" })];
  const meter = h("progress", { "aria-label": "Reviewed so far" });
  const bar = h("header", {}, h("h1", {}, "Review"), place, chips(FILTER_KEYS), others, meter);
  const asked = h("div", { class: "asked", "aria-live": "polite" });
  const answers = h("div", { class: "answers" });
  const more = h("div", { class: "more" });
  const desk = h("div", { class: "desk" }, picture.element, h("aside", {}, asked, answers, more));
  const message = h("div", { class: "message" });
  const listed = h("div", { class: "figures" });
  const lists = h("div", { class: "reports" }, listed);
  const page = h("div", { class: "reviewing", tabindex: -1 }, bar, desk, message, lists);
  const progress = progressBar();
  /** @type {Queue | null} */
  let queue = null;
  /** @type {Queue[]} Their last answers may still be on their way. */
  const begun = [];
  let [running, isLoading, hasEnded] = [new AbortController(), false, false];
  /** @type {Card | undefined} */
  let shown;
  let drawn = "";

  /** @param {HTMLElement} part */
  function reveal(part) {
    for (const each of [desk, message, lists]) each.hidden = each !== part;
    bar.hidden = part === lists;
    if (part !== desk) shown = undefined;
    if (!page.contains(document.activeElement) && !document.querySelector("dialog[open]")) focus();
  }
  /** @param {Child} content */
  function say(content) {
    fill(message, content);
    reveal(message);
  }

  /** @param {(own: Queue) => Promise<void>} work */
  async function wait(work) {
    const own = queue;
    if (!own) return;
    [isLoading, hasEnded, root.ariaBusy] = [true, false, "true"];
    say(
      h("div", { class: "cover" }, h("div", { class: "state delayed checking" }, progress.element)),
    );
    const failure = await work(own).then(() => null, messageOf);
    if (own !== queue) return;
    [isLoading, hasEnded, root.ariaBusy] = [false, !own.cards.length, "false"];
    if (failure === null) return draw();
    queue = null;
    say(stateMessage("This review cannot go on", failure, button("Try again", start)));
  }

  function start() {
    running.abort();
    [queue, running, root.ariaBusy] = [null, new AbortController(), "false"];
    for (const each of [place, others]) fill(each);
    picture.show([]);
    meter.value = 0;
    if (currentPage() !== "review") return;
    if (state.get("decisions")) return void showList();
    if (!canReview || edits?.original) return say(refusal());
    const params = new URLSearchParams([...state.query, ["mode", gridMode()]]);
    queue = new Queue(params, draw, { signal: running.signal, progress: progress.show });
    begun.push(queue);
    progress.show("starting", 0);
    wait((own) => own.load());
  }

  const showList = oneAtATime(async () => {
    const which = state.get("decisions");
    if (!which || currentPage() !== "review") return;
    root.ariaBusy = "true";
    const content = await decisionList(which).catch((error) =>
      stateMessage("These decisions cannot be shown", messageOf(error)),
    );
    if (which !== state.get("decisions")) return;
    fill(listed, content);
    reveal(lists);
    root.ariaBusy = "false";
  });

  function draw() {
    if (!queue?.view || isLoading) return;
    const { cards, given, done, total, view } = queue;
    const [card, last] = [cards[0], given.at(-1)];
    Object.assign(meter, { max: Math.max(total, 1), value: done });
    fill(place, card && [h("b", {}, count(done + 1)), ` of ${count(total)}`]);
    fill(others, decisionLinks(view.waiting, view.rejected));
    if (!card && !hasEnded) return void wait((own) => own.load(done < total));
    if (!card) return say(ending(queue, view));
    hasEnded = false;
    const isNew = card !== shown;
    reveal(desk);
    picture.show(cards, last?.card);
    root.ariaBusy = String(!picture.isReady || queue.unsaved > 0);
    // A button that is replaced between a press and its release gets no click.
    if (!isNew && drawn === `${given.length} ${picture.isWhole}`) return;
    [shown, drawn] = [card, `${given.length} ${picture.isWhole}`];
    if (isNew) {
      fill(asked, question(card));
      fill(answers, optionsFor(card.question).map(optionButton));
    }
    fill(more, tools(card, last?.said));
    reveal(desk);
  }

  /** @param {Option} option */
  function optionButton({ choice, key, name, does }) {
    const content = [h("b", {}, name), " ", h("span", { class: "name" }, does)];
    const look = `button ${choice} ${choice === "accept" ? "primary" : ""}`;
    return keyed(key, content, () => answer(choice), { class: look, title: does });
  }

  /**
   * @param {Card} card
   * @param {string} [last] The previous answer.
   */
  function tools({ around }, last) {
    const quiet = { class: "button quiet" };
    return [
      h(
        "div",
        { class: "row tight" },
        keyed("u", "Undo", back, { ...quiet, disabled: !last }),
        around && keyed("z", "Whole image", zoom, { ...quiet, "aria-pressed": picture.isWhole }),
        keyed("v", "Viewer", view, quiet),
      ),
      hint(last ? `Last: ${last}.` : OUTCOME),
    ];
  }

  /**
   * @param {Queue} own
   * @param {QueueView} view
   */
  function ending(own, { left, changed, proposed, kept, skipped, authors, of_issues: ofIssues }) {
    const parts = Object.entries({ changed, proposed, kept: kept.length, skipped: skipped.length })
      .filter(([, number]) => number)
      .map(([name, number]) => `${count(number)} ${name}`);
    const decided = changed + proposed + kept.length;
    const names = Object.keys(authors);
    const by = names.length > 1 ? `, by ${list.format(names)}` : "";
    const risen = left ? ` The changes have brought up ${count(left)} more.` : "";
    const nothing = ofIssues ? "No label issue is left in this filter." : "This filter is empty.";
    /** @type {(text: string, ids: string[]) => HTMLElement} */
    const again = (text, ids) => button(text, () => wait(() => own.reopenAll(ids)));
    return stateMessage(
      parts.length
        ? `Reviewed ${count(decided)} of ${count(decided + skipped.length + left)}`
        : "Nothing to review",
      parts.length ? `${list.format(parts)}${by}.${risen}` : nothing,
      left > 0 && button(`Review ${count(left)} more`, () => wait(() => own.load())),
      skipped.length > 0 && again(`Review the ${count(skipped.length)} skipped`, skipped),
      !ofIssues && canWrite && kept.length > 0 && again("Review the kept again", kept),
      changed > 0 &&
        viewLink(
          { page: "changes", label_issue: null },
          { class: "button primary" },
          "See the changes",
        ),
      changed > 0 && button("Export…", () => exportDialog(undefined, new URLSearchParams())),
      own.given.length > 0 && button("Undo the last", back),
      viewLink(
        { page: ofIssues ? "findings" : null, label_issue: null },
        { class: "button" },
        ofIssues ? "Findings" : "Back to the grid",
      ),
    );
  }

  /** @param {Choice} choice */
  async function answer(choice) {
    const card = shown;
    const option = card && optionsFor(card.question).find((each) => each.choice === choice);
    if (!(option && (picture.isReady || choice === "skip"))) return;
    const said = choice === "skip" ? "Skipped" : option.does;
    if (choice !== "relabel") return queue?.answer(choice, said);
    const category = await pickCategory(said, { except: card.question.label ?? undefined });
    if (category && card === shown)
      queue?.answer(choice, said.replace("…", ` ${category}`), category);
  }
  function back() {
    if (!queue?.given.length) return;
    isLoading = false;
    queue.back();
  }
  function zoom() {
    picture.toggleWhole();
    draw();
  }
  function view() {
    if (shown) state.go({ item: shown.question.item, object: shown.question.object });
  }
  function focus() {
    if (!root.inert) page.focus({ preventScroll: true });
  }

  for (const [choice, keys, does] of KEYS) shortcut("Review", keys, does, () => answer(choice));
  shortcut("Review", ["u", "Backspace", "Ctrl+z"], "Undo the last answer", back);
  shortcut("Review", ["z"], "The crop or the whole image", zoom);
  shortcut("Review", ["v"], "Open in the viewer", view);
  // A key that is held down would answer cards that nobody has seen.
  page.addEventListener("keydown", (event) => {
    if (event.repeat && /^(.|Enter|Backspace)$/.test(event.key)) event.preventDefault();
  });
  addEventListener("beforeunload", (event) => {
    if (begun.some((own) => own.unsaved)) event.preventDefault();
  });
  onSavedChange(() => (queue && shown ? queue.share() : showList()));
  fill(root, page);
  state.watchQuery(["page", "mode", "decisions"], start);
  return { focus };
}

/**
 * @param {Card} card
 * @returns {Child}
 */
function question({ question, evidence, file_name: name }) {
  return [
    question.kind !== "plain" && h("span", { class: "pill info" }, kindTitle(question.kind)),
    h("h2", {}, questionText(question)),
    h("p", {}, evidence),
    h("p", { class: "hint name", title: name }, name),
  ];
}

/**
 * A button that shows its key.
 * @param {string} key
 * @param {Child} content
 * @param {() => void} run
 * @param {object} attributes
 */
function keyed(key, content, run, attributes) {
  const cap = h("kbd", { "aria-hidden": true }, key.toUpperCase());
  return button([content, cap].flat(), run, {
    "aria-keyshortcuts": key,
    "data-key": key,
    ...attributes,
  });
}

function refusal() {
  if (!canReview)
    return stateMessage("This link only reads", "Ask its owner for a reviewer’s link.");
  const edited = h(
    "a",
    { class: "button", href: state.link({ original: null }) },
    "Show the edits",
  );
  return stateMessage("This is the original dataset", "A review is of the edited one.", edited);
}
