import { mountAnchors } from "anchorscope/audit/page.js";
import { mountBrowse } from "anchorscope/browse/browse.js";
import { currentPage, hasObjects, hasServer, state } from "anchorscope/core/context.js";
import { byId, fill } from "anchorscope/core/dom.js";
import { listenForKeys } from "anchorscope/core/keys.js";
import { mountViews } from "anchorscope/saved/page.js";
import { shareButton } from "anchorscope/share/menu.js";
import { mountBanners } from "anchorscope/shell/banners.js";
import { findingsButton } from "anchorscope/shell/findings.js";
import { helpButton } from "anchorscope/shell/help.js";
import { mountPages } from "anchorscope/shell/pages.js";
import { mountViewer } from "anchorscope/viewer/viewer.js";

const pages = { browse: byId("browse"), anchors: byId("anchors"), views: byId("views") };
const viewerRoot = byId("viewer");
const browse = mountBrowse(pages.browse);
const anchors = hasObjects ? mountAnchors(pages.anchors) : null;
if (hasServer) mountViews(pages.views);
const viewer = mountViewer(viewerRoot);
mountPages(byId("pages"));
fill(byId("actions"), findingsButton(), hasServer && shareButton(viewer.snapshot), helpButton());
mountBanners(byId("banners"));
listenForKeys(() => {
  if (!viewerRoot.hidden) return "Viewer";
  return { browse: "Browse", anchors: "Anchors", views: "Views" }[currentPage()];
});

// Each screen stays under the one that is shown, so that going back to it is instant.
state.watch(["item", "page"], () => {
  const [wasViewing, viewing] = [!viewerRoot.hidden, state.get("item") !== null];
  viewerRoot.hidden = !viewing;
  for (const [name, root] of Object.entries(pages)) root.inert = viewing || name !== currentPage();
  if (viewing) return void (wasViewing || viewer.focus());
  if (currentPage() === "browse") browse.resume(wasViewing ? viewer.position() : null);
  if (currentPage() === "anchors") anchors?.focus();
});
