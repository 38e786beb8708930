import { mountAnchors } from "anchorscope/audit/page.js";
import { mountBrowse } from "anchorscope/browse/browse.js";
import { currentPage, hasObjects, state } from "anchorscope/core/context.js";
import { byId, fill } from "anchorscope/core/dom.js";
import { listenForKeys } from "anchorscope/core/keys.js";
import { mountBanners } from "anchorscope/shell/banners.js";
import { findingsButton } from "anchorscope/shell/findings.js";
import { helpButton } from "anchorscope/shell/help.js";
import { mountPages } from "anchorscope/shell/pages.js";
import { mountViewer } from "anchorscope/viewer/viewer.js";

const [browseRoot, anchorsRoot, viewerRoot] = ["browse", "anchors", "viewer"].map(byId);
const browse = mountBrowse(browseRoot);
const anchors = hasObjects ? mountAnchors(anchorsRoot) : null;
const viewer = mountViewer(viewerRoot);
mountPages(byId("pages"));
fill(byId("actions"), findingsButton(), helpButton());
mountBanners(byId("banners"));
listenForKeys(() => {
  if (!viewerRoot.hidden) return "Viewer";
  return anchorsRoot.inert ? "Browse" : "Anchors";
});

// Each screen stays under the one that is shown, so that going back to it is instant.
state.watch(["item", "page"], () => {
  const [wasViewing, viewing] = [!viewerRoot.hidden, state.get("item") !== null];
  const browsing = currentPage() === "browse";
  viewerRoot.hidden = !viewing;
  browseRoot.inert = viewing || !browsing;
  anchorsRoot.inert = viewing || browsing;
  if (viewing) return void (wasViewing || viewer.focus());
  if (browsing) browse.resume(wasViewing ? viewer.position() : null);
  else anchors?.focus();
});
