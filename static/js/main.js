// The grid comes first, and then its sidebar. The other screens are most of the code, and follow in
// a script of their own.

import { mountBrowse } from "anchorscope/browse/browse.js";
import { showsMap } from "anchorscope/browse/similar.js";
import { currentPage, state } from "anchorscope/core/context.js";
import { byId } from "anchorscope/core/dom.js";
import { capitalised } from "anchorscope/core/format.js";
import { listenForKeys } from "anchorscope/core/keys.js";
import { pause } from "anchorscope/core/timing.js";
import { watchSaved } from "anchorscope/saved/store.js";
import { followBrowserReload, mountBanners, reportUnknownKeys } from "anchorscope/shell/banners.js";
import { watchInapplicableFilters } from "anchorscope/shell/inapplicable-filters.js";
import { mountPages } from "anchorscope/shell/pages.js";

const SIDEBAR_WAITS_MS = 500; // at most, for tiles that are slow to come

watchInapplicableFilters();
const browse = mountBrowse(byId("browse"));
mountPages(byId("pages"));
mountBanners(byId("banners"));
listenForKeys(() => (byId("viewer").hidden ? capitalised(currentPage()) : "Viewer"));

// A view that opens elsewhere need not wait for the grid.
const leavesGrid = new Promise((resolve) => {
  state.watch(["item", "page", "view"], () => {
    if (state.get("item") !== null || currentPage() !== "browse" || showsMap()) resolve(null);
  });
});
const { grid, sidebar } = browse;
await Promise.race([leavesGrid, grid.drawn, pause(SIDEBAR_WAITS_MS)]);
sidebar.build(grid.drawn);
await Promise.race([leavesGrid, grid.drawn]);
followBrowserReload();
watchSaved();
const { mountScreens } = await import("anchorscope/shell/screens.js");
mountScreens(browse);
reportUnknownKeys(byId("banners"));
byId("screens").ariaBusy = "false";
