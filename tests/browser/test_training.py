"""The Training report, and a simulation's fields in the grid."""

import re

import pytest
from playwright.sync_api import expect

import anchorscope
from tests.browser.test_audit import follow, headline
from tests.browser.test_files import _DROP
from tests.samples import GUESSES, poles, write_boxes, write_results

YOLO = "recipe=ultralytics-yolo11"
STILL = YOLO + "".join(f"&set=augmentation.{name}=0" for name in ("mosaic", "scale", "translate"))
TRAINING = "page=anchors&report=training"


@pytest.fixture
def dots(tmp_path):
    """At 640 px one object is under the trainer's 2 px, and two more are under 4 px."""
    things = [("dot", [9, 9, side, side]) for side in (1.5, 3, 3.5)] + [("car", [99, 99, 50, 50])]
    return anchorscope.open(write_boxes(tmp_path / "dots", [things], (640, 640)))


def chart(tab, name):
    return tab.settle().page.get_by_role("region", name=name)


def chips(tab):
    return tab.settle().page.locator(".browse .chip").all_text_contents()


def test_from_the_audit_to_the_objects_that_are_lost_and_the_change_that_gains_them(show, dots):
    assert "candidate," in repr(anchorscope.assign(dots, "1", "ultralytics-yolo11"))
    tab = show(dots, f"page=anchors&{STILL}")
    page = tab.page
    expect(headline(tab)).to_have_text(re.compile("75.0% of 4 objects are under 8 px in the input"))
    assert "matched" not in page.locator(".anchors .reports").inner_text()
    follow(tab, chart(tab, "By short side").get_by_role("link", name="2–4 px: 2 objects").first)

    page.get_by_role("link", name="See how often training sees them").click()
    expect(headline(tab)).to_have_text("1 object (25.0%) is never seen in 10 epochs")
    follow(tab, headline(tab).get_by_role("link"))
    follow(tab, chart(tab, "Where objects are lost").get_by_text("1 object"))
    table = chart(tab, "What to change")
    expect(table).to_contain_text("“imgsz 960” gains 1 object")
    follow(tab, table.get_by_role("link", name="imgsz 960: 1 object gained"))
    follow(tab, table.get_by_role("link", name="imgsz 1280: 1 object under 4 px"))

    tab.click("Snippet: imgsz 960")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("yolo train .*imgsz=960"))
    with page.expect_download() as saved:
        tab.click("Download")
    assert saved.value.suggested_filename.endswith(".sh")
    tab.press("Escape")
    page.get_by_role("link", name="Apply: imgsz 960").click()
    expect(headline(tab)).to_contain_text("Every object has candidates at least half the time")
    follow(tab, table.get_by_role("link", name="The other recipe: 1 object lost"))


def test_the_grid_simulates_only_when_asked_and_keeps_the_epochs(serve, visit, dots):
    tab = visit("about:blank")
    page, asked = tab.page, []
    page.on("request", lambda request: asked.append(request.url))
    tab.go(f"{serve(dots)}?{STILL}&mode=objects&verdict=matched&epochs=3")
    assert chips(tab) == ["has candidates"]
    assert not [url for url in asked if "simulation" in url]

    page.get_by_text("Training: seen and lost").click()
    never = page.get_by_role("group", name="By training").get_by_role("button", name="never seen")
    expect(never).to_have_text("never seen1")
    never.click()
    assert chips(tab) == ["has candidates", "never seen"]
    expect(page.locator(".browse .summary")).to_contain_text(re.compile("1 object .* in 3 epochs"))
    page.locator(".grid").focus()
    tab.press("ArrowRight")
    expect(page.locator(".cursor")).to_contain_text("1.5 px in the input · seen 0 times · shrunk")
    tab.press("Enter")
    assert "training_sample" in tab.view

    for epochs in (3, 5):
        query = f"{STILL}&mode=objects&caption=seen&epochs={epochs}"
        tiles = page.request.get(f"{tab.api}/tiles?{query}")
        assert [tile["caption"] for tile in tiles.json()] == ["0", *[str(epochs)] * 3]


def test_an_estimate_comes_first(serve, visit, tmp_path):
    image = [("dot", [9 + 6 * k, 9, 1.5 if k < 25 else 5, 5]) for k in range(100)]
    data = anchorscope.open(write_boxes(tmp_path / "many", [image] * 60, (640, 640)))
    tab = visit(f"{serve(data)}?page=anchors&{STILL}&epochs=2")
    held = tab.hold(re.compile(r"/simulation\?(?!.*estimate=2500&)"))
    tab.hold(re.compile(r"/simulation/options"))  # or the whole result may be there first
    tab.button("Training").click()
    lead = tab.page.locator(".headline:visible")
    expect(lead).to_contain_text("About 25.0% of objects are never seen")
    expect(lead).to_contain_text("estimate from 50 of 60 images")
    tab.wait_until(lambda: held)[0].continue_()
    expect(lead).to_contain_text("1,500 objects (25.0%) are never seen")
    expect(lead).not_to_contain_text("estimate")


def test_tiles_and_an_args_yaml(show, tmp_path):
    # Tiles of 640 px start at 0, 512 and 640: none holds all of the bus.
    things = [("dot", [9, 9, 3, 3]), ("bus", [300, 99, 700, 90])]
    data = anchorscope.open(write_boxes(tmp_path / "wide", [things], (1280, 1280)))
    tab = show(data, TRAINING)
    text = "task: detect\nmodel: yolo11s.pt\nimgsz: 640\nmosaic: 0.0\nscale: 0.0\ntranslate: 0.0\n"
    tab.page.evaluate(_DROP, [["args.yaml", text + "augmentations: [Rotate]\n"]])
    expect(tab.page.get_by_role("dialog").or_(tab.page.locator(".toast:visible"))).to_be_visible()
    tab.press("Escape")
    expect(headline(tab)).to_contain_text("1 object (50.0%) is never seen")
    expect(tab.page.locator(".reports .problem:visible")).to_contain_text("Albumentations")

    tab.page.locator(".anchors").get_by_label("Cut images into tiles").check()
    tiles = chart(tab, "What tiles of 640 px do")
    expect(tiles).to_contain_text("they gain 1 object and lose no object")
    expect(tiles.get_by_role("row", name="cut")).to_contain_text("50.0%")
    follow(tab, tiles.get_by_role("link", name="1 object gained"))
    tab.click("Export the tiles…")
    expect(tab.page.get_by_label("Cut the images into tiles of 640 px")).to_be_checked()
    expect(tab.page.get_by_role("dialog")).to_contain_text("none of the selected images was found")
    tab.allow_refusal()  # since this dataset has no image files


def test_the_editor_writes_transforms_that_the_server_reads(show, dots):
    tab = show(dots, f"{TRAINING}&recipe=torchvision-ssd300")
    page, side = tab.page, tab.page.locator(".anchors .sidebar")
    described = chart(tab, "How training treats")
    side.get_by_text("3. flip").click()
    side.get_by_label("direction").select_option("vertical")
    expect(described).to_contain_text("zoom-out, IoU crop, vertical flip")
    side.get_by_label("direction").select_option("horizontal")
    assert "set" not in tab.view
    tab.button("Move up").click()
    side.get_by_label("Add a transform").select_option("crop")
    page.reload()
    expect(described).to_contain_text(re.compile("zoom-out, horizontal flip, IoU crop, .*crop"))

    side.get_by_label("Kind").select_option("yolov5")
    side.get_by_label("scale, typed", exact=True).fill("0.9")
    tab.press("Enter")
    expect(described).to_contain_text("mosaic 1, scale 0.9")
    assert tab.view["set"] == "augmentation.kind=yolov5,augmentation.scale=0.9"


@pytest.mark.usefixtures("short_search")
def test_anchors_are_fitted_under_the_augmentation(show, tmp_path):
    tab = show(anchorscope.open(write_boxes(tmp_path / "poles", poles())), f"{TRAINING}&epochs=4")
    tab.click("Add fitted anchors")
    follow(tab, tab.page.get_by_role("link", name=re.compile("Fitted anchors: .* gained")))
    tab.click("Fit anchors")
    expect(tab.page.get_by_label("Under the augmentation")).to_be_checked()
    expect(tab.page.locator(".reports:visible")).to_contain_text("The fit was on training samples")


def test_a_size_goes_only_where_it_applies(show, coco, tmp_path):
    results = write_results(tmp_path / "results.json", GUESSES)
    tab = show(coco.open(predictions=results), "size=small")

    def go(name):
        tab.page.get_by_role("navigation").get_by_role("link", name=name).click()
        return tab.settle().view.get("size")

    assert [go("Anchors"), go("Stats"), go("Browse")] == ["small"] * 3
    assert go("Predictions") is None
    expect(tab.page.locator(".toast")).to_contain_text("the filter by size was removed")
    tab.page.go_back()
    assert tab.settle().view["size"] == "small"

    # A size that a mark has set is taken back on the way to any page of charts.
    for name in ("Predictions", "Anchors"):
        tab.go(f"{tab.url.partition('?')[0]}?page=predictions&recipe=yolov5")
        tab.page.locator(".recall a.label").first.click()
        assert tab.settle().view["size"] == "small"
        assert go(name) is None
        expect(tab.page.locator(".toast")).to_be_hidden()
