import json

import numpy as np
import pytest
from playwright.sync_api import expect
from pycocotools.coco import COCO

import anchorscope
from tests.samples import GREY, write_boxes, write_mnist


def summary(tab):
    return expect(tab.page.locator(".summary"))


def category(tab, name):
    return tab.page.locator(f".category .choose[title='{name}']")


def hovered_item(tab, x=20, y=20):
    tab.page.locator(".grid").hover(position={"x": x, "y": y})
    tab.settle()
    return tab.page.locator(".cursor").get_attribute("href").rpartition("item=")[2]


@pytest.mark.exhaustive
def test_filtering_by_clicks(visit, demo_url, scenes_json):
    train = COCO(scenes_json)
    people = train.loadAnns(train.getAnnIds(catIds=[1]))
    small = [each for each in train.anns.values() if each["area"] < 32**2]
    small_people = sum(each in small for each in people)
    with_people = len(train.getImgIds(catIds=[1]))
    tab = visit(f"{demo_url}demo-scenes")
    summary(tab).to_have_text("60 images · 716 objects")

    tab.click("train 48")
    expect(category(tab, "person").locator(".tally")).to_have_text(str(len(people)))
    expect(tab.button(f"small {len(small)}")).to_be_visible()
    category(tab, "person").click()
    summary(tab).to_have_text(f"{with_people} of 60 images · {len(people)} objects")
    tab.click(f"small {small_people}")
    summary(tab).to_contain_text(f"{small_people} objects")
    assert tab.view == {"split": "train", "category": "person", "size": "small"}

    tab.page.go_back()
    summary(tab).to_have_text(f"{with_people} of 60 images · {len(people)} objects")
    tab.click("None")
    summary(tab).to_contain_text(f"{48 - with_people} of 60 images")
    tab.click("Clear")
    summary(tab).to_have_text("60 images · 716 objects")


def test_every_filter_has_a_control(show, coco):
    tab = show(coco.open())
    steps = [
        (
            lambda: [category(tab, name).click() for name in ("dog", "car")],
            "3 of 4 images · 4 objects",
        ),
        (lambda: tab.click("All"), "1 of 4 images · 2 objects"),
        (lambda: tab.click("Clear"), "4 images · 6 objects"),
        (lambda: tab.click("animal 4"), "2 of 4 images · 4 objects"),
        (lambda: tab.click("Without car"), "1 of 4 images · 2 objects"),
        (lambda: tab.click("Clear"), "4 images · 6 objects"),
        (lambda: tab.click("very-tall 1"), "1 of 4 images · 1 object"),
        (lambda: tab.click("Remove very-tall"), "4 images · 6 objects"),
        (lambda: tab.click("crowd 1"), "1 of 4 images · 1 object"),
        (lambda: tab.click("Remove crowds"), "4 images · 6 objects"),
        (lambda: tab.page.get_by_label("Fewest objects").fill("2"), "2 of 4 images · 5 objects"),
        (
            lambda: tab.page.get_by_label("Search images").fill("B.png"),
            "1 of 4 images · 3 objects",
        ),
        (
            lambda: tab.page.get_by_label("Search images").fill("zebra"),
            "0 of 4 images · 0 objects",
        ),
        (lambda: tab.click("Clear filters"), "4 images · 6 objects"),
    ]
    for act, result in steps:
        act()
        summary(tab).to_have_text(result)


def test_sorting_and_shuffling(show, coco):
    data = coco.open()
    tab = show(data)
    tab.page.get_by_label("Sort by").select_option("objects")
    assert hovered_item(tab.settle()) == "2"
    tab.click("Reverse the order")
    assert hovered_item(tab, x=22) == "4"
    tab.click("Shuffle")
    first = data.where(f"sort=random&seed={tab.view['seed']}").items["id"][0].as_py()
    assert hovered_item(tab, x=24) == first


def test_tiles_draw_masks_and_matching_objects_stand_out(show, coco):
    tab = show(coco.open(), "id=1&opacity=1&category=dog")
    tile = tab.row()
    scale = tile.shape[0] / 160

    def at(x, y):
        return tuple(tile[round(y * scale), round(x * scale)].tolist())

    assert at(20, 30) == tab.colour("dog")
    faint = 0.2 * np.array(tab.colour("cat")) + 0.8 * np.array(GREY)
    assert at(115, 85) == pytest.approx(faint, abs=2)
    assert at(195, 155) == pytest.approx(GREY, abs=1)  # the far corner: nothing is cropped

    tab.click("Masks")
    tile = tab.row()
    assert at(20, 30) == pytest.approx(GREY, abs=1)


def test_objects_mode_shows_crops_and_opens_on_the_object(show, coco):
    tab = show(coco.open(), "category=car&opacity=1")
    tab.click("Objects")
    side = tab.row().shape[0]
    assert tuple(tab.row()[side // 2, side // 2]) == tab.colour("car")

    tab.page.locator(".grid").click(position={"x": side * 1.5, "y": 30})
    assert (tab.view["item"], tab.view["object"]) == ("3", "31")
    tab.press("ArrowLeft")
    assert (tab.view["item"], tab.view["object"]) == ("2", "22")


@pytest.mark.exhaustive
def test_as_many_categories_as_lvis_has_are_searched(show, tmp_path):
    names = [*(f"kind_{k}" for k in range(1229)), *["street_sign"] * 10]
    tab = show(
        anchorscope.open(write_boxes(tmp_path, [[(name, [9, 9, 50, 50])] for name in names]))
    )
    expect(tab.page.locator(".category")).to_have_count(1230)
    tab.page.get_by_label("Find a category").fill("street sign")
    expect(tab.page.locator(".category:visible")).to_have_count(1)
    tab.press("Enter")
    summary(tab).to_contain_text("10 objects")


@pytest.mark.parametrize(
    ("name", "side", "density"), [("demo-colour", 32, 1), ("demo-digits", 28, 2)]
)
def test_the_wall_shows_exact_pixels(visit, demo_url, demo, name, side, density):
    data = anchorscope.open(demo / name)
    tab = visit(f"{demo_url}{name}?tile={side}", device_scale_factor=density)
    drawn = tab.row()[:, (side + 1) * density :][:, : side * density]
    wanted = data.image(data.items["id"][1].as_py()).reshape(side, side, -1)
    assert (drawn == wanted.repeat(density, 0).repeat(density, 1)).all()


@pytest.mark.exhaustive
def test_thousands_fit_a_screen_in_a_few_requests(visit, demo_url):
    tab = visit(f"{demo_url}demo-digits")
    tab.page.get_by_label("Tile size").fill("0")
    tab.settle()
    grid = tab.page.locator(".grid").bounding_box()
    last = hovered_item(tab, grid["width"] - 50, grid["height"] - 10)
    assert int(last.removeprefix("train/")) > 3000
    requests = tab.page.evaluate("performance.getEntriesByType('resource').map(each => each.name)")
    assert sum("/sheet" in each for each in requests) < 20


@pytest.mark.parametrize("tile", [180, 480])  # the second is taller than an element may be
@pytest.mark.exhaustive
def test_118000_images_jump_anywhere_with_a_small_page(show, tmp_path, tile):
    images = [{"id": k, "file_name": "x.jpg", "width": 640, "height": 480} for k in range(118_000)]
    (tmp_path / "instances.json").write_text(json.dumps({"images": images}))
    tab = show(anchorscope.open(tmp_path), f"tile={tile}")
    grid = tab.page.locator(".grid")

    grid.evaluate("grid => grid.scrollTop = grid.scrollHeight / 2")
    middle = hovered_item(tab.settle())
    assert abs(int(middle) - 59_000) < 20
    assert grid.locator("canvas").count() < 15
    assert hovered_item(tab.go(tab.url), x=22, y=8) == tab.view["at"]
    assert abs(int(tab.view["at"]) - int(middle)) < 6

    grid.evaluate("grid => grid.scrollTop = grid.scrollHeight")
    box = grid.bounding_box()
    assert int(hovered_item(tab.settle(), y=box["height"] - 30)) > 117_993


def test_the_keyboard_reaches_an_image_and_returns_to_it(show, tmp_path):
    write_mnist(tmp_path / "digits", count=200)
    tab = show(anchorscope.open(tmp_path / "digits"))
    tab.press("ArrowRight", "ArrowRight", "Enter")
    assert tab.view == {"item": "test/1"}
    tab.press("ArrowRight", "Escape")
    expect(tab.page.locator(".cursor")).to_contain_text("test/2")
    tab.press("?")
    expect(tab.page.get_by_role("dialog")).to_contain_text("Move through the grid")


def test_a_narrow_window_has_everything(show, coco):
    tab = show(coco.open(), viewport={"width": 380, "height": 700}, color_scheme="dark")
    tab.click("Filters")
    category(tab, "car").click()
    summary(tab).to_contain_text("2 of 4 images")
    tab.click("Filters")
    tab.page.locator(".grid").click(position={"x": 30, "y": 30})
    tab.settle().page.get_by_label("IoU heatmap").check()
    assert tab.page.evaluate(
        "[...document.querySelectorAll('main > *')].every(e => e.scrollWidth <= 380)"
    )


def test_the_category_list_is_one_stop_and_typing_is_one_step_back(show, coco):
    tab = show(coco.open())
    tab.page.get_by_label("Find a category").focus()
    tab.press("Tab", "ArrowDown", "ArrowDown", "Enter")
    assert tab.view == {"category": "dog"}
    tab.press("Tab")
    expect(tab.button("small 1")).to_be_focused()

    for text, found in (("p", "2 of 4"), ("a.p", "1 of 4")):
        tab.page.get_by_label("Search images").fill(text)
        expect(tab.button(f"Remove “{text}”")).to_be_visible()
        summary(tab).to_contain_text(found)
    tab.page.go_back()
    assert tab.view == {"category": "dog"}


def test_a_sort_that_the_menu_does_not_offer_is_not_listed_as_an_attribute(visit, demo_url):
    menu = visit(f"{demo_url}demo-scenes?like=3&sort=-similarity").page.get_by_label("Sort by")
    expect(menu.locator("> option:checked")).to_have_text("Similarity")
    menu.select_option("name")
    expect(menu.locator("[value=similarity]")).to_have_count(0)
