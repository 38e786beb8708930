"""The page as a whole: links, reloads, findings and failures."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from anchorscope.formats.opening import open_demo
from scripts.driving import serving
from tests.released.surface import released


@pytest.mark.exhaustive
def test_a_link_holds_the_view_and_two_browsers_do_not_meet(visit, demo_url):
    first = visit(f"{demo_url}demo-scenes?category=person&sort=random&seed=4")
    first.press("ArrowRight", "Enter", "ArrowDown", "h", "p", "z")
    second = visit(first.url)
    before = first.pixels(".stage")
    assert np.array_equal(second.pixels(".stage"), before)

    second.press("h", "ArrowRight", "Escape")
    second.click("Remove person")
    assert np.array_equal(first.go(first.url).pixels(".stage"), before)


def test_an_edited_source_offers_a_reload_that_keeps_the_view(show, visit, coco):
    editor = show(coco.open(), "category=dog&item=2&zoom=2&x=50&y=50")
    other, address = visit(editor.url), editor.url
    coco.annotation(31)["category_id"] = 7
    coco.write()

    with editor.loading():
        editor.button("Reload").click()
    expect(editor.page.locator(".position")).to_have_text("2 of 3")
    assert editor.url == address
    other.press("ArrowLeft")
    expect(other.page.locator(".position")).to_have_text("1 of 2")
    expect(other.button("Reload")).to_be_visible()


def test_names_from_files_stay_text(show, coco):
    markup = "</script><img src=x onerror=alert(1)>&,#?"
    coco.document["categories"][0].update(name=markup, supercategory=markup)
    coco.document["images"][0].update(id=markup, file_name=markup)
    coco.annotation(11)["image_id"] = markup
    tab = show(coco.open())
    tab.page.locator(".category .choose", has_text=markup).click()
    tab.settle().page.locator(".grid").click(position={"x": 30, "y": 30})
    expect(tab.page.get_by_role("heading", level=1)).to_have_text(markup)
    assert tab.page.locator("main img").count() == 0


def test_a_bad_link_says_what_is_wrong_and_offers_a_way_on(show, coco):
    tab = show(coco.open(), "category=unicorn&tile=x&at=-4&opacity=9&item=77")
    expect(tab.page.locator("#viewer .state")).to_contain_text("No image has the ID")
    tab.click("Close the viewer")
    expect(tab.page.locator("#browse .state")).to_contain_text("unicorn")
    tab.click("Clear filters")
    expect(tab.page.locator(".summary")).to_have_text("4 images · 6 objects")
    tab.allow_refusal()


@pytest.mark.exhaustive
def test_the_demo_is_marked_as_synthetic(visit):
    with serving(open_demo()) as url:
        tab = visit(url)
        for name in ("demo-digits", "demo-scenes"):
            tab.page.get_by_title("Choose another dataset").click()
            tab.page.get_by_role("link", name=name).click()
            expect(tab.page.locator(".summary")).to_contain_text("images")
            expect(tab.page.locator(".badge")).to_have_text("synthetic")
            assert tab.settle().row().std() > 20
        tab.page.goto("about:blank")


def test_a_misspelt_key_is_pointed_out(show, coco):
    expect(show(coco.open(), "categroy=dog&zoom=2&sort=name").page.locator(".banner")).to_have_text(
        ["“categroy” in this link is not a known parameter, and is ignored."]
    )


def test_the_first_screen_asks_for_nothing_twice_and_for_its_thumbnails_together(
    coco, serve, visit
):
    url, asked = serve(replace(coco.open().workspace, name="pet's (2)")), []
    tab = visit("about:blank")
    tab.page.on("request", lambda request: asked.append(request.url.rpartition("/")[2]))
    tab.go(url)
    routes = Counter(address.partition("?")[0] for address in asked)
    assert [routes[name] for name in ("selection", "tiles", "thumbnails")] == [1, 2, 1]


def test_every_released_key_of_a_link_is_still_read(show, coco):
    tab = show(coco.open())
    keys = released()["page keys"]
    unknown = tab.page.evaluate(
        """async (keys) => {
          const { state } = await loadModule("anchorscope/core/context.js");
          return state.unread(keys);
        }""",
        [*keys, "flavour"],
    )
    assert unknown == ["saved", "flavour"]  # `saved` is read once, and taken out of the link
