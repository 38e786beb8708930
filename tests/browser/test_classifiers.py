"""A classifier's page, its tiles and its panels."""

import numpy as np
import pytest
from playwright.sync_api import expect

import anchorscope
from tests.browser.test_accessibility import violations
from tests.samples import idx_bytes

WRONG, RIGHT = (0xB3, 0x20, 0x2A), (0x30, 0x34, 0x3D)


@pytest.fixture(scope="module")
def digits(demo):
    """The demo's digits with its two runs, and each run's classes as plain NumPy gives them."""
    files = {name: demo / "demo-digits" / "runs" / f"{name}.npy" for name in ("baseline", "new")}
    data = anchorscope.open(demo / "demo-digits", predictions=files)
    labels = np.array(data.items["category"].to_pylist(), int)
    return data, labels, *(np.load(file).argmax(axis=1) for file in files.values())


def follow(tab, link):
    link.click()
    tab.settle()
    return tab.page.locator(".summary b")


def test_from_the_matrix_to_an_image_and_back(digits, show):
    data, labels, old, new = digits
    tab = show(data, "page=predictions")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("new is better than baseline")
    assert violations(tab) == []
    count = ((labels == 4) & (new == 9)).sum()
    cell = tab.page.locator(".together").get_by_role("link", name="4, predicted as 9")
    expect(follow(tab, cell)).to_have_text(f"{count} of 6,000 images")
    assert tuple(tab.row()[-1, 0]) == WRONG
    tab.press("ArrowRight", "Enter")
    classes = tab.page.get_by_label("Top classes").first
    expect(classes.locator(".name").first).to_have_text("9")
    expect(classes.locator(".of-label .name")).to_have_text("4")

    tab.press("P")
    broken = ((old == labels) & (new != labels)).sum()
    link = tab.page.get_by_role("link", name=f"broke {broken}")
    expect(follow(tab, link)).to_have_text(f"{broken} of 6,000 images")
    assert "predicted" not in tab.view


def test_the_grid_opens_on_the_test_split_and_filters(digits, show):
    data, labels, _, new = digits
    tab = show(data)
    tab.click("Right", exact=False)
    right = (labels == new)[-1000:].sum()
    expect(tab.page.locator(".summary b")).to_have_text(f"{right} of 6,000 images")
    assert tuple(tab.row()[-1, 0]) == RIGHT
    tab.press("P")  # the page would otherwise say 100%
    expect(tab.page.locator(".twelve b").first).to_have_text(f"{right / 10:.2f}%")


def test_many_classes_and_a_dropped_file(tmp_path, show):
    labels = np.arange(200, dtype=np.uint8) // 2
    (root := tmp_path / "many").mkdir()
    (root / "t10k-images-idx3-ubyte").write_bytes(idx_bytes(np.zeros((200, 28, 28), np.uint8)))
    (root / "t10k-labels-idx1-ubyte").write_bytes(idx_bytes(labels))
    np.save(tmp_path / "short.npy", labels[:150])
    np.save(tmp_path / "run.npy", np.where(labels < 60, (labels + 30) % 100, labels))
    tab = show(anchorscope.open(root))
    assert tuple(tab.row()[-1, 0]) == tab.colour("0")  # the label, with no run

    tab.press("P")
    picker = tab.page.locator(".predictions input[type=file]")
    picker.set_input_files(tmp_path / "short.npy")
    expect(tab.page.get_by_role("dialog")).to_contain_text("150 rows, which fits no split")
    tab.allow_refusal()
    tab.press("Escape")
    picker.set_input_files(tmp_path / "run.npy")
    expect(tab.page.get_by_role("heading", level=1)).to_contain_text("Accuracy is 40.00%")
    tab.page.get_by_label("Find a class").fill("55")
    tab.press("Enter")
    expect(tab.page.locator(".together > .label")).to_have_text(["55", "25", "85", "others"])

    overview = tab.page.locator(".overview")
    overview.scroll_into_view_if_needed()
    box = overview.bounding_box()
    spot = box["x"] + 0.705 * box["width"], box["y"] + 0.405 * box["width"]
    tab.page.mouse.move(*spot)
    tab.page.mouse.click(*spot)
    assert (tab.view["category"], tab.view["predicted"]) == ("40", "70")


def test_a_dropped_classifier_is_compared_with_the_results_that_are_open(show, tmp_path, own_home):
    pytest.importorskip("onnx")
    from tests.models.test_classifiers import by_colour

    pixels = np.zeros((9, 8, 8, 3), np.uint8)
    pixels[range(9), :, :, labels := np.arange(9) % 3] = 255
    np.savez(tmp_path / "rgb.npz", x_test=pixels, y_test=labels)
    np.save(tmp_path / "zeros.npy", np.zeros(9, int))
    data = anchorscope.open(tmp_path / "rgb.npz", predictions=tmp_path / "zeros.npy")
    page = show(data, "page=predictions").page
    model = by_colour(tmp_path / "best.onnx", task="classify")
    page.locator(".results-file input[type=file]").set_input_files(model)
    expect(page.get_by_role("heading", level=1)).to_have_text("best.onnx is better than zeros.npy")
    page.get_by_role("button", name="Model: best.onnx").click()
    expect(page.get_by_role("dialog")).to_contain_text("It has run on all 9 images.")
    page.get_by_role("button", name="Remove").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Accuracy is 33.33%")
