"""The tiles come first, and nothing that follows them is lost or moves them."""

import pytest
from playwright.sync_api import expect

import anchorscope
from tests.samples import write_boxes


@pytest.fixture
def url(serve, tmp_path):
    boxes = [[("cat", [0, 0, 9, 9])], [("cat", [0, 0, 9, 9]), ("dog", [1, 1, 9, 9])]]
    return serve(anchorscope.open(write_boxes(tmp_path / "pets", boxes)))


def test_the_sidebar_does_not_wait_for_slow_thumbnails(url, visit):
    tab = visit("about:blank")
    held = tab.hold("**/thumbnails?*")
    tab.page.goto(url)
    expect(tab.page.locator(".category .tally")).to_have_text(["2", "1"])
    expect(tab.page.locator(".grid canvas:not([data-painted])")).to_have_count(1)
    for route in held:
        route.continue_()
    expect(tab.page.locator(".grid canvas")).to_have_attribute("data-painted", "2")


def test_what_follows_the_tiles_has_the_counts_of_a_filter_and_moves_nothing(url, visit):
    tab = visit("about:blank")
    tab.page.add_init_script("""
      window.places = () => [".grid", ".sorting"].map((part) =>
        document.querySelector(`.browse ${part}`).getBoundingClientRect().toJSON());
      new MutationObserver(() => {
        if (document.querySelector(".sidebar:empty")) window.before = places();
      }).observe(document, { childList: true, subtree: true });""")
    tab.go(f"{url}?objects=1")
    expect(tab.page.locator(".category .tally")).to_have_text(["1", "0"])
    assert tab.page.evaluate("before") == tab.page.evaluate("places()")


def test_the_other_screens_come_when_the_server_answers_again(url, visit):
    tab = visit("about:blank")
    tab.page.route("**/later-modules.js?*", lambda route: route.abort(), times=1)
    tab.go(url)
    assert ["ERR_FAILED" in error for error in tab.errors] == [True]
    tab.errors.clear()
    tab.page.locator(".grid canvas").click(position={"x": 20, "y": 20}, force=True)
    expect(tab.page.locator("#viewer")).to_be_visible()
