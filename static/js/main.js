import { mountBrowse } from "anchorscope/browse/browse.js";
import { state } from "anchorscope/core/context.js";
import { byId, fill } from "anchorscope/core/dom.js";
import { listenForKeys } from "anchorscope/core/keys.js";
import { mountBanners } from "anchorscope/shell/banners.js";
import { findingsButton } from "anchorscope/shell/findings.js";
import { helpButton } from "anchorscope/shell/help.js";
import { mountViewer } from "anchorscope/viewer/viewer.js";

const [browseRoot, viewerRoot] = [byId("browse"), byId("viewer")];
const browse = mountBrowse(browseRoot);
const viewer = mountViewer(viewerRoot);
fill(byId("actions"), findingsButton(), helpButton());
mountBanners(byId("banners"));
document.querySelector(".datasets > [aria-current]")?.scrollIntoView({ inline: "nearest" });
listenForKeys(() => (viewerRoot.hidden ? "Browse" : "Viewer"));

// The grid stays under the viewer, so that closing it is instant.
state.watch(["item"], () => {
  const [wasViewing, viewing] = [!viewerRoot.hidden, state.get("item") !== null];
  viewerRoot.hidden = !viewing;
  browseRoot.inert = viewing;
  if (!viewing) browse.resume(wasViewing ? viewer.position() : null);
  else if (!wasViewing) viewer.focus();
});
