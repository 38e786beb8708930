"""Labelled images that lie in files: neither packed, nor with objects."""

import numpy as np
from PIL import Image
from playwright.sync_api import expect

import anchorscope
from tests.formats.classification.containers import images, write_folders


def test_grid_viewer_and_the_offline_file(tmp_path, show):
    root = write_folders(tmp_path / "pets", ["cat/1.png", "dog/1.png", "dog/2.jpeg"])
    [small] = images(1, (20, 30, 3))
    Image.fromarray(small).save(root / "dog/1.png")
    Image.new("RGB", (1600, 1200), (0, 200, 0)).save(root / "cat/1.png")
    data = anchorscope.open(root)

    tab = show(data)
    row = tab.row()
    assert tuple(row[-2, 1]) == tab.colour("cat")  # the label's tag
    assert np.abs(row[40, 100] - np.array([0, 200, 0])).max() < 4
    tab.page.get_by_label("Sort by").select_option("Image size")
    tab.settle().press("ArrowRight", "Enter")
    expect(tab.page.locator("h1.name")).to_have_text("dog/1.png")
    expect(tab.page.get_by_text("to see every value")).to_be_visible()

    [file] = anchorscope.export(data.where("id=cat/1,dog/1"), tmp_path / "pets.html")
    tab.go(f"{file.as_uri()}?item=dog/1&zoom=1&x=15&y=10")
    np.testing.assert_array_equal(tab.image(30, 20), small)
    tab.press("ArrowLeft")
    expect(tab.page.locator(".image-details")).to_contain_text("1600×1200")
    expect(tab.page.get_by_text("to see every value")).to_be_hidden()  # it was compressed
