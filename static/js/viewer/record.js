// A record as the source wrote it, fetched when it is opened.

import { hasServer, source } from "anchorscope/core/context.js";
import { fill, h } from "anchorscope/core/dom.js";
import { messageOf } from "anchorscope/core/http.js";

/** @type {Set<string>} A record that the user opened stays open for the next image or object. */
const keptOpen = new Set();

/**
 * A folded record. An exported file has none.
 * @param {string} title
 * @param {number} number
 * @param {{remember?: boolean}} options Whether opening it also opens later ones of its title.
 */
export function rawRecord(title, number, { remember = false } = {}) {
  if (!hasServer) return null;
  const fields = h("dl", { class: "record" });
  const element = h(
    "details",
    { open: keptOpen.has(title) },
    h("summary", { "data-key": title }, title),
    fields,
  );
  element.addEventListener("toggle", async () => {
    if (!element.open) {
      keptOpen.delete(title);
      return;
    }
    if (remember) keptOpen.add(title);
    try {
      const record = await source.record(number);
      fill(
        fields,
        record.flatMap(({ name, json }) => [h("dt", {}, name), h("dd", {}, json)]),
      );
    } catch (error) {
      fill(fields, h("dt", {}, "failed"), h("dd", {}, messageOf(error)));
    }
  });
  return element;
}
