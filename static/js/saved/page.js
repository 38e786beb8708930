// The Flags & views page: saved views, flags by label, orphans, and what was deleted.

import { filterInWords } from "anchorscope/browse/chips.js";
import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import { currentPage, dataset, source, state } from "anchorscope/core/context.js";
import {
  button,
  copyButton,
  fileInput,
  hint,
  problem,
  stateMessage,
  viewLink,
} from "anchorscope/core/controls.js";
import { showDialog, toast } from "anchorscope/core/dialogs.js";
import { fill, h } from "anchorscope/core/dom.js";
import { capitalised, count, counted } from "anchorscope/core/format.js";
import { isKeyIn } from "anchorscope/core/query.js";
import { cleared } from "anchorscope/core/state.js";
import { oneAtATime } from "anchorscope/core/timing.js";
import { editView } from "anchorscope/saved/forms.js";
import { latestFlags } from "anchorscope/saved/latest.js";
import {
  canReview,
  canWrite,
  changeSaved,
  deleteSaved,
  importSaved,
  onSavedChange,
  refreshSaved,
  savedListing,
  sharedLink,
  shortAddress,
  toastFailure,
  undoDeletion,
} from "anchorscope/saved/store.js";
import { dateText, noteLines } from "anchorscope/saved/threads.js";

/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Listing, Offer, ViewEntry } from "anchorscope/api.js" */

const MAX_PROBLEMS = 50;
const MAX_TERMS = 6; // of a view's query, in its summary
/** The words for the other filters name the recipes of the view that is open. */
const SUMMARY_KEYS = FILTER_KEYS.filter(
  (key) => !["was", "change", "varies", "uses"].includes(key),
);

/**
 * Draw the page in `root` whenever it is shown, or what is saved changes.
 * @param {HTMLElement} root
 */
export function mountViews(root) {
  // The latest flags stay in the page between these two, since a reply may be half typed.
  const [above, below, latest] = [h("div"), h("div"), latestFlags()];
  const listing = h("div", { class: "listing" }, above, latest.element, below);
  const draw = oneAtATime(async () => {
    if (currentPage() !== "views") return;
    root.ariaBusy = "true";
    const failed = (/** @type {Error} */ error) =>
      stateMessage(
        "The saved views cannot be shown",
        error.message,
        button("Try again", refreshSaved),
      );
    if (!listing.parentNode) fill(root, listing);
    await Promise.all([savedListing(), source.call("GET", "saved/offers")]).then(
      ([saved, offers]) => {
        const [first, last] = drawListing(saved, offers);
        fill(above, first);
        fill(below, last);
        return latest.load(saved.labels.map(({ label }) => label));
      },
      (error) => fill(above, failed(error)),
    );
    root.ariaBusy = "false";
    if (document.activeElement === document.body) root.focus({ preventScroll: true });
  });
  root.tabIndex = -1;
  onSavedChange(draw);
  state.watch(["page"], () => currentPage() === "views" && refreshSaved());
}

/**
 * What stands above the latest flags, and what stands below.
 * @param {Listing} saved
 * @param {Offer[]} offers
 */
function drawListing({ views, labels, orphans, orphan_count: orphanCount, deletions }, offers) {
  const flagRows = labels.map(({ label, items, objects, boxes }) => {
    const filter = {
      ...cleared([...FILTER_KEYS, "page", "at"]),
      flag: label,
      mode: objects && !items && !boxes ? "objects" : null,
    };
    const counts = [
      items && counted(items, "image"),
      objects && counted(objects, "object"),
      boxes && `${count(boxes)} box${boxes > 1 ? "es" : ""}`,
    ].filter(Boolean);
    return entry(
      viewLink(filter, {}, label),
      counts.join(" and "),
      "",
      label === "proposed" &&
        viewLink(
          { page: "review", decisions: label },
          { class: "button small" },
          "See the proposals",
        ),
      items + boxes > 0 && tableLink(label, "images"),
      objects > 0 && tableLink(label, "objects"),
      action("Delete", label, () => deleteSaved("flags", { label })),
    );
  });
  const orphanRows = orphans.map((flag) => {
    const { key, item, object, label, image } = flag;
    const place = `${object === null ? "" : `Object ${object} of `}image ${item} (${image})`;
    return entry(
      label,
      place,
      noteLines(flag),
      action("Delete", `${label} ${key}`, () => deleteSaved("flags", { key: String(key), label })),
    );
  });
  const deletedRows = deletions.map((deletion) =>
    entry(
      deletion.what,
      `Deleted ${dateText(deletion.time)}`,
      deletion.note,
      action("Restore", deletion.what, () => undoDeletion(deletion)),
    ),
  );
  const isEmpty = !views.length && !labels.length;
  const heading = h(
    "div",
    { class: "heading" },
    h("h1", {}, `${isEmpty ? "No flags or views are saved" : "Saved"} for ${dataset.name}`),
    transfer(),
  );
  const offered =
    offers.length > 0 && group("Saved work that may belong here", null, offers.map(offerRow), "");
  const allowed = canReview
    ? "flag and reply, and change only your own"
    : "read these, but not change them";
  const above = [
    heading,
    !canWrite && hint(`Your link lets you ${allowed}.`),
    isEmpty && offered,
    group(
      "Views",
      null,
      views.map(viewRow),
      "A view is a page with its filters. To save the one that you are looking at, press Share there.",
    ),
    group(
      "Flags",
      null,
      flagRows,
      "A flag is your note on an image or an object. Use Flag in the viewer or on a finding, or the flag above the grid for a whole filter.",
    ),
  ];
  const below = [
    orphanCount > 0 &&
      group(
        `${counted(orphanCount, "orphaned flag")}${orphanCount > orphans.length ? `: the first ${orphans.length}` : ""}`,
        action("Delete all", "orphans", () => deleteSaved("flags", { which: "orphans" })),
        orphanRows,
        "The image or the box of each of these flags was changed or removed. If it comes back, so does the flag.",
        true,
      ),
    !isEmpty && offered,
    deletions.length > 0 && group("Deleted", null, deletedRows, ""),
  ];
  return [above, below];
}

/** @param {Offer} offer */
function offerRow({
  id,
  dataset: from,
  has_only_name: hasOnlyName,
  views,
  flags,
  edits,
  decisions,
}) {
  const counts = Object.entries({
    view: views,
    flag: flags,
    edit: edits,
    decision: decisions,
  }).flatMap(([noun, all]) => (all ? counted(all, noun) : []));
  const reason = hasOnlyName
    ? `Version 0.1.0 saved this for a dataset named “${from}”. Add it if this is that dataset.`
    : `Saved for ${from}, which has the same images. Adding makes a copy.`;
  const accept = () => toastFailure(changeSaved("POST", "saved/offers", { id }));
  return entry(
    new Intl.ListFormat("en-GB").format(counts),
    reason,
    "",
    action("Add", `the work of ${from}`, accept),
  );
}

/**
 * The download of a table of what a label is set on, with the notes.
 * @param {string} label
 * @param {"images" | "objects"} mode
 */
function tableLink(label, mode) {
  const href = source.address("flags.csv", new URLSearchParams({ label, mode }));
  const text = `${capitalised(mode)} as CSV`;
  const download = `${dataset.name}-${label}-${mode}.csv`;
  return h("a", { class: "button small", href, download, "aria-label": `${text}: ${label}` }, text);
}

/** @param {ViewEntry} saved */
function summary({ view }) {
  const params = new URLSearchParams(view);
  const filter = [...params].filter(([key]) => isKeyIn(key, SUMMARY_KEYS)).slice(0, MAX_TERMS);
  const place = ["page", "report"].map((key) => capitalised(params.get(key) ?? ""));
  const image = params.has("item") && `image ${params.get("item")}`;
  return [...place, filterInWords(new URLSearchParams(filter)), image].filter(Boolean).join(", ");
}

/** @param {ViewEntry} view */
function viewRow(view) {
  return entry(
    h("a", { href: shortAddress(view) }, view.name),
    [dateText(view.created), summary(view)].filter(Boolean).join(" · "),
    view.note,
    copyButton(() => sharedLink(shortAddress(view)), "Copy link", { class: "button small" }),
    action("Edit", view.name, () => editView(view)),
    action("Delete", view.name, () => deleteSaved(`views/${view.id}`)),
  );
}

/**
 * A row's button, which a read-only link lacks.
 * @param {string} text
 * @param {string} subject
 * @param {() => void} act
 */
function action(text, subject, act) {
  const name = `${text} ${subject}`;
  return (
    canWrite && button(text, act, { class: "button small", "aria-label": name, "data-key": name })
  );
}

/**
 * @param {Child} title
 * @param {string} detail
 * @param {Child} note
 * @param {Child[]} actions
 */
function entry(title, detail, note, ...actions) {
  const text = h(
    "div",
    {},
    h("b", {}, title),
    h("span", { class: "hint" }, detail),
    typeof note === "string" ? note && h("p", {}, note) : note,
  );
  return h("li", {}, text, h("div", { class: "row" }, ...actions));
}

/**
 * @param {string} title
 * @param {Child} aside
 * @param {HTMLElement[]} rows
 * @param {string} note Shown while there are no rows, or `always`.
 */
function group(title, aside, rows, note, always = false) {
  const heading = h("div", { class: "heading" }, h("h2", {}, title), aside);
  const said = (always || !rows.length) && hint(note);
  return h(
    "section",
    { class: "chart", "aria-label": title },
    heading,
    said,
    h("ul", { class: "entries" }, rows),
  );
}

/**
 * Ask where to put a file that was exported from another dataset.
 * @param {File} file
 * @param {string} other That dataset's name.
 */
function askWhere(file, other) {
  /** @param {"here" | "as named"} where */
  const choose = (where) => () => {
    box.close();
    toastFailure(importFile(file, where));
  };
  const box = showDialog(
    `Import ${file.name}`,
    h(
      "p",
      {},
      `This file was saved for “${other}”, which does not seem to be this dataset. If you add it here, its flags go to the images that have the same file names.`,
    ),
    h(
      "div",
      { class: "stack import-choices" },
      button(`Add it to ${dataset.name}`, choose("here"), { class: "button primary" }),
      button("Keep it for the other dataset", choose("as named")),
    ),
  );
  box.classList.add("small");
}

/**
 * Import a file of saved work, and ask first if it seems to be another dataset's.
 * @param {File} file
 * @param {Parameters<typeof importSaved>[1]} where
 */
export async function importFile(file, where = "if its own") {
  const { summary, problems, other_dataset: other } = await importSaved(file, where);
  if (other !== null) return askWhere(file, other);
  if (!problems.length) return toast(summary);
  const warnings = problems.slice(0, MAX_PROBLEMS).map((each) => problem("warning", each));
  showDialog(summary, warnings);
}

/** The buttons that export and import all that is saved. */
function transfer() {
  const picker = fileInput();
  const saved = { href: source.address("saved.json"), download: `${dataset.name}-saved.json` };
  const load = canWrite && button("Import…", () => picker.click());
  return h(
    "div",
    { class: "row" },
    h("a", { class: "button", ...saved }, "Export as JSON"),
    load,
    picker,
  );
}
