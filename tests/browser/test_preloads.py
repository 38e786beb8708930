"""The page preloads the grid's first requests, which helps only if both spell them alike."""

import anchorscope
from tests.samples import write_boxes


def test_the_grid_asks_for_just_what_was_preloaded(serve, visit, tmp_path):
    folder = write_boxes(tmp_path / "pets", [[("cat", [0, 0, 9, 9])]] * 32)
    tab = visit("about:blank")
    asked = []
    tab.page.on("request", lambda request: asked.append(request.url))
    tab.go(serve(anchorscope.open(folder, name="Sam's (new) pets")))
    preloaded = tab.page.locator("link[rel=preload]").evaluate_all("all => all.map(a => a.href)")
    assert len(preloaded) == 3
    assert sorted(url for url in asked if "/selection?" in url or "/tiles?" in url) == sorted(
        preloaded
    )
