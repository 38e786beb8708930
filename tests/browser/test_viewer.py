import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import anchorscope
from tests.samples import GREY, rectangle

CENTRED = "zoom=3&x=100&y=80"


def test_any_mask_is_drawn_pixel_for_pixel(show, coco):
    # Noise has holes, islands, corners that touch, and runs that wrap from column to column.
    pixels = np.random.default_rng(0).random((160, 200)) < 0.5
    counts = coco_mask.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
    rle = {"size": [160, 200], "counts": counts}
    coco.document["annotations"] = [rectangle(1, 1, 7, 0, 0, 200, 160, segmentation=rle)]
    tab = show(
        coco.open(),
        "item=1&layers=masks&opacity=1&zoom=4&x=100&y=80",
        viewport={"width": 1600, "height": 900},
    )
    assert np.array_equal(
        (tab.image(200, 160, 4)[2::4, 2::4] == tab.colour("dog")).all(axis=2), pixels
    )


@pytest.mark.parametrize("crowd", [0, 1])
def test_masks_are_pycocotools_own(visit, demo_url, scenes_json, crowd):
    reference = COCO(scenes_json)
    of_kind = reference.loadAnns(reference.getAnnIds(iscrowd=crowd))
    annotation = max(of_kind, key=lambda each: each["area"])
    category = reference.cats[annotation["category_id"]]
    beside = reference.imgToAnns[annotation["image_id"]]
    masks = np.array([reference.annToMask(each) for each in beside])
    same = np.array([each["category_id"] == category["id"] for each in beside])
    wanted, clear = masks[same].any(axis=0), ~masks[~same].any(axis=0)
    assert (reference.annToMask(annotation) & clear).sum() > 500

    height, width = wanted.shape
    view = f"item={annotation['image_id']}&layers=masks&opacity=1&zoom=4"
    tab = visit(f"{demo_url}demo-scenes?{view}", viewport={"width": 3300, "height": 2800})
    drawn = (tab.image(width, height, 4)[2::4, 2::4] == tab.colour(category["name"])).all(axis=2)
    assert np.array_equal(drawn & clear, wanted & clear)


def test_opacity_boxes_and_labels(show, coco):
    coco.document["annotations"].append(rectangle(13, 1, 9, 62, 24, 5, 5, segmentation=[]))
    tab = show(coco.open(), f"item=1&{CENTRED}")
    tab.page.get_by_label("Mask opacity").fill("0.5")
    drawn = tab.settle().image(200, 160, 3)
    assert drawn[255, 345] == pytest.approx((np.array(tab.colour("cat")) + GREY) / 2, abs=1.5)

    tab.press("m")
    drawn = tab.image(200, 160, 3)
    assert tuple(drawn[255, 345]) == GREY
    assert drawn[255, 180] == pytest.approx(0.75 * np.array(tab.colour("cat")) + 25, abs=3)
    # The cat's tag would go above its top-left corner, where the tiny car is.
    assert (drawn[75:84, 189:198] == GREY).all()
    assert (drawn[74:88, 490:508] == tab.colour("cat")).all(axis=2).any()


def test_the_list_and_the_image_are_linked_both_ways(show, coco):
    tab = show(coco.open(), f"item=2&{CENTRED}")
    row = tab.page.locator("[data-object='22']")
    tab.point(160, 25)
    expect(row).to_contain_class("hovered")
    tab.page.mouse.click(*tab.on_stage(160, 25))
    expect(row).to_have_attribute("aria-pressed", "true")
    assert tab.view["object"] == "22"

    def dog_has_a_white_edge():
        return (tab.settle().image(200, 160, 3)[150, 26:34] > 235).all(axis=1).any()

    assert not dog_has_a_white_edge()
    tab.page.locator("[data-object='21']").hover()
    assert dog_has_a_white_edge()


def test_raw_records_and_licence(visit, demo_url, scenes_json):
    document = json.loads(scenes_json.read_text())
    image = document["images"][0]
    licence = next(each for each in document["licenses"] if each["id"] == image["license"])
    annotation = next(each for each in document["annotations"] if each["image_id"] == image["id"])
    tab = visit(f"{demo_url}demo-scenes?item={image['id']}&object={annotation['id']}")

    expect(tab.page.get_by_role("link", name=licence["name"])).to_have_attribute(
        "href", licence["url"]
    )
    for title, record in (("Raw annotation", annotation), ("Raw record", image)):
        tab.page.get_by_text(title).click()
        fields = tab.page.locator("details", has_text=title)
        expect(fields.locator("dt")).to_have_text(list(record))
        assert [json.loads(text) for text in fields.locator("dd").all_text_contents()] == list(
            record.values()
        )


def test_zoom_and_pan_keep_the_point_under_the_pointer(show, coco):
    tab = show(coco.open(), f"item=1&{CENTRED}")
    near = np.array(tab.on_stage(20.5, 30.5))
    start = tuple(near.round())  # browsers report whole pixels
    point = (20.5, 30.5) + (start - near) / 3
    tab.page.mouse.move(*start)
    tab.page.mouse.wheel(0, -1200)
    tab.settle()
    assert float(tab.view["zoom"]) > 30
    assert tab.on_stage(*point) == pytest.approx(start, abs=1.5)
    expect(tab.page.locator(".readout")).to_have_text("x 20 y 30 R 100 G 100 B 100")

    tab.page.mouse.down()
    tab.page.mouse.move(start[0] + 90, start[1] + 40, steps=3)
    tab.page.mouse.up()
    assert tab.on_stage(*point) == pytest.approx((start[0] + 90, start[1] + 40), abs=2)
    tab.press("0")
    assert tab.view == {"item": "1"}


def test_next_and_previous_stay_in_the_filter(show, coco):
    tab = show(coco.open(), "category=car&item=2")
    expect(tab.button("Previous")).to_be_disabled()
    tab.click("Next")
    expect(tab.page.locator(".position")).to_have_text("2 of 2")
    expect(tab.page.get_by_role("heading", name="c.png")).to_be_visible()


def test_cifar_values_and_channels(visit, demo_url, demo):
    wanted = anchorscope.open(demo / "demo-colour").image("test/3")
    tab = visit(f"{demo_url}demo-colour?item=test/3&zoom=10&x=16&y=16")
    assert np.array_equal(tab.image(32, 32, 10)[5::10, 5::10], wanted)
    tab.point(7.5, 20.5)
    expect(tab.page.locator(".readout")).to_have_text(
        "x 7 y 20 R {} G {} B {}".format(*wanted[20, 7])
    )
    tab.click("green")
    assert (tab.image(32, 32, 10)[5::10, 5::10] == wanted[:, :, 1:2]).all()


def test_mnist_values(visit, demo_url, demo):
    wanted = anchorscope.open(demo / "demo-digits").image("test/0")
    tab = visit(f"{demo_url}demo-digits?item=test/0&zoom=10&x=14&y=14")
    y, x = np.argwhere(wanted > 100)[0]
    tab.point(x + 0.5, y + 0.5)
    expect(tab.page.locator(".readout")).to_have_text(f"x {x} y {y} value {wanted[y, x]}")


def test_a_missing_image_keeps_its_annotations(show, coco):
    (coco.images / "a.png").unlink()
    tab = show(coco.open(), f"item=1&opacity=1&{CENTRED}")
    expect(tab.page.locator(".problem")).to_contain_text("a.png is not in the folder")
    assert tuple(tab.image(200, 160, 3)[255, 345]) == tab.colour("cat")
    tab.press("Escape")
    assert (tab.row() == tab.colour("cat")).all(axis=2).sum() > 5000


def test_a_large_photo_has_its_true_pixels_and_values(show, coco):
    pixels = np.tile(np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8), (40, 40, 1))
    Image.fromarray(pixels).save(coco.images / "a.png", compress_level=1)
    coco.document["images"][0] |= {"width": 2800, "height": 2000}
    tab = show(coco.open(), "item=1&layers=none&zoom=4&x=2560&y=1536")  # where four tiles meet
    assert np.array_equal(tab.image(100, 80, 4)[::4, ::4], pixels[1496:1576, 2510:2610])
    tab.point(2561.5, 1530.5)
    red, green, blue = pixels[1530, 2561]
    expect(tab.page.locator(".readout")).to_have_text(f"x 2561 y 1530 R {red} G {green} B {blue}")


def test_a_large_photo_that_is_missing_stays_a_placeholder(show, coco):
    (coco.images / "a.png").unlink()
    coco.document["images"][0] |= {"width": 2800, "height": 2000}
    tab = show(coco.open(), "item=1&layers=none&zoom=4&x=2560&y=1536")
    tab.point(2561.5, 1530.5)
    expect(tab.page.locator(".readout")).to_have_text("x 2561 y 1530")


def test_a_crowd_is_drawn_where_it_is_and_listed_to_its_end(show, coco):
    places = [(x, y) for y in range(0, 160, 8) for x in range(0, 200, 8)]
    coco.document["annotations"] = [
        rectangle(number, 1, 7, x, y, 4, 4) for number, (x, y) in enumerate(places, 1)
    ]
    tab = show(coco.open(), f"item=1&layers=masks&opacity=1&{CENTRED}")

    def tinted():
        return (tab.image(200, 160, 3)[1::3, 1::3] == tab.colour("dog")).all(axis=2)

    filled = (np.arange(160)[:, None] % 8 < 4) & (np.arange(200) % 8 < 4)
    assert np.array_equal(tinted(), filled)
    x, y = tab.on_stage(102, 86)  # between objects
    tab.page.mouse.move(x, y)
    tab.page.mouse.down()
    tab.page.mouse.move(x + 12, y)
    tab.page.mouse.up()
    tab.settle()
    assert np.array_equal(tinted()[:, 4:], filled[:, :-4])

    rows = tab.page.locator(".objects .object")
    assert rows.count() < 100
    tab.press("ArrowUp")
    expect(rows.last).to_have_attribute("data-object", "500")
    expect(rows.last).to_have_attribute("aria-pressed", "true")
    expect(rows.last).to_be_in_viewport()
