"""Each screen of the demo, in whichever browser is tested. A screenshot is left in `tmp_path`."""

import pytest
from playwright.sync_api import expect

from anchorscope.cli.attaching import with_demo_runs
from anchorscope.formats.opening import open_demo
from scripts.driving import serving

pytestmark = pytest.mark.exhaustive

# A view, and a part of the page that only its answer fills.
SCREENS = {
    "grid": ("demo?layers=masks,boxes", ".grid canvas"),
    "crops": ("demo-scenes?size=small&mode=objects", ".grid canvas"),
    "map": ("demo-digits?view=map", "#browse .map canvas"),
    "lab": ("demo-scenes?item=9&layers=boxes,positive,heatmap&tab=recipe", "#viewer input"),
    "stats": ("demo?page=stats", "#stats a[href*='category=']"),
    "findings": ("demo?page=findings", "#findings a[href*='kind=']"),
    "anchors": ("demo-scenes?page=anchors", "#anchors a[href*='verdict=']"),
    "training": ("demo-drone?page=anchors&report=training", "#anchors a[href*='category=']"),
    "predictions": ("demo?page=predictions", "#predictions a[href*='outcome=']"),
    "review": ("demo?page=review&label_issue=any", "#review canvas"),
    "changes": ("demo?page=changes", "#changes h2"),
    "views": ("demo?page=views", "#views h2"),
}
# In Firefox, Playwright adds the style `body {}` for a screenshot, which the page's policy refuses.
SCREENSHOTS_STYLE = "sha256-YjaKGiklmzC6wjXA513HAMmzus8VE61XCOT+SmwNZWA="
WIDER_THAN_THE_WINDOW = "document.documentElement.scrollWidth > innerWidth"


@pytest.fixture(scope="module")
def url():
    with serving(map(with_demo_runs, open_demo())) as address:
        yield f"{address}d/"


@pytest.mark.parametrize("name", SCREENS)
def test_it_is_drawn_with_no_error_at_either_width(url, visit, tmp_path, name):
    view, answer = SCREENS[name]
    tab = visit(url + view)
    for width in (1400, 390):
        tab.page.set_viewport_size({"width": width, "height": 900})
        tab.settle().page.screenshot(path=tmp_path / f"{name}-{width}.png", caret="initial")
        expect(tab.page.locator(answer).first).to_be_attached()
        assert not tab.page.evaluate(WIDER_THAN_THE_WINDOW)
    tab.errors[:] = [error for error in tab.errors if SCREENSHOTS_STYLE not in error]
