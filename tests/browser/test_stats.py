import re

import numpy as np
import pytest
from playwright.sync_api import expect

import anchorscope
from tests.browser.test_sharing import MARKUP
from tests.formats.test_mask_images import drawn, opened
from tests.samples import write_mnist


def chart(tab, name):
    return tab.page.get_by_role("region", name=name, exact=True)


def test_marks_lead_to_the_grid_and_back(coco, show):
    coco.document["categories"][2]["name"] = MARKUP
    tab = show(coco.open(), "page=stats&category=dog&category=cat&match=all")
    headline, summary = tab.page.locator(".stats h1"), tab.page.locator(".browse .summary")
    expect(headline).to_have_text("4 objects of 2 categories in 2 images")
    expect(chart(tab, "Top pairs")).to_contain_text(MARKUP)

    small = chart(tab, "Box size").get_by_role("link", name="Size small: 1 object")
    small.click()
    expect(summary).to_have_text("1 of 4 images · 1 object")
    expect(tab.page.locator(".browse .chip").last).to_have_text("among: dog and cat")
    assert tab.view["mode"] == "objects"
    tab.page.go_back()
    expect(small).to_be_focused()

    chart(tab, "Box centres").get_by_role("link").first.focus()
    tab.press("ArrowRight")
    expect(tab.page.locator(".tip")).to_have_text("35–40% across, 35–40% down: 1 object")
    tab.press("Enter")
    expect(tab.page.locator(".browse .chips")).to_contain_text("centre 35%–40% across")
    tab.press("T")  # the tab takes the mark's filter back
    expect(headline).to_have_text("4 objects of 2 categories in 2 images")

    tab.page.locator(".stats").get_by_role("button", name="Clear", exact=True).click()
    tab.page.locator(".stats").get_by_label("Only one size").select_option("large")
    expect(headline).to_have_text("2 objects of 2 categories in 2 images")
    chart(tab, "Image sizes").get_by_role("link").first.click()
    assert tab.view == {"size": "large", "image_width": "200", "image_height": "160"}


def test_figures_to_normalise_by(tmp_path, show):
    pixels, _ = write_mnist(tmp_path / "digits", "train-", 9)
    write_mnist(tmp_path / "digits")
    permissions = ["clipboard-read", "clipboard-write"]
    tab = show(anchorscope.open(tmp_path / "digits"), "page=stats", permissions=permissions)
    channels = chart(tab, "Channel mean and standard deviation")
    expect(channels).to_contain_text("15 images: 9 in train, 6 in test")
    channels.get_by_role("link", name="Use the training split").click()
    expect(channels).to_contain_text("the training split’s 9 images")
    channels.get_by_role("button", name="Copy").first.click()
    mean, deviation = np.mean(pixels / 255), np.std(pixels / 255)
    assert (
        tab.page.evaluate("navigator.clipboard.readText()")
        == f"transforms.Normalize(mean=[{mean:.4f}], std=[{deviation:.4f}])"
    )
    chart(tab, "Mean images").get_by_role("link", name="2: 3 images").click()
    expect(tab.page.locator(".browse .summary")).to_contain_text("3 of 15 images")


@pytest.mark.exhaustive
def test_an_offline_page_filters_by_place_and_size_as_the_server_does(scenes, tmp_path, visit):
    data = scenes.where("split=train")
    [file] = anchorscope.export(data, tmp_path / "train.html")
    for query in (
        "centre_x=0.25..<0.5&centre_y=0.5..&image_width=640&image_height=..<480",
        "category=person&size=small&crowd=false&among=category=person,car%26match=all",
    ):
        tab, wanted = visit(f"{file.as_uri()}?{query}", offline=True), data.where(query)
        assert 0 < len(wanted) < 48
        expect(tab.page.locator(".summary")).to_have_text(
            re.compile(f"^{len(wanted)} of 48 images · {len(wanted.objects)} object")
        )
        expect(tab.page.get_by_role("link", name="Stats")).to_have_count(0)


def test_masks_give_pixels_by_class_and_weights(tmp_path, show):
    opened(tmp_path / "pets", drawn(), drawn(1, 255), classes_txt=f"background\ncat\n{MARKUP}")
    tab = show(anchorscope.open(tmp_path / "pets"), "page=stats")
    rows = chart(tab, "Pixels by class").locator("tbody tr")
    expect(rows).to_contain_text(["background84.0%", "cat8.0%", f"{MARKUP}4.0%", "void4.0%"])
    expect(chart(tab, "Class weights")).to_contain_text("torch.tensor([0.0952, 1, 1])")
    rows.nth(2).get_by_role("link").first.click()
    expect(tab.page.locator(".browse .summary")).to_have_text("1 of 2 images · 1 object")
