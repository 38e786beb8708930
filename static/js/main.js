import { mountAnchors } from "anchorscope/audit/page.js";
import { mountBrowse } from "anchorscope/browse/browse.js";
import { currentPage, hasServer, pageNames, state } from "anchorscope/core/context.js";
import { byId, fill } from "anchorscope/core/dom.js";
import { listenForKeys } from "anchorscope/core/keys.js";
import { mountFindings } from "anchorscope/findings/page.js";
import { mountPredictions } from "anchorscope/predictions/page.js";
import { mountViews } from "anchorscope/saved/page.js";
import { shareButton } from "anchorscope/share/menu.js";
import { mountBanners } from "anchorscope/shell/banners.js";
import { helpButton } from "anchorscope/shell/help.js";
import { mountPages, pageTitle } from "anchorscope/shell/pages.js";
import { watchUnfitFilters } from "anchorscope/shell/unfit.js";
import { mountStats } from "anchorscope/stats/page.js";
import { mountViewer } from "anchorscope/viewer/viewer.js";

watchUnfitFilters();
const viewerRoot = byId("viewer");
const browse = mountBrowse(byId("browse"));
/** @type {Record<string, (root: HTMLElement) => {focus: () => void} | void>} */
const MOUNTS = {
  anchors: mountAnchors,
  stats: mountStats,
  findings: mountFindings,
  predictions: mountPredictions,
  views: mountViews,
};
const pages = new Map(pageNames.map((name) => [name, MOUNTS[name]?.(byId(name))]));
const viewer = mountViewer(viewerRoot);
mountPages(byId("pages"));
fill(byId("actions"), hasServer && shareButton(viewer.snapshot), helpButton());
mountBanners(byId("banners"));
listenForKeys(() => (viewerRoot.hidden ? pageTitle(currentPage()) : "Viewer"));

// Each screen stays under the one that is shown, so that going back to it is instant.
state.watch(["item", "page"], () => {
  const [wasViewing, viewing] = [!viewerRoot.hidden, state.get("item") !== null];
  viewerRoot.hidden = !viewing;
  for (const name of pageNames) byId(name).inert = viewing || name !== currentPage();
  if (viewing) return void (wasViewing || viewer.focus());
  if (currentPage() === "browse") browse.resume(wasViewing ? viewer.position() : null);
  else pages.get(currentPage())?.focus();
});
