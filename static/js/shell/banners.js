// Notices about the dataset, and the offer to reload it when its files change.

import {
  access,
  baselineRun,
  dataset,
  hasNoLabels,
  hasObjects,
  hasServer,
  modelIsLost,
  predictionsAreLost,
  shownRun,
  source,
  state,
} from "anchorscope/core/context.js";
import { button, iconButton, viewLink } from "anchorscope/core/controls.js";
import { h } from "anchorscope/core/dom.js";
import { messageOf } from "anchorscope/core/http.js";
import { cleared } from "anchorscope/core/state.js";
import { savedListing, toastFailure } from "anchorscope/saved/store.js";

/** @import { Listing } from "anchorscope/api.js" */
/** @import { Child } from "anchorscope/core/dom.js" */
/** @import { Changes } from "anchorscope/core/state.js" */

const CHECK_EVERY_MS = 3000;

/**
 * Show the notices about the dataset and the link.
 * @param {HTMLElement} root
 */
export function mountBanners(root) {
  const saved = hasServer && state.get("saved");
  if (saved) state.adjust({ saved: null });
  for (const notice of dataset.notices) show(root, notice);
  if (hasNoLabels && hasServer && !dataset.has_model) show(root, ...withoutLabels());
  if (dataset.synthetic && dataset.name === "demo" && hasServer && !state.opening.size) {
    show(root, ...aboutTheDemo());
  }
  if (predictionsAreLost) {
    const instead = dataset.predictions
      ? ` The page shows those of ${dataset.predictions.name} instead.`
      : "";
    show(
      root,
      `This link was made with predictions that the server does not have.${instead} To see the link’s own, drop their file on the page.`,
    );
  }
  if (modelIsLost) {
    show(
      root,
      "This link was made with a model that the server does not have. To use it, drop its file on the page.",
    );
  }
  if (state.get("page") === "anchors" && !hasObjects) {
    show(root, "This dataset has class labels but no boxes, so it has no Anchors page.");
  }
  if (saved) {
    const introduce = (/** @type {Listing} */ { views }) => {
      const view = views.find(({ id }) => id === saved);
      if (view) show(root, `Saved view “${view.name}”. ${view.note}`);
    };
    toastFailure(savedListing().then(introduce));
  }

  watchFiles(root);
}

/** The browser's own reload takes up changed files, as the banner's button does. */
export async function followBrowserReload() {
  const [visit] = /** @type {PerformanceNavigationTiming[]} */ (
    performance.getEntriesByType("navigation")
  );
  if (!hasServer || !access.can_write || visit?.type !== "reload") return;
  // If the files cannot be read, the banner comes, and its button says why.
  if (await source.reload().catch(() => false)) showLatest();
}

/** Load the same view again, of the dataset's latest version. The server's own runs may be new. */
export function showLatest() {
  const keys = { predictions: shownRun, baseline: baselineRun };
  const own = Object.entries(keys).filter(([, run]) => run && !run.is_dropped);
  location.replace(state.link({ version: null, ...cleared(own.map(([key]) => key)) }));
}

/**
 * Ask the server every few seconds, until the dataset's files have changed.
 * @param {HTMLElement} root
 */
function watchFiles(root) {
  setTimeout(async () => {
    const changed = !document.hidden && (await source.hasChanged().catch(() => false));
    if (changed) root.append(reloadOffer());
    else watchFiles(root);
  }, CHECK_EVERY_MS);
}

/**
 * Point out the URL's keys that nothing reads. Call it once every screen is mounted.
 * @param {HTMLElement} root
 */
export function reportUnknownKeys(root) {
  for (const key of state.unread().slice(0, 3)) {
    show(root, `“${key}” in this link is not a known parameter, and is ignored.`);
  }
}

/**
 * @param {HTMLElement} root
 * @param {Child[]} notice
 */
function show(root, ...notice) {
  const dismiss = iconButton("close", "Dismiss", () => banner.remove());
  /** @type {HTMLElement} */
  const banner = root.appendChild(h("div", { class: "banner" }, h("span", {}, ...notice), dismiss));
}

/**
 * @param {string} text
 * @param {Changes} changes
 */
function pageLink(text, changes) {
  return viewLink({ ...changes, item: null }, {}, text);
}

function aboutTheDemo() {
  return [
    "This demo has ",
    pageLink("faults to fix", { page: "findings", kind: null }),
    ", ",
    pageLink("objects that get poor anchors", { page: "anchors" }),
    " and ",
    pageLink("two runs to compare", { page: "predictions", group: "attr.light" }),
    ". To open your own data, run ",
    h("code", {}, "anchorscope PATH"),
  ];
}

function withoutLabels() {
  return [
    "These images have no labels. You can see them on the ",
    pageLink("map", { page: null, view: "map" }),
    ", ",
    pageLink("check them", { page: "findings" }),
    " for duplicates and damage, or drop an ONNX detector here to see its predictions.",
  ];
}

function reloadOffer() {
  const text = h(
    "span",
    {},
    "This dataset’s files have changed. The page still shows the earlier version.",
  );
  const reload = button("Reload", async () => {
    reload.disabled = true;
    text.textContent = "Reading the files again…";
    try {
      await source.reload();
      showLatest();
    } catch (error) {
      text.textContent = messageOf(error);
      reload.disabled = false;
    }
  });
  return h("div", { class: "banner changed", role: "alert" }, text, access.can_write && reload);
}
