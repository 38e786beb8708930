"""The export dialog."""

import json
import shutil
import zipfile

import pytest
from PIL import Image
from playwright.sync_api import expect

import anchorscope
from tests.samples import rectangle

pytestmark = pytest.mark.usefixtures("own_home")


def opened(tab, format):
    tab.click("Share")
    tab.click(f"{format}…", exact=False)
    return tab.page.get_by_role("dialog", name="Export a dataset")


def saved(tab):
    with tab.page.expect_download() as download:
        tab.button("Download the", exact=False).click()
    return download.value.path()


def test_it_lists_what_is_lost_and_then_saves_the_edited_dataset(coco, show):
    Image.new("L", (200, 160)).save(coco.images / "d.png")  # the others are copies of each other
    anchorscope.edit(data := coco.open(), rename=("dog", "hound"))
    tab = show(data)
    dialog = opened(tab, "YOLO")
    expect(dialog).to_contain_text("4 images with 5 objects")
    expect(dialog).to_contain_text("1 crowd")
    expect(tab.button("Segment")).to_have_attribute("aria-pressed", "true")
    tab.click("Detect")
    expect(dialog).to_contain_text("no place for the masks of 5 objects")
    dialog.get_by_label("Make a new train and val split").check()
    expect(dialog).to_contain_text("in train")
    with zipfile.ZipFile(saved(tab)) as archive:
        assert "hound" in archive.read("data.yaml").decode()
        assert {"edits.json", "NOTES.txt"} <= set(archive.namelist())
    tab.click("Pose")
    expect(dialog).to_contain_text("has no keypoints")
    expect(tab.button("Download the zip")).to_be_disabled()
    tab.allow_refusal()


def test_it_counts_each_choice_of_objects_and_saves_the_chosen(coco, show):
    coco.document["annotations"].append(rectangle(13, 1, 7, 0, 50, 100, 100))
    tab = show(coco.open(), "category=dog&size=small")
    choices = opened(tab, "COCO JSON").locator(".kept label")
    expect(choices).to_have_text(
        ["All objects of the chosen categories2", "All objects3", "Only those that match1"]
    )
    for place, kept in enumerate([[11, 13], [11, 12, 13], [11]]):
        choices.nth(place).click()
        written = json.loads(saved(tab).read_text())["annotations"]
        assert sorted(each["id"] for each in written) == kept
    expect(tab.page.locator(".kept")).to_contain_text("leaves 1 object unlabelled")


def test_it_cuts_the_images_into_the_recipes_tiles(coco, show):
    tab = show(coco.open(), "category=dog&set=tiling.size=120")
    dialog = opened(tab, "COCO JSON")
    assert len(json.loads(saved(tab).read_text())["images"]) == 8
    dialog.get_by_label("Cut the images into tiles of 120 px").uncheck()
    assert len(json.loads(saved(tab).read_text())["images"]) == 2


def test_a_filter_can_be_set_aside_and_the_file_is_named_by_what_it_holds(coco, show, tmp_path):
    tab = show(coco.open(), "category=dog", viewport={"width": 1280, "height": 600})
    dialog = opened(tab, "COCO JSON")
    expect(tab.button("Download the JSON")).to_be_in_viewport()
    for choice, images, name in (
        ("The whole dataset, of 4 images", 4, "pets.json"),
        ("Only those of the filter", 2, "pets-dog.json"),
    ):
        dialog.get_by_label(choice).check()
        file = tab.download(tab.button("Download the JSON").click, tmp_path)
        assert (len(json.loads(file.read_text())["images"]), file.name) == (images, name)


def test_the_split_that_the_page_chose_for_predictions_is_not_exported_unasked(
    demo, serve, visit, tmp_path
):
    results = tmp_path / "results.json"
    whole = anchorscope.open(demo / "demo-scenes")
    val = whole.where("split=val")
    document = json.loads((demo / "demo-scenes/annotations/instances_val.json").read_text())
    results.write_text(json.dumps([own | {"score": 0.9} for own in document["annotations"]]))
    copy = shutil.copytree(demo / "demo-scenes", tmp_path / "scenes")  # the demo opens whole
    tab = visit(serve(anchorscope.open(copy, predictions=results)))
    assert tab.view["split"] == "val"

    tab.click("Share")
    expect(tab.page.locator(".extent")).to_contain_text(
        f"only the filter (val): {len(val)} of {len(whole)} images"
    )
    tab.click("YOLO…", exact=False)
    outcome = tab.page.locator(".exporting .outcome")
    expect(outcome).to_contain_text(f"{len(whole)} images with")
    expect(outcome).not_to_contain_text("filter")
    tab.page.get_by_label("Only those of the filter (val)").check()
    expect(outcome).to_contain_text(f"{len(val)} images with")
    expect(outcome).to_contain_text("Everything outside the filter (val).")
