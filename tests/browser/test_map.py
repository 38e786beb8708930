import numpy as np
import pytest
from playwright.sync_api import expect

import anchorscope
from tests.samples import ids

CANVAS = ".map-stage > canvas"


@pytest.fixture(scope="module")
def dots(tmp_path_factory):
    """Enough images to be dots, in three clusters that are their classes."""
    random, labels = np.random.default_rng(0), np.arange(1500) % 3
    file = tmp_path_factory.mktemp("map") / "dots.npz"
    np.savez(file, x_train=np.full((1500, 8, 8), 255, np.uint8), y_train=labels)
    return anchorscope.open(file, embeddings=9 * np.eye(6)[labels] + random.normal(size=(1500, 6)))


def shown(tab, colour, within=30):
    return int((np.abs(tab.pixels(CANVAS).astype(int) - colour).max(2) <= within).sum())


def test_the_filter_dims_the_rest_and_zooming_shows_thumbnails(show, dots):
    tab = show(dots)
    tab.press("v")
    expect(tab.page.locator(".embedding-note")).to_contain_text("Embedding: your array")
    assert min(shown(tab, tab.colour(name)) for name in "012") > 500
    assert shown(tab, (255, 255, 255), 0) == 0
    x, y = anchorscope.project(dots)[0]
    tab.go(f"{tab.url}&map_at={x},{y},4")
    assert shown(tab, (255, 255, 255), 0) > 5000
    expect(tab.page.locator(".map-note")).to_contain_text("images here. Zoom in for more.")
    tab.click("Fit")
    expect(tab.page.locator(".map-note")).to_be_hidden()
    tab.page.locator(".map-legend button").nth(1).click()
    tab.settle()
    assert tab.view == {"view": "map", "category": "1"}
    assert [shown(tab, tab.colour(name)) > 0 for name in "012"] == [False, True, False]


def test_panning_there_and_back_gives_the_same_picture(show, dots):
    tab = show(dots, "view=map&map_at=500,500,1.1")
    box, mouse = tab.page.locator(CANVAS).bounding_box(), tab.page.mouse
    before = tab.pixels(CANVAS)
    mouse.move(box["x"] + 5, box["y"] + 5)
    mouse.down()
    for x, y in (205, 155), (5, 5):  # so that dots leave the canvas, and come back
        mouse.move(box["x"] + x, box["y"] + y, steps=10)
        tab.settle()
        assert (tab.pixels(CANVAS) != before).any(2).mean() > 0.005 or x == 5
    np.testing.assert_array_equal(tab.pixels(CANVAS), before)


def test_a_lasso_around_a_cluster_selects_its_class(show, dots):
    tab = show(dots, "view=map")
    box, mouse = tab.page.locator(CANVAS).bounding_box(), tab.page.mouse
    own = np.argwhere(np.abs(tab.pixels(CANVAS).astype(int) - tab.colour("2")).max(2) < 60)
    (top, left), (bottom, right) = own.min(0) - 8.0, own.max(0) + 8.0
    tab.click("Lasso")
    mouse.move(box["x"] + left, box["y"] + top)
    mouse.down()
    for x, y in (right, top), (right, bottom), (left, bottom):
        mouse.move(box["x"] + x, box["y"] + y, steps=5)
    mouse.up()
    tab.settle()
    assert ids(dots.where(f"lasso={tab.view['lasso']}").items) == ids(dots.items)[2::3]
    tab.go(tab.url).click("Grid")
    expect(tab.page.locator(".browse .summary")).to_have_text("500 of 1,500 images")


def test_keys_and_touch_open_an_object(show, scenes):
    x, y = anchorscope.project(scenes, objects=True)[40]
    view = f"view=map&mode=objects&colour=verdict&map_at={x},{y},300"
    tab = show(scenes, view, has_touch=True)
    tab.press("ArrowLeft", "ArrowRight", "Enter")
    expect(tab.page.locator("#viewer")).to_be_visible()
    assert tab.view["object"] == ids(scenes.objects)[40]
    tab.press("Escape")
    tab.page.locator(CANVAS).tap()
    expect(tab.page.locator("#viewer")).to_be_visible()
    tab.settle().page.get_by_role("link", name="More like this").first.click()
    assert tab.settle().view["like_object"] == ids(scenes.objects)[40]


def test_more_like_this_from_a_tile(show, scenes):
    tab, first = show(scenes, "split=val"), ids(scenes.where("split=val").items)[0]
    tab.press("ArrowRight", "n")
    assert tab.view == {"like": first, "sort": "-similarity"}
    expect(tab.page.locator(".embedding-note")).to_contain_text("--embeddings dinov2-small")
    tab.press("ArrowRight", "ArrowRight", "Enter")
    assert [tab.view["item"]] == ids(anchorscope.neighbours(scenes, first, 1))
    tab.press("Escape")
    tab.click(f"Remove like {first}")
    assert tab.view == {}


def test_a_map_without_pixels_or_with_a_bad_colour_says_so(show, worked, scenes):
    expect(show(worked, "view=map").page.locator(".map")).to_contain_text("cannot be read")
    tab = show(scenes, "view=map&colour=nothing")
    expect(tab.page.locator(".map")).to_contain_text("'nothing' is not a field")
    tab.click("Colour by category")
    expect(tab.page.locator(".map-legend")).to_contain_text("person")
