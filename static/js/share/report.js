// The report on the screen as an HTML page of its own, with no script and no link to the server.

import { filterInWords } from "anchorscope/browse/chips.js";
import { FILTER_KEYS } from "anchorscope/browse/filters.js";
import {
  baselineRun,
  currentPage,
  dataset,
  hasObjects,
  shownRun,
  state,
} from "anchorscope/core/context.js";
import { hint } from "anchorscope/core/controls.js";
import { byId, download, h } from "anchorscope/core/dom.js";
import { capitalised } from "anchorscope/core/format.js";
import { request } from "anchorscope/core/http.js";
import { GLOSSARY } from "anchorscope/core/tooltips.js";
import { currentRecipeTitle, recipeEdits, recipeTables } from "anchorscope/recipe/state.js";

const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
const NEEDS_THE_SERVER =
  "button, a.button, .action, .next-step, nav, .settings, .progress, details:has(> dl:empty), [hidden]";
// The folders of an absolute path. A user's name may hold a space, and /m/… is a Freebase ID.
const FOLDERS =
  /(?<![^\s"'“‘(=])(?!\/[mg]\/)(?:file:\/\/)?(?:[A-Za-z]:|~|\.\.)?[\\/]+(?:(?:home|Users)[\\/]+(?:[^\\/]{1,32}[\\/]+|[^\s\\/]+)|[^\s\\/]+[\\/]+)+/g;

/** The report that is in front, if there is one. */
export function shownReport() {
  if (state.get("item") !== null) return null;
  const reports = byId(currentPage()).querySelector(".reports");
  const headlines = [...(reports?.querySelectorAll(".headline") ?? [])];
  return headlines.some((each) => each.checkVisibility()) ? reports : null;
}

/**
 * Download a report as it is shown.
 * @param {Element} reports
 */
export async function saveReport(reports) {
  if (byId(currentPage()).matches("[aria-busy=true], :has([aria-busy=true]:not([hidden] *))")) {
    throw new Error("The report is still being worked out. Try again when it is done.");
  }
  const kind = currentPage() === "anchors" ? (state.get("report") ?? "audit") : currentPage();
  const title = `${dataset.name}: ${capitalised(kind)}`;
  const head = h(
    "head",
    {},
    h("meta", { charset: "utf-8" }),
    h("meta", { "http-equiv": "Content-Security-Policy", content: POLICY }),
    h("meta", { name: "viewport", content: "width=device-width, initial-scale=1" }),
    h("title", {}, title),
    h("style", {}, await styleText()),
  );
  const body = h(
    "body",
    { class: "sent" },
    h(
      "header",
      {},
      h("b", {}, title),
      conditions().map((line) => hint(line)),
    ),
    h("main", { class: currentPage() }, stillCopy(reports)),
  );
  cutPaths(body);
  const html = `<!doctype html>${h("html", { lang: "en" }, head, body).outerHTML}`;
  download(new Blob([html], { type: "text/html" }), `${dataset.name}-${kind}.html`);
}

/**
 * Cut each local path to its last part, since the report is for other people.
 * @param {Element} root
 */
function cutPaths(root) {
  for (const element of root.querySelectorAll("*")) {
    const texts = [...element.childNodes].filter((node) => node instanceof Text);
    const told = [...element.attributes].filter(({ name }) => !["src", "style"].includes(name));
    for (const node of [...texts, ...told]) {
      node.nodeValue = node.nodeValue?.replace(FOLDERS, "") ?? null;
    }
  }
}

async function styleText() {
  return (await request(document.styleSheets[0].href ?? "", {})).text();
}

/** What the report holds for, which the page shows in controls that the copy lacks. */
function conditions() {
  const page = currentPage();
  const filter = page === "findings" ? "" : filterInWords(state.pick(FILTER_KEYS));
  const changes = recipeEdits();
  const recipe = changes.length
    ? `${recipeTables().about.title}, with ${changes.join(", ")}`
    : currentRecipeTitle();
  const usesRecipe = ["anchors", "predictions"].includes(page) || (filter && state.asksAudit);
  return [
    filter && `Filter: ${filter}`,
    usesRecipe && hasObjects && `Recipe: ${recipe}`,
    page === "predictions" && `Predictions: ${shownRun?.name}`,
    page === "predictions" && baselineRun && `Baseline: ${baselineRun.name}`,
    `Made with Anchorscope on ${new Date().toLocaleDateString("en-GB", { dateStyle: "long" })}`,
  ].flatMap((line) => line || []);
}

/**
 * A copy with pictures for canvases, text for menus, and tooltips for links. A control leaves its
 * `data-instead` behind, or nothing.
 * @param {Element} reports
 */
function stillCopy(reports) {
  const copy = /** @type {Element} */ (reports.cloneNode(true));
  const canvases = reports.querySelectorAll("canvas");
  for (const [k, blank] of copy.querySelectorAll("canvas").entries()) {
    const src = canvases[k].toDataURL();
    blank.replaceWith(h("img", { src, alt: "", class: `canvas ${blank.className}` }));
  }
  const menus = reports.querySelectorAll("select");
  for (const [k, menu] of copy.querySelectorAll("select").entries()) {
    menu.replaceWith(h("span", { class: "hint" }, menus[k].selectedOptions[0]?.text));
  }
  for (const control of copy.querySelectorAll("[data-instead]")) {
    control.replaceWith(h("span", { class: "hint" }, control.getAttribute("data-instead")));
  }
  for (const control of copy.querySelectorAll(NEEDS_THE_SERVER)) control.remove();
  for (const link of copy.querySelectorAll("a")) {
    link.title = link.dataset.mark ?? link.title;
    for (const name of ["href", "tabindex", "aria-label"]) link.removeAttribute(name);
  }
  // A saved report has no script to show tooltips.
  for (const word of copy.querySelectorAll("[data-term]"))
    word.setAttribute("title", GLOSSARY[word.getAttribute("data-term") ?? ""]);
  return copy;
}
