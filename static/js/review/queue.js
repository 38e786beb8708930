// One reviewer's way through a queue. The next card is shown at once, and answers are sent behind it.

import { source } from "anchorscope/core/context.js";
import { hideToast, toast } from "anchorscope/core/dialogs.js";
import { messageOf } from "anchorscope/core/http.js";
import { oneAtATime } from "anchorscope/core/timing.js";

/** @import { Answered, Card, QueueView } from "anchorscope/api.js" */
/** @import { Watcher } from "anchorscope/core/source.js" */
/** @typedef {"accept" | "reject" | "relabel" | "remove" | "skip"} Choice */
/** @typedef {{card: Card, said: string, id?: string | null}} Given */

const LOW = 60; // cards in hand, below which more are fetched
const LOOKAHEAD = 24; // cards for which the server is asked whose turn it is

/** @param {Card} card */
const keyOf = ({ question: { item, object, kind, box } }) =>
  JSON.stringify([item, object, kind, object ? null : box]);

export class Queue {
  /** @type {Card[]} The first is on the screen. New ones only ever join at the end. */
  cards = [];
  /** @type {Given[]} This visit's answers, which `back` takes back. */
  given = [];
  done = 0;
  /** The number of requests that are yet to be saved. */
  unsaved = 0;
  /** @type {QueueView | null} As the server had it when the queue began, or ended. */
  view = null;
  #unfetched = 0;
  #isFetching = false;
  /** @type {Set<string>} */
  #seen = new Set();
  /** @type {Promise<unknown>} */
  #saving = Promise.resolve();
  #params;
  #changed;
  #watcher;

  /**
   * @param {URLSearchParams} params The filter and the mode.
   * @param {() => void} changed
   * @param {Watcher} watcher
   */
  constructor(params, changed, watcher) {
    this.#params = params;
    this.#changed = changed;
    this.#watcher = watcher;
  }

  get total() {
    return this.done + this.cards.length + this.#unfetched;
  }

  /** Ask what is left, once all answers are saved. If `goesOn`, that becomes the queue. */
  async load(goesOn = true) {
    await this.#saving;
    const view = await source.work("review", this.#params, this.#watcher);
    this.view = view;
    if (!goesOn || this.cards.length) return;
    this.done = view.changed + view.proposed + view.kept.length + view.skipped.length;
    this.#seen = new Set(view.cards.map(keyOf));
    this.#unfetched = view.left - view.cards.length;
    this.cards = await this.#turns(view.cards).then((inTurn) => inTurn(view.cards));
  }

  /**
   * Answer the card on the screen.
   * @param {Choice} choice
   * @param {string} said The answer in words.
   * @param {string} [category]
   */
  answer(choice, said, category) {
    hideToast(); // an earlier edit's Undo would seem to be that of this answer
    const [card, ...rest] = this.cards;
    /** @type {Given} */
    const given = { card, said };
    this.cards = rest;
    this.given.push(given);
    this.done += 1;
    this.#save(async () => {
      try {
        /** @type {Answered} */
        const { id, summary } = await this.#post("decisions", {
          question: card.question,
          choice,
          category,
        });
        given.id = id;
        if (!id) {
          this.given = this.given.filter((each) => each !== given);
          toast(summary);
        }
      } catch (error) {
        toast(`Not saved: ${said}. ${messageOf(error)}`);
        if (this.given.includes(given)) this.#reopen(given, 1);
      }
    });
    this.share();
    this.#fetchMore();
  }

  /** Take back the last answer, and show its card again. */
  back() {
    const given = this.given.at(-1);
    if (!given) return;
    this.#reopen(given, 0);
    this.#save(async () => {
      if (!given.id) return;
      await this.#post("withdraw", { ids: [given.id] }).catch((error) => toast(messageOf(error)));
    });
  }

  /**
   * Open the cases of some decisions again, and go on with them.
   * @param {string[]} ids
   */
  async reopenAll(ids) {
    await this.#post("withdraw", { ids });
    this.given = this.given.filter(({ id }) => !ids.includes(id ?? ""));
    await this.load();
  }

  /** Drop what others have decided, and put off what they are about to. */
  share = oneAtATime(async () => {
    await this.#saving;
    const [before, inTurn] = [this.#saving, await this.#turns(this.cards)];
    if (before !== this.#saving) return void this.share();
    // The card on the screen never changes under a key that is about to be pressed.
    this.cards = [...this.cards.slice(0, 1), ...inTurn(this.cards.slice(1))];
    this.#changed();
  });

  /**
   * Ask whose turn the first cards are, and return a function that orders cards by it.
   * @param {Card[]} cards
   */
  async #turns(cards) {
    const asked = cards.slice(0, LOOKAHEAD);
    const questions = asked.map((card) => card.question);
    /** @type {string[]} If this fails, the worst is an answer that comes second. */
    const turns = await this.#post("turns", { questions }).catch(() => []);
    return (/** @type {Card[]} */ own) => {
      const by = Map.groupBy(own, (card) => turns[asked.indexOf(card)] ?? "yours");
      this.done += by.get("decided")?.length ?? 0;
      return [...(by.get("yours") ?? []), ...(by.get("held") ?? [])];
    };
  }

  /** After edits the labels are ranked again, which may take seconds. So this starts early. */
  async #fetchMore() {
    if (this.#isFetching || !this.#unfetched || this.cards.length > LOW) return;
    this.#isFetching = true;
    try {
      const view = await source.work("review", this.#params, this.#watcher);
      const fresh = view.cards.filter((card) => !this.#seen.has(keyOf(card)));
      for (const card of fresh) this.#seen.add(keyOf(card));
      this.cards.push(...fresh);
      this.#unfetched = view.left - view.cards.length;
      this.#changed();
    } catch {
      // The next answer tries again, and the end of the queue says what is wrong.
    }
    this.#isFetching = false;
  }

  /**
   * @param {Given} given
   * @param {number} place Among the cards.
   */
  #reopen(given, place) {
    this.given = this.given.filter((each) => each !== given);
    this.cards.splice(place, 0, given.card);
    this.done -= 1;
  }

  /** @param {() => Promise<void>} send It runs after all earlier ones, and does not throw. */
  #save(send) {
    this.unsaved += 1;
    this.#saving = this.#saving.then(send).then(() => {
      this.unsaved -= 1;
      this.#changed();
    });
    this.#changed();
  }

  /**
   * @param {string} path
   * @param {object} body
   */
  #post(path, body) {
    return source.call("POST", `review/${path}`, { params: this.#params, body });
  }
}
