"""The choice among a table's readings."""

import pytest
from playwright.sync_api import expect

import anchorscope
from anchorscope.formats.opening import open_dataset
from tests.formats.sidecar_samples import objects, write
from tests.formats.test_tables import AMBIGUOUS, PHOTOS


def test_a_reading_is_previewed_chosen_remembered_and_changed(tmp_path, show):
    root = write(tmp_path / "pets", PHOTOS | {"train.csv": AMBIGUOUS})
    tab = show(open_dataset(root, can_ask=True))
    figures = tab.page.locator(".readings figure")
    expect(figures).to_have_count(2)
    for figure, width in zip(figures.all(), (50, 40), strict=True):
        photo, box = (figure.locator(own).bounding_box() for own in ("canvas", ".box"))
        assert 200 * box["width"] / photo["width"] == pytest.approx(width, abs=0.5)
    tab.click("Another photo")
    expect(figures.first).to_contain_text("dog")

    with tab.loading():
        tab.button("Use xyxy").click()
    expect(tab.page.locator(".banner")).to_have_count(0)
    assert objects(anchorscope.open(root))[0]["bbox"] == [10, 20, 40, 40]

    tab.page.get_by_title("Choose another dataset").click()
    tab.page.get_by_text("How the table is read").click()
    with tab.loading():
        tab.button("Use xywh").click()
    assert objects(anchorscope.open(root / "train.csv"))[0]["bbox"] == [10, 20, 50, 60]
