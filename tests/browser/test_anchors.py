"""Anchors on the stage, on the box that `test_fei_cocoapi.py` works by hand."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.samples import GREY, rectangle

GREEN = (43, 255, 136)
VIEW = "item=4&recipe=fei-cocoapi&zoom=1&x=400&y=300"


@pytest.fixture
def lab(show, coco):
    coco.document["images"][3].update(width=800, height=600)
    Image.new("RGB", (800, 600), GREY).save(coco.images / "d.png")
    coco.document["annotations"] = [
        rectangle(1, 4, 7, 264, 104, 128, 128),
        rectangle(2, 4, 3, 560, 400, 80, 80),
    ]
    return lambda view: show(coco.open(), f"{VIEW}&{view}", viewport={"width": 1500, "height": 900})


def green_columns(tab, y):
    return np.flatnonzero((tab.image(800, 600)[y] == GREEN).all(axis=1)).tolist()


def test_positive_anchors_are_drawn_for_all_objects_or_the_chosen_one(lab):
    tab = lab("layers=none")
    assert green_columns(tab, 168) == []
    tab.page.get_by_label("Positive", exact=True).check()
    assert green_columns(tab.settle(), 168) == [248, 264, 280, 375, 391, 407]
    expect(tab.page.locator(".layer", has_text="Positive")).to_contain_text("6")
    expect(tab.page.locator(".object .verdict")).to_have_text(["matched", "rescued"])

    tab.page.locator("[data-object='2']").click()
    assert green_columns(tab.settle(), 168) == []
    assert (tab.image(800, 600)[300:, 500:] == GREEN).all(axis=2).any()


def test_ignored_anchors_of_the_chosen_object(lab):
    drawn = lab("layers=ignored&object=1&level=0&shape=3").image(800, 600).astype(int)
    # The square stays above IoU 0.3 for four cells each way: from x = 200 to 455.
    columns = np.flatnonzero((drawn[:300, :, 2] - drawn[:300, :, 0] > 30).any(axis=0))
    assert (columns.min(), columns.max()) == (200, 455)


def test_the_heatmap_has_its_value_under_the_pointer(lab):
    tab = lab("layers=heatmap")
    value = tab.page.locator(".legend .value")
    expect(tab.page.locator(".legend .threshold")).to_have_text(["0.3", "0.7"])
    tab.point(328, 168)
    expect(value).to_have_text("0.97")
    tab.point(344, 168)
    expect(value).to_have_text("0.76")
    tab.page.mouse.move(0, 0)
    brightness = tab.settle().image(800, 600).sum(axis=2)
    rows, columns = np.nonzero(brightness == brightness.max())
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (160, 175, 320, 335)

    tab.page.locator("[data-object='2']").click()
    tab.settle().point(328, 168)
    assert float(value.text_content()) < 0.05


def test_the_recipe_changes_the_assignment(visit, demo_url):
    tab = visit(f"{demo_url}demo-scenes?item=2&layers=positive,ignored,heatmap")
    expect(tab.page.locator(".panel.left")).to_contain_text("1199×800")
    before = tab.pixels(".stage")
    tab.page.get_by_label("Recipe", exact=True).select_option("fei-cocoapi")
    expect(tab.page.locator(".panel.left")).to_contain_text("899×600")
    assert not np.array_equal(tab.settle().pixels(".stage"), before)
