"""Attributes and negation in the sidebar, the chips, the reports and the exported page."""

import numpy as np
import pytest
from playwright.sync_api import expect

import anchorscope
from tests.attributes.weather import write_coco


def streets(tmp_path, **options):
    return anchorscope.open(write_coco(tmp_path / "streets" / "instances.json"), **options)


def test_filtering_negating_sorting_and_captions(show, tmp_path):
    tab = show(streets(tmp_path, attributes={"<b>x</b>": ["<i>", "&=", "<i>", None]}))
    page, summary = tab.page, tab.page.locator(".toolbar .summary").first
    page.locator(".attribute summary", has_text="<b>x</b>").click()
    tab.click("&= 1")
    expect(summary).to_have_text("1 of 4 images · 1 object")
    tab.button("Negate <b>x</b>: &=").focus()
    tab.press("Enter")
    expect(page.locator(".browse .chip").first).to_have_text("<b>x</b>: not &=")
    expect(summary).to_have_text("3 of 4 images · 4 objects")
    assert tab.view == {"attr.<b>x</b>!": "&="}

    plain = tab.row()
    page.get_by_label("Caption").select_option("attr.weather")
    assert not np.array_equal(tab.settle().row(), plain)
    page.get_by_label("Sort by").select_option("attr.camera.iso")
    assert tab.settle().view["sort"] == "attr.camera.iso"

    tab.go(f"{tab.url}&size!=small&and=category%3Dcar&object_id=101,102")
    expect(page.locator(".browse .chip")).to_have_text(
        ["not small", "object 101", "object 102", "and car", "<b>x</b>: not &="]
    )
    expect(summary).to_have_text("1 of 4 images · 1 object")
    tab.click("Clear")
    assert tab.view == {"caption": "attr.weather", "sort": "attr.camera.iso"}


def test_commas_ranges_and_the_viewer(show, tmp_path):
    table = {"sky": ["a", "b", "a, b", None], "loss": [0.25, 1.0, 2.0, 3.0]}
    tab = show(streets(tmp_path, attributes=table), "attr.sky=a,b")
    page = tab.page
    expect(page.locator(".browse .chip")).to_have_text(["sky: a", "sky: b"])
    tab.click("a, b 1")
    expect(page.locator(".toolbar .summary").first).to_contain_text("3 of 4 images")
    expect(page.locator(".browse .chip")).to_have_text(["sky: a", "sky: b", "sky: a, b"])

    base = tab.url.partition("?")[0]
    ends = page.locator(".facet", has_text="per image").locator("input")
    for ranges, low, high in [("3..5,1..<3", "1", "5"), ("1,3..5", "", "")]:
        tab.go(f"{base}?objects={ranges}")
        expect(ends.first).to_have_value(low)
        expect(ends.last).to_have_value(high)

    tab.go(f"{base}?item=1")
    expect(page.locator(".image-details .facts").last.locator("> *")).to_have_text(
        ["sky", "a", "loss", "0.25"]
    )


def test_a_row_of_a_report_opens_what_it_counts(show, tmp_path):
    def guess(image, category, x, score):
        return {"image_id": image, "category_id": category, "bbox": [x, 10, 90, 90], "score": score}

    # In the rain, F1 is highest with the score of 0.2. On all the images it is highest without.
    results = [guess(1, 1, 0, 0.9), guess(1, 2, 100, 0.2), *(guess(4, 1, 0, 0.3) for _ in range(9))]
    tab = show(streets(tmp_path, predictions=results), "page=predictions&attr.weather=rain")
    page = tab.page
    expect(page.locator(".headline")).to_contain_text("where F1 is highest: 2 true positives")
    page.get_by_label("By", exact=True).select_option("attr.occluded")
    row = page.locator(".chart", has_text="By occluded").locator("tr", has_text="true").last
    expect(row.locator("td")).to_have_text(["", "50.0", "2", "1", "0", "1"])
    row.get_by_role("link").last.click()
    expect(page.locator(".toolbar .summary").first).to_have_text("1 of 4 images · 1 object")

    tab.go(f"{tab.url.partition('?')[0]}?page=anchors&attr.tags=night&group=attr.tags")
    page.get_by_role("link", name="city: 2 objects", exact=True).click()
    expect(page.locator(".toolbar .summary").first).to_have_text("1 of 4 images · 2 objects")


def test_an_exported_page_negates_and_says_what_it_cannot_do(visit, tmp_path):
    with pytest.warns(UserWarning, match="4 images could not be included"):
        [file] = anchorscope.export(streets(tmp_path), tmp_path / "page.html")
    tab = visit(f"{file.as_uri()}?category!=bus&object_id!=101&id!=2")
    expect(tab.page.locator(".toolbar .summary").first).to_have_text("1 of 4 images · 1 object")
    tab.go(f"{file.as_uri()}?attr.weather=rain")
    expect(tab.page.locator(".cover").first).to_contain_text(
        "This file cannot filter by attr.weather"
    )


def test_the_sidebar_says_that_keys_are_left_out(show, tmp_path):
    file = write_coco(tmp_path / "wide" / "wide.json", [{f"k{k}": k for k in range(201)}], [])
    notice = show(anchorscope.open(file)).page.locator(".attributes .problem")
    expect(notice).to_contain_text("The later ones, such as 'k200', are not attributes.")


@pytest.mark.parametrize("width", [1200, 1400, 1700])
def test_a_further_chip_moves_no_control(show, tmp_path, width):
    tab = show(streets(tmp_path), viewport={"width": width, "height": 900})
    tools = tab.page.locator(".browse .tools")
    before = tools.bounding_box()
    for choice in ("medium", "single", "car"):
        tab.page.locator(".sidebar").first.get_by_role("button", name=choice).first.click()
        tab.settle()
        assert tools.bounding_box() == before
    expect(tab.page.locator(".browse .chip")).to_have_count(3)
