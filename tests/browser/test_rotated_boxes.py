import numpy as np
import pytest
from playwright.sync_api import expect

import anchorscope
from tests.test_rotated_boxes import CROSSING, SHIP, yolo


def test_a_rotated_box_is_drawn_and_picked_by_its_own_outline(show, tmp_path):
    tab = show(yolo(tmp_path / "set", SHIP, CROSSING), "item=val/a&layers=boxes&zoom=3&x=100&y=50")
    drawn = tab.image(200, 100, 3)
    assert drawn[3 * 26, 3 * 68] == pytest.approx(tab.colour("ship"), abs=8)
    assert not drawn[3 * 20, 3 * 77].any()  # on the upright box around both

    for point, chosen in ((62, 27), "val/a/0"), ((92, 27), "val/a/1"), ((77, 22), None):
        tab.page.mouse.click(*tab.on_stage(*point))
        assert tab.settle().view.get("object") == chosen


def test_the_offline_page_filters_by_angle_and_own_sides(visit, tmp_path):
    data = yolo(tmp_path / "set", SHIP, CROSSING)
    [file] = anchorscope.export(data, tmp_path / "page.html")

    tab = visit(f"{file.as_uri()}?mode=objects&angle=30..40&aspect=very-wide")
    expect(tab.page.get_by_text("1 object", exact=True).first).to_be_visible()


def test_training_samples_are_plainly_not_offered(show, tmp_path):
    tab = show(yolo(tmp_path / "set", SHIP), "item=val/a&object=val/a/0")
    tab.allow_refusal()
    tab.page.get_by_text("Training samples").click()

    expect(tab.page.get_by_text("not simulated for rotated boxes").first).to_be_visible()


@pytest.mark.usefixtures("own_home")
def test_a_handle_lengthens_a_rotated_box_along_its_own_side(show, tmp_path):
    tab = show(yolo(tmp_path / "set", SHIP), "item=val/a&object=val/a/0&zoom=3&x=100&y=50")
    expect(tab.page.locator(".model-line").last).to_have_text("Candidates only.")
    tab.click("Edit box")
    tab.point(97, 54)
    tab.page.mouse.down()
    tab.point(110, 70)  # 20 along the ship, and 5 across it
    tab.page.mouse.up()
    tab.click("Save")
    expect(tab.page.locator(".box-tool")).to_be_hidden()

    [corners] = anchorscope.open(tmp_path / "set", edited=True).objects["corners"].to_pylist()
    np.testing.assert_allclose(corners, [60, 20, 116, 62, 110, 70, 54, 28], atol=0.5)
