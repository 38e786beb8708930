"""Links, saved views, flags and the viewer's PNG."""

import csv
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import anchorscope
from tests.samples import GUESSES, write_results

pytestmark = pytest.mark.usefixtures("own_home")
CLIPBOARD = {"permissions": ["clipboard-read"]}
MARKUP = "<img src=x onerror=alert(1)>"


def copied(tab, name):
    tab.click(name)
    return tab.page.evaluate("navigator.clipboard.readText()")


@pytest.mark.exhaustive
def test_a_copied_link_gives_the_same_view_on_a_server_with_another_folder(
    coco, serve, visit, tmp_path
):
    first = serve(coco.open())
    tab = visit(f"{first}?category=dog&sort=-area&recipe=yolov5&set=matching.limit=3", **CLIPBOARD)
    tab.press("ArrowRight", "Enter", "ArrowDown", "h", "p", "+", "Shift+ArrowLeft")
    pixels, why = tab.pixels(".stage"), tab.page.locator(".explanation").text_content()
    tab.click("Share")
    link = copied(tab, "Copy: Link")
    assert copied(tab, "Copy: Command") == (
        "anchorscope explain pets --object 21 --recipe yolov5 --set matching.limit=3"
    )

    second = serve(anchorscope.open(shutil.copytree(coco.root, tmp_path / "copy" / "pets")))
    other = visit(link.replace(first, second))
    np.testing.assert_array_equal(other.pixels(".stage"), pixels)
    expect(other.page.locator(".explanation")).to_have_text(why)
    expect(other.page.locator(".position")).to_have_text("1 of 2")


def test_a_view_is_saved_opened_renamed_deleted_and_restored(coco, show, visit):
    tab = show(coco.open(), "category=car&mode=objects", **CLIPBOARD)
    tab.click("Share")
    tab.page.get_by_label("Name", exact=True).fill(MARKUP)
    tab.page.get_by_label("Note").fill(MARKUP)
    tab.click("Save and get a short link")
    other = visit(copied(tab, "Copy: Short link"))
    assert other.view == {"category": "car", "mode": "objects"}
    expect(other.page.locator(".banner")).to_have_text(f"Saved view “{MARKUP}”. {MARKUP}")

    other.press("V")
    expect(other.page.locator(".entries b")).to_have_text(MARKUP)
    other.click(f"Edit {MARKUP}")
    other.page.keyboard.type("Cars")
    other.press("Enter")
    other.click("Delete Cars")
    expect(other.page.get_by_role("link", name="Cars")).to_have_count(0)
    other.click("Undo")
    expect(other.page.get_by_role("region", name="Views", exact=True).last).to_contain_text("Cars")
    expect(other.page.locator(".entries p")).to_have_text(MARKUP)


def test_flagging_one_and_many_and_filtering_by_flag(coco, show):
    data = coco.open()
    tab = show(data, "item=2&object=22")
    tab.press("F")
    tab.page.get_by_label("Note").fill(MARKUP)
    tab.page.get_by_role("dialog").get_by_role("button", name="Flag", exact=True).click()
    expect(tab.page.locator(".flag :is(.head, p)")).to_have_text(["wrong label car 22", MARKUP])

    tab.press("Escape")
    corners = tab.row()[2]
    assert (np.abs(corners - np.array([255, 178, 36])).sum(axis=1) < 5).any()
    tab.click("dog 2")
    tab.press("F")
    tab.click("check")
    tab.press("Enter")
    assert data.where("flag=check").items["id"].to_pylist() == ["1", "2"]
    tab.click("Remove dog")
    tab.click("wrong label 1")
    expect(tab.page.locator(".summary")).to_have_text("1 of 4 images · 1 object")


def test_a_dialog_closes_on_its_backdrop_but_not_when_a_selection_is_dragged_there(coco, show):
    tab = show(coco.open(), "item=2")
    tab.press("F")
    dialog, mouse = tab.page.get_by_role("dialog"), tab.page.mouse
    dialog.get_by_label("Note").fill("half written")
    dialog.get_by_label("Note").hover()
    mouse.down()
    mouse.move(5, 300)
    mouse.up()
    expect(dialog.get_by_label("Note")).to_have_value("half written")
    mouse.click(5, 300)
    expect(dialog).to_have_count(0)


def test_a_table_from_the_anchors_page_has_the_audit(worked, show):
    tab = show(worked, "page=anchors&recipe=mmdet-faster-rcnn&category=dot")
    tab.click("Share")
    with tab.page.expect_download() as download:
        tab.button("CSV", exact=False).click()
    rows = csv.DictReader(download.value.path().read_text().splitlines())
    assert [(row["id"], row["verdict"]) for row in rows] == [
        ("3", "unreachable"),
        ("7", "unreachable"),
    ]


def test_the_viewers_png_is_the_stage_with_a_legend(coco, show):
    tab = show(coco.open(), "item=1&zoom=2&x=100&y=80&layers=masks,heatmap")
    with tab.page.expect_download() as download:
        tab.click("PNG")
    saved = np.array(Image.open(download.value.path()).convert("RGB"))
    np.testing.assert_array_equal(saved[12:332, 12:412], tab.image(200, 160, zoom=2))
    legend = {tuple(pixel) for pixel in saved[344:].reshape(-1, 3).tolist()}
    assert {tab.colour("dog"), tab.colour("cat")} <= legend
    assert tab.colour("car") not in legend


def saved_file(tab, name):
    with tab.page.expect_download() as download:
        tab.button(name, exact=False).click()
    return download.value.path().read_text("utf-8")


def test_the_menus_table_of_false_positives_has_the_predictions(coco, show, tmp_path):
    data = coco.open(predictions=write_results(tmp_path / "found.json", GUESSES))
    tab = show(data, "outcome=wrong-class&score=0.1")
    tab.click("Share")
    [row] = csv.DictReader(saved_file(tab, "CSV").splitlines())
    assert (row["category"], row["object_category"], row["score"]) == ("dog", "cat", "0.7")


def test_a_report_holds_no_local_path(coco, show, tmp_path):
    coco.document["images"][0]["file_name"] = "C:\\Users\\Kim Lee\\lost.png"
    coco.document["images"][1]["file_name"] = str(tmp_path / "gone.png")
    tab = show(coco.open(), "page=findings&kind=missing-image")
    expect(tab.page.locator("#findings")).to_contain_text("Kim Lee")
    tab.click("Share")
    report = saved_file(tab, "This report")
    assert "lost.png" in report
    assert not re.search(f"Kim|Lee|{tmp_path.name}", report)


def test_a_yolo_dataset_opens_under_a_yolo_recipe(demo_url, visit):
    tab = visit(f"{demo_url}demo-drone?item=train/0001&tab=recipe&layers=boxes,positive")
    with tab.page.expect_download() as download:
        tab.page.get_by_role("link", name="Save").click()
    assert 'preset = "ultralytics-yolo11"' in download.value.path().read_text()
    tab.click("Snippet")
    expect(tab.page.locator("dialog pre")).to_contain_text("yolo train")
    assert "recipe" not in tab.view
