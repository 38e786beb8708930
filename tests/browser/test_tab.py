"""The waits that the other tests rely on."""

import pytest
from playwright.sync_api import TimeoutError


def test_loading_outlasts_a_rewritten_address(show, coco):
    tab = show(coco.open())
    with tab.loading():
        tab.page.evaluate("""() => {
          setTimeout(() => history.replaceState(null, "", "?category=cat"), 50);
          setTimeout(() => location.assign("?category=dog"), 400);
        }""")
    assert "2 of 4 images" in tab.page.locator(".browse .summary").inner_text()
    assert tab.page.url.endswith("?category=dog")


def test_settling_waits_while_the_page_is_busy_and_through_a_reload(show, coco):
    tab = show(coco.open())
    tab.page.evaluate("document.body.ariaBusy = 'true'")
    tab.page.set_default_timeout(300)
    with pytest.raises(TimeoutError):
        tab.settle()

    tab.page.set_default_timeout(30_000)
    tab.page.evaluate("setTimeout(() => location.assign('?category=dog'), 300)")
    assert "2 of 4 images" in tab.settle().page.locator(".browse .summary").inner_text()
    assert tab.page.url.endswith("?category=dog")
