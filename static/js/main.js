// The grid comes first. The other screens are most of the code, and follow once it is drawn.

import { mountBrowse } from "anchorscope/browse/browse.js";
import { currentPage, state } from "anchorscope/core/context.js";
import { byId } from "anchorscope/core/dom.js";
import { capitalised } from "anchorscope/core/format.js";
import { listenForKeys } from "anchorscope/core/keys.js";
import { watchSaved } from "anchorscope/saved/store.js";
import { followBrowserReload, mountBanners, reportUnknownKeys } from "anchorscope/shell/banners.js";
import { watchInapplicableFilters } from "anchorscope/shell/inapplicable-filters.js";
import { mountPages } from "anchorscope/shell/pages.js";

watchInapplicableFilters();
const browse = mountBrowse(byId("browse"));
mountPages(byId("pages"));
mountBanners(byId("banners"));
listenForKeys(() => (byId("viewer").hidden ? capitalised(currentPage()) : "Viewer"));

// A view that opens elsewhere need not wait for the grid.
await new Promise((resolve) => {
  state.watch(["item", "page"], () => {
    if (state.get("item") !== null || currentPage() !== "browse") resolve(null);
  });
  browse.drawn.then(resolve);
});
followBrowserReload();
watchSaved();
const { mountScreens } = await import("anchorscope/shell/screens.js");
mountScreens(browse);
reportUnknownKeys(byId("banners"));
byId("screens").ariaBusy = "false";
