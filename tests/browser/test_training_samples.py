"""An object's training samples in the viewer. Those of Python are the reference."""

import numpy as np
import pytest
from playwright.sync_api import expect

import anchorscope
from anchorscope.web import server
from anchorscope.web.peers import Peer
from anchorscope.web.tokens import tokens_for
from scripts.driving import serving
from tests.browser.test_accessibility import violations
from tests.samples import write_boxes

YOLO, EPOCHS, SEED = "ultralytics-yolo11", 3, 4
RUN = f"recipe={YOLO}&epochs={EPOCHS}&simulation_seed={SEED}"
ITEM, OBJECT = "1", "6"
NAMES = {"matched": "has candidates", "cropped-out": "cropped out", "shrunk": "shrunk"}


@pytest.fixture
def lab(demo_url, visit):
    url = f"{demo_url}demo-scenes?{RUN}&item={ITEM}&object={OBJECT}"
    return lambda view="", **options: visit(f"{url}&{view}", **options)


@pytest.fixture(scope="module")
def boxes(scenes):
    """Each of the object's boxes in training, with its sample."""
    samples = anchorscope.training_samples(scenes, OBJECT, YOLO, EPOCHS, SEED)
    return [(s, row) for s in samples for row in s.objects.to_pylist() if row["id"] == OBJECT]


def place_of(boxes, result):
    return next(k for k, (_, row) in enumerate(boxes) if row["result"] == result)


def test_the_keys_step_through_the_samples_that_were_counted(lab, scenes, boxes):
    table = anchorscope.simulate(scenes, YOLO, EPOCHS, SEED).to_pylist()
    counted, tab = next(row for row in table if row["id"] == OBJECT), lab()
    tab.press("a")
    headline = f"Seen {counted['seen']} times of {counted['offered']}, always with candidates"
    expect(tab.page.locator(".in-training h3")).to_have_text(headline)
    expect(tab.page.locator(".sample-marks .matched")).to_have_count(counted["matched"])

    first = place_of(boxes, "matched")
    for step in range(5):
        place = (first + step) % len(boxes)
        sample, row = boxes[place]
        assert tab.view["training_sample"].split("-")[:2] == sample.name.split("-")
        expect(tab.page.locator(".sample-position")).to_have_text(f"{place + 1} of {len(boxes)}")
        expect(tab.page.locator(".why .verdict")).to_have_text(NAMES[row["result"]])
        expect(tab.page.locator(".object")).to_have_count(len(sample.objects))
        tab.press(".")
    for _ in range(3):
        tab.press("<")
        expect(tab.page.locator(".why .verdict")).to_have_text("has candidates")

    tab.page.go_back()
    assert "training_sample" not in tab.settle().view
    expect(tab.page.locator(".why h2")).to_have_text("Why")


def test_a_read_only_link_shows_the_samples_own_pixels(scenes, boxes, visit, monkeypatch):
    monkeypatch.setattr(server, "peer_of", lambda _: Peer("127.0.0.1"))  # not the owner
    sample, token = boxes[-1][0], tokens_for([scenes]).read
    view = f"{RUN}&item={ITEM}&training_sample={sample.name}&layers=none&zoom=1&token={token}"
    with serving([scenes]) as url:
        tab = visit(f"{url}d/{scenes.name}?{view}")
        expect(tab.button("Flag")).to_have_count(0)
        assert np.array_equal(tab.image(640, 640), sample.image)
        tab.page.locator(f"[data-object='{OBJECT}']").first.click()
        expect(tab.page.locator(".sample-marks a")).to_have_count(len(boxes))
        tab.settle()


def test_a_mark_is_a_link_and_a_zoom_follows_the_object(lab, boxes):
    tab = lab("training_sample=first&layers=boxes,positive,heatmap&pane=levels")
    expect(tab.page.locator(".facet-row canvas")).to_have_count(3)
    tab.press("z")
    zoom, marks = tab.view["zoom"], tab.page.locator(".sample-marks a")
    outside = next(
        k for k, (_, row) in enumerate(boxes) if not all(-200 < at < 700 for at in row["bbox"][:2])
    )
    marks.nth(outside).click()
    assert "zoom" not in tab.settle().view
    expect(tab.page.locator(".explanation")).to_contain_text("It is cropped out")

    last = max(k for k, (_, row) in enumerate(boxes) if row["result"] == "matched")
    assert f"training_sample={boxes[last][0].name}" in marks.nth(last).get_attribute("href")
    marks.nth(last).click()
    view, (x, y, w, h) = tab.settle().view, boxes[last][1]["bbox"]
    assert view["zoom"] == zoom
    assert [float(view[key]) for key in "xy"] == pytest.approx([x + w / 2, y + h / 2], abs=0.02)
    expect(marks.nth(last)).to_have_attribute("aria-current", "true")
    assert violations(tab) == []


def test_an_object_of_another_image_is_chosen_in_the_same_sample(lab, boxes):
    sample = boxes[place_of(boxes, "matched")][0]
    rows = sample.objects.to_pylist()
    other = next(row for row in rows if row["item_id"] != ITEM and row["result"] == "matched")
    tab = lab(f"training_sample={sample.name}")
    tab.page.locator(f"[data-object='{other['id']}']").first.click()
    view = tab.settle().view
    assert (view["item"], view["object"]) == (other["item_id"], other["id"])
    assert view["training_sample"].startswith(sample.name)
    expect(tab.page.locator(".explanation")).to_contain_text(f"has {other['positives']} candidate")


def test_objects_that_are_never_seen_say_why(tmp_path, show):
    thin, outside = ("wire", [300, 300, 1.2, 30]), ("wire", [9000, 0, 5, 5])
    folder = write_boxes(tmp_path / "wires", [[thin], [thin], [outside]], (640, 640))
    tab = show(anchorscope.open(folder), f"{RUN}&training=never-seen&mode=objects&item=1&object=1")
    panel = tab.page.locator(".in-training")
    expect(panel).to_contain_text("Offered 12 times, and never seen")
    expect(panel).to_contain_text("drops boxes with a side of 2 px or less")
    tab.click("Training samples")
    expect(tab.page.locator(".why .verdict")).to_have_text("shrunk")
    tab.press("ArrowRight")  # the next object of the filter opens in its own samples
    expect(tab.page.locator(".why .verdict")).to_have_text("shrunk")
    assert tab.view["object"] == "2"

    tab.go(tab.url.partition("?")[0] + f"?{RUN}&item=3&object=3&training_sample=first")
    expect(panel).to_contain_text("In no training sample")
    expect(panel).to_contain_text("Training skips this whole image")


def test_a_change_of_recipe_keeps_the_object_in_a_sample(lab):
    tab = lab("training_sample=first")
    tab.page.locator(".recipe-head select").select_option("torchvision-retinanet")
    expect(tab.page.locator(".in-training h3")).to_contain_text(f"Seen {EPOCHS} times of {EPOCHS}")
    expect(tab.page.locator(".sample-marks [aria-current]")).to_have_count(1)
    expect(tab.settle().page.locator(".explanation")).to_contain_text("px in this sample")


def test_a_sample_with_a_validation_image_says_why(scenes, demo_url, visit, lab):
    first = scenes.where("split=val").objects.to_pylist()[0]
    view = f"{RUN}&item={first['item_id']}&object={first['id']}&training_sample=first"
    images = visit(f"{demo_url}demo-scenes?{view}").page.locator(".sample-images")
    expect(images).to_contain_text("so that objects in val get figures too")
    expect(images.locator("li", has_text="val,").first).to_be_visible()

    alone = lab("set=augmentation.mosaic=0&training_sample=first").page.locator(".sample-images")
    expect(alone.locator("li")).to_have_count(1)
    expect(alone).not_to_contain_text("leak")
