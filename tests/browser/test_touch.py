"""A phone, held upright and sideways."""

import pytest
from PIL import Image
from playwright.sync_api import expect

import anchorscope
from tests.samples import GUESSES, write_results

UPRIGHT = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
SIDEWAYS = UPRIGHT | {"viewport": {"width": 844, "height": 390}}
held = pytest.mark.parametrize("phone", [UPRIGHT, SIDEWAYS], ids=["upright", "sideways"])

INVISIBLE_CONTROLS = """() => [...document.querySelectorAll("a, button, input, select")]
  .filter((control) => control.checkVisibility({ visibilityProperty: true }))
  .filter((control) => !control.checkVisibility({ opacityProperty: true }))
  .map((control) => control.outerHTML)"""


def tap(tab, x, y):
    tab.page.touchscreen.tap(x, y)
    tab.settle()


@held
def test_a_tap_on_a_category_chooses_it_and_every_button_can_be_seen(show, coco, phone):
    tab = show(coco.open(), **phone)
    tab.button("Filters").tap()
    assert tab.page.evaluate(INVISIBLE_CONTROLS) == []
    row = tab.page.locator(".category .choose", has_text="dog").bounding_box()
    for share in (0.1, 0.6, 0.75, 0.9):
        for wanted in ({"category": "dog"}, {}):
            tab.page.locator(".category .choose", has_text="dog").tap(
                position={"x": share * row["width"], "y": row["height"] / 2}
            )
            assert tab.view == wanted
    tab.button("Without dog").tap()
    assert tab.view == {"without": "dog"}


@held
def test_a_tap_beside_a_drawer_a_menu_or_a_dialog_only_closes_it(visit, demo_url, phone):
    tab = visit(f"{demo_url}demo-scenes?tile=96", **phone)
    beside = phone["viewport"]["width"] - 30, phone["viewport"]["height"] - 20
    for opener, opened in [
        (tab.button("Filters"), "#browse .sidebar"),
        (tab.page.get_by_title("Choose another dataset"), "#datasets"),
        (tab.button("Share"), "dialog[open]"),
    ]:
        opener.tap()
        expect(tab.page.locator(opened)).to_be_visible()
        tap(tab, *beside)
        expect(tab.page.locator(opened)).to_be_hidden()
        assert tab.view == {"tile": "96"}
    tap(tab, *beside)
    assert "item" in tab.view


def test_a_tap_on_the_map_does_not_reach_the_viewer_that_it_opens(visit, demo_url):
    tab = visit(f"{demo_url}demo-scenes?view=map", **UPRIGHT)
    tab.page.evaluate("addEventListener('click', (event) => (window.clicked = event.target), true)")
    box = tab.page.locator(".map canvas").first.bounding_box()
    for step in range(81):
        x, y = (step % 9 + 0.5) / 9 * box["width"], (4 + step // 9) % 9 / 9 * box["height"]
        tap(tab, box["x"] + x, box["y"] + y)
        if tab.page.locator("#viewer").is_visible():
            break
    assert "item" in tab.view
    assert tab.page.evaluate("clicked.matches('.map canvas')")


@held
@pytest.mark.parametrize("layers", ["boxes", "heatmap"])
def test_a_tap_gives_the_value_of_a_pixel(show, coco, phone, layers):
    tab = show(coco.open(), f"item=1&zoom=8&x=50&y=40&layers={layers}", **phone)
    tap(tab, *tab.on_stage(52.5, 43.5))
    red, green, blue = Image.open(next(coco.root.rglob("a.*"))).convert("RGB").getpixel((52, 43))
    expect(tab.page.locator(".readout")).to_have_text(f"x 52 y 43 R {red} G {green} B {blue}")
    expect(tab.page.locator(".readout > span").last).to_be_in_viewport(ratio=0.9)


def test_held_sideways_the_picture_has_the_height_and_stays_while_its_panels_scroll(show, coco):
    tab = show(coco.open(), **SIDEWAYS)
    assert tab.page.locator(".grid").bounding_box()["height"] > 260
    tap(tab, 60, 200)
    stage = tab.page.locator(".stage").bounding_box()
    assert stage["height"] > 340
    assert stage["width"] > 500
    right, left = (tab.page.locator(f".panel.{side}").bounding_box() for side in ("right", "left"))
    assert left["y"] > right["y"] + right["height"] - 1 > 390
    tab.button("Levels").tap()
    assert tab.settle().page.locator(".stage").bounding_box() == stage
    tab.button("Close the heatmap").tap()
    tab.button("Edit recipe").tap()
    tab.page.get_by_label("Crossing it").scroll_into_view_if_needed()
    assert tab.page.locator(".stage").bounding_box() == stage
    tab.button("Grid").tap()
    expect(tab.page.locator(".masthead")).to_be_visible()


@held
def test_the_heatmaps_tabs_are_whole_and_apart(show, coco, tmp_path, phone):
    results = write_results(tmp_path / "r.json", GUESSES)
    tab = show(anchorscope.open(coco.root, predictions=results), "item=1", **phone)
    tabs = tab.page.locator("[aria-label=Heatmaps] > button:visible").all()
    assert len(tabs) == 4
    for each in tabs:
        expect(each).to_be_in_viewport(ratio=1)
        assert each.evaluate("own => own.scrollWidth <= own.clientWidth")


def test_held_sideways_the_top_bar_takes_one_row(visit, demo_url):
    tab = visit(f"{demo_url}demo-scenes", **SIDEWAYS)
    assert tab.page.locator(".masthead").bounding_box()["height"] == 44
    expect(tab.page.locator("#pages > a").last).to_be_in_viewport(ratio=0.99)
