"""The top bar's entries, and the demo's way through them."""

from dataclasses import replace

import pytest
from PIL import Image
from playwright.sync_api import expect

import anchorscope
from scripts.driving import serving

PAGES = ["browse", "stats", "findings", "anchors", "predictions", "changes", "views"]


def entries(tab, which=""):
    return [link.get_attribute("data-key") for link in tab.page.locator(f"#pages > a{which}").all()]


@pytest.mark.parametrize(("view", "marked"), [("", "browse"), ("&label_issue=any", "findings")])
def test_a_review_marks_the_page_that_leads_to_it_and_adds_no_entry(show, coco, view, marked):
    data = coco.open()
    tab = show(data, f"page=review&against={data.name}{view}")
    assert entries(tab) == PAGES
    assert entries(tab, "[aria-current]") == [marked]


def test_six_entries_fit_one_row_of_a_phone(show, coco):
    tab = show(coco.open(), viewport={"width": 360, "height": 740})
    tops = [link.bounding_box()["y"] for link in tab.page.locator("#pages > a").all()]
    assert tops == [tops[0]] * 6


def test_plain_images_get_no_page_or_figure_that_needs_labels(show, demo, tmp_path):
    for file in sorted((demo / "demo-scenes" / "val").iterdir())[:3]:
        (tmp_path / file.name).write_bytes(file.read_bytes())
    tab = show(anchorscope.open(tmp_path), "page=stats")
    assert "anchors" not in entries(tab)
    expect(tab.page.locator("#stats h1")).to_have_text("3 images, with no labels")
    tab.page.get_by_role("link", name="Check for faults").click()
    expect(tab.page.locator("#findings h1")).to_have_text("Nothing wrong was found")
    expect(tab.page.locator("#findings")).not_to_contain_text("Label issues")


def test_plain_images_are_filtered_by_their_size(show, tmp_path):
    for number, size in enumerate([(40, 30), (80, 30), (80, 60)]):
        Image.new("RGB", size).save(tmp_path / f"{number}.png")
    tab = show(anchorscope.open(tmp_path))
    for field, value, left in (("Lowest image width", "50", 2), ("Highest image height", "30", 1)):
        tab.page.get_by_label(field).fill(value)
        expect(tab.page.locator(".summary")).to_contain_text(f"{left} of 3 images")


def with_two_runs(demo):
    runs = {name: demo / "demo" / "runs" / f"{name}.json" for name in ("baseline", "new")}
    return anchorscope.open(demo / "demo", predictions=runs)


def test_two_runs_fit_the_toolbar_of_a_laptop_and_are_named_where_they_apply(show, demo):
    tab = show(with_two_runs(demo), viewport={"width": 1280, "height": 800})
    tops = [tab.button(name).bounding_box()["y"] for name in ("Map", "Objects", "Shuffle")]
    assert tops[0] < tops[1] == pytest.approx(tops[2], abs=4)
    assert tab.page.locator(".browse > .toolbar").bounding_box()["height"] < 100
    tab.click("Share")
    expect(tab.button("One HTML file", exact=False)).to_contain_text("and the predictions")
    expect(tab.page.locator(".extent")).to_have_text(
        "These files hold only the filter (val): 30 of 63 images, with 357 objects."
    )
    tab.go(tab.url + "&item=1")
    expect(tab.page.get_by_text("The run “new” does not cover the train split.")).to_be_visible()


def test_the_demo_leads_from_its_runs_to_its_wrong_labels(visit, demo):
    workspace = with_two_runs(demo).workspace
    with serving([replace(workspace, synthetic=True)]) as url:
        page = visit(url).page
        page.get_by_role("link", name="two runs to compare").click()
        expect(page.locator("#predictions h1").first).to_contain_text("new is better than baseline")
        expect(page.get_by_role("heading", name="By light")).to_be_visible()
        page.get_by_role("link", name="wrong labels").click()
        expect(page.locator(".suspects")).to_contain_text("Labelled bus; the model says car")
        page.goto("about:blank")


def test_the_table_of_what_to_change_keeps_its_columns_under_their_titles(show, scenes):
    tab = show(scenes, "page=anchors&report=training&epochs=1")
    head, body = (tab.page.locator(f".decisions > {part}") for part in ("thead", "tbody"))
    assert head.bounding_box()["x"] == body.bounding_box()["x"]


def test_on_a_small_laptop_the_grids_tools_take_two_rows_at_most(visit, demo_url):
    tab = visit(f"{demo_url}demo-scenes", viewport={"width": 1200, "height": 700})
    assert tab.page.locator(".browse > .toolbar").bounding_box()["height"] < 100
