// The grid comes first. The other screens are most of the code, and follow once it is drawn.

import { mountBrowse } from "anchorscope/browse/browse.js";
import { currentPage, state } from "anchorscope/core/context.js";
import { byId } from "anchorscope/core/dom.js";
import { listenForKeys } from "anchorscope/core/keys.js";
import { mountBanners, tellOfUnknownKeys } from "anchorscope/shell/banners.js";
import { watchUnfitFilters } from "anchorscope/shell/inapplicable-filters.js";
import { mountPages, pageTitle } from "anchorscope/shell/pages.js";

watchUnfitFilters();
const browse = mountBrowse(byId("browse"));
mountPages(byId("pages"));
mountBanners(byId("banners"));
listenForKeys(() => (byId("viewer").hidden ? pageTitle(currentPage()) : "Viewer"));

await new Promise((goOn) => {
  state.watch(["item", "page"], () => {
    if (state.get("item") !== null || currentPage() !== "browse") goOn(null);
  });
  browse.drawn.then(goOn);
});
const { mountScreens } = await import("anchorscope/shell/screens.js");
mountScreens(browse);
tellOfUnknownKeys(byId("banners"));
byId("screens").ariaBusy = "false";
