// Every screen but the grid, and which of them is in front.

import { mountAnchors } from "anchorscope/audit/page.js";
import { mountChanges } from "anchorscope/changes/page.js";
import { mountClassifier } from "anchorscope/classifiers/page.js";
import {
  currentPage,
  hasNoLabels,
  hasObjects,
  hasServer,
  pageNames,
  state,
} from "anchorscope/core/context.js";
import { byId, fill } from "anchorscope/core/dom.js";
import { mountActionBar } from "anchorscope/edits/action-bar.js";
import { canEdit } from "anchorscope/edits/store.js";
import { versionBar } from "anchorscope/edits/version-bar.js";
import { recheck } from "anchorscope/findings/checking.js";
import { mountFindings } from "anchorscope/findings/page.js";
import { mountPredictions } from "anchorscope/predictions/page.js";
import { mountReview } from "anchorscope/review/page.js";
import { mountViews } from "anchorscope/saved/page.js";
import { shareButton } from "anchorscope/share/menu.js";
import { listenForFiles } from "anchorscope/shell/files.js";
import { helpButton } from "anchorscope/shell/help.js";
import { modelButton } from "anchorscope/shell/model.js";
import {
  mountAnchorsWithoutLabels,
  mountPredictionsWithoutLabels,
} from "anchorscope/shell/no-labels.js";
import { offerReadings } from "anchorscope/shell/readings.js";
import { mountStats } from "anchorscope/stats/page.js";
import { mountViewer } from "anchorscope/viewer/viewer.js";

/** @type {Record<string, (root: HTMLElement) => {focus: () => void} | void>} */
const MOUNTS = {
  anchors: hasNoLabels ? mountAnchorsWithoutLabels : mountAnchors,
  stats: mountStats,
  findings: mountFindings,
  predictions: hasNoLabels
    ? mountPredictionsWithoutLabels
    : hasObjects
      ? mountPredictions
      : mountClassifier,
  review: mountReview,
  changes: mountChanges,
  views: mountViews,
};

/**
 * Mount the other pages and the viewer, and keep the one that the URL names in front.
 * @param {ReturnType<typeof import("anchorscope/browse/browse.js").mountBrowse>} browse
 */
export function mountScreens(browse) {
  const viewerRoot = byId("viewer");
  const pages = new Map(pageNames.map((name) => [name, MOUNTS[name]?.(byId(name))]));
  const viewer = mountViewer(viewerRoot);
  fill(byId("actions"), hasServer && [modelButton(), shareButton(viewer.snapshot)], helpButton());
  if (hasServer) listenForFiles();
  if (hasServer) offerReadings(byId("banners"));
  if (canEdit) mountActionBar(browse);
  byId("screens").after(versionBar());
  recheck().then((rechecked) => rechecked && viewer.refresh());

  // Each screen stays under the one that is shown, so that going back to it is instant.
  state.watch(["item", "page"], () => {
    const wasViewing = !viewerRoot.hidden;
    const viewing = state.get("item") !== null;
    const wasBrowsing = !byId("browse").inert;
    viewerRoot.hidden = !viewing;
    for (const name of pageNames) byId(name).inert = viewing || name !== currentPage();
    if (viewing) {
      if (!wasViewing) viewer.focus();
    } else if (currentPage() !== "browse") {
      pages.get(currentPage())?.focus();
    } else if (!wasBrowsing) {
      browse.resume(wasViewing ? viewer.position() : null);
    }
  });
}
