"""A folder of images without labels."""

import pytest
from PIL import Image
from playwright.sync_api import expect

import anchorscope
from tests.formats.small_datasets import write_files
from tests.models.graphs import SIDE, yolo

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.fixture
def shots(tmp_path):
    return write_files(tmp_path / "shots", {"1.jpg": Image.new("RGB", (SIDE, SIDE), "white")})


def test_the_pages_say_that_there_are_no_labels(shots, show):
    page = show(anchorscope.open(shots)).page
    expect(page.locator("#banners")).to_contain_text("These images have no labels")
    for name, text in ("anchors", "Anchors need labels"), ("predictions", "--model best.onnx"):
        page.keyboard.press(f"Shift+{name[0].upper()}")
        expect(page.locator(f"#{name}")).to_contain_text(text)


def test_a_detectors_predictions_are_shown_and_not_scored(shots, show, tmp_path):
    data = anchorscope.open(shots, model=yolo(tmp_path / "best.onnx"))
    page = show(data, "page=predictions").page
    expect(page.locator("#predictions")).to_contain_text("Scores need labels", timeout=30_000)
    page.goto(f"{page.url.partition('?')[0]}?item=1")
    expect(page.locator("#viewer")).to_contain_text("cat 0.")


def test_a_dropped_detectors_predictions_become_labels(shots, show, tmp_path):
    tab = show(anchorscope.open(shots), "item=1&recipe=ultralytics-yolo11")
    tab.page.locator(".model-line input[type=file]").last.set_input_files(yolo(tmp_path / "a.onnx"))
    expect(tab.page.locator(".pass.done")).to_be_attached(timeout=30_000)
    tab.page.reload()
    tab.page.locator("#viewer").get_by_text("cat 0.").first.click()
    tab.click("Add as cat")
    expect(tab.page.get_by_role("list", name="Objects")).to_contain_text("cat")
    assert anchorscope.open(shots, edited=True).objects["category"].to_pylist() == ["cat"]
    expect(tab.page.locator("#browse")).to_contain_text("1 image · 1 object")
