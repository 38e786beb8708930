"""Editing in the grid, the viewer and the findings, with every screen following."""

import re
import zipfile

import pytest
from playwright.sync_api import expect

import anchorscope
from tests.browser.test_accessibility import violations
from tests.changes.versions import Photo, yolo
from tests.samples import GUESSES, write_results

pytestmark = pytest.mark.usefixtures("own_home")


@pytest.fixture
def pets(tmp_path):
    """Sixty images, p00 to p59. Each has one box: a dog in the first forty, and then a cat."""
    photos = [
        Photo(f"p{k:02}", k, [["dog" if k < 40 else "cat", 100, 60, 80, 100]]) for k in range(60)
    ]
    return yolo(tmp_path / "pets", photos)


def edited(path):
    """Each object of the edited dataset, as its image's ID, its category and its box."""
    objects = anchorscope.open(path, edited=True).objects.to_pylist()
    return [(o["item_id"], o["category"], [round(v) for v in o["bbox"]]) for o in objects]


def labelled(path, category):
    return [int(item[-2:]) for item, own, _ in edited(path) if own == category]


def tile(tab, column, row=0):
    """The middle of a square tile, in a grid that is not scrolled."""
    box = tab.page.locator(".grid canvas[data-first='0']").bounding_box()
    side = box["height"] + 4
    return box["x"] + (column + 0.5) * side, box["y"] + (row + 0.5) * side


def click(tab, point, holding=None):
    if holding:
        tab.page.keyboard.down(holding)
    tab.page.mouse.click(*point)
    if holding:
        tab.page.keyboard.up(holding)
    tab.settle()


def drag(tab, start, end):
    tab.page.mouse.move(*start)
    tab.page.mouse.down()
    tab.page.mouse.move(*end, steps=4)
    tab.page.mouse.up()
    tab.settle()


def choose(tab, name):
    tab.page.locator(".picker input").fill(name)
    tab.press("Enter")


def says(tab, text):
    expect(tab.page.locator(".toast")).to_contain_text(text)
    tab.settle()


def test_a_messy_yolo_dataset_leaves_clean(tmp_path, show):
    hole = ["pothole", 40, 40, 60, 50]
    photos = [
        Photo("a", 1, [hole, hole]),
        Photo("a-copy", 1, [hole]),
        Photo("b", 2, [hole, ["Pot_hole", 150, 100, 60, 50]]),
        Photo("c", 3, [["pothole", 280, 100, 70, 50], ["pothole", 50, 50, 0, 30]]),
        Photo("d", 4, [hole], "val"),
        Photo("leak", 2, [hole], "val"),
    ]
    source = yolo(tmp_path / "roads", photos)
    files = {file: file.read_bytes() for file in source.rglob("*.*")}
    tab = show(anchorscope.open(source), "page=findings")
    fixes = tab.page.locator(".heading .offered-fix")
    while fixes.count():
        label = fixes.first.inner_text()
        fixes.first.click()
        expect(tab.page.locator(".dry-run h3")).to_have_text(label)
        assert tab.settle().page.locator(".dry-run canvas").count()
        tab.click("Apply")
    expect(tab.page.locator("#findings h1")).to_contain_text("No")
    expect(tab.page.locator("#pages .pill")).to_be_hidden()

    tab.click("Export…")
    with tab.page.expect_download() as download:
        tab.button("Download the zip").click()
    zipfile.ZipFile(download.value.path()).extractall(tmp_path / "clean")
    clean = anchorscope.open(tmp_path / "clean")
    assert anchorscope.check(clean).num_rows == 0
    assert clean.categories["name"].to_pylist() == ["pothole"]
    assert not list((tmp_path / "clean").rglob("*copy*"))
    assert clean.items["split"].to_pylist() == ["train"] * 3 + ["val"]
    assert sorted([round(v) for v in box] for box in clean.objects["bbox"].to_pylist()) == [
        *[[40, 40, 60, 50]] * 3,
        [150, 100, 60, 50],
        [280, 100, 40, 50],
    ]
    assert files == {file: file.read_bytes() for file in source.rglob("*.*")}


def test_tiles_are_selected_by_clicks_drags_and_keys(pets, show):
    tab = show(anchorscope.open(pets), "mode=objects")
    bar = tab.page.get_by_role("group", name="Edit the selection")
    click(tab, tile(tab, 0), "Control")
    click(tab, tile(tab, 3), "Shift")
    click(tab, tile(tab, 1))
    expect(bar).to_contain_text("3 objects")
    assert violations(tab) == []
    tab.press("L")
    choose(tab, "wolf")
    says(tab, "Relabelled 3 objects as wolf.")
    assert labelled(pets, "wolf") == [0, 2, 3]
    expect(bar).to_be_hidden()
    expect(tab.page.locator(".category", has_text="wolf")).to_contain_text("3")
    expect(tab.page.locator(".version-bar")).to_contain_text("1 edit")
    expect(tab.page.locator("#pages")).to_contain_text("Changes")

    tab.press("Control+z")
    says(tab, "Undone")
    expect(tab.page.locator(".category-list")).not_to_contain_text("wolf")
    tab.press("Control+Shift+z")
    says(tab, "Redone")

    drag(tab, tile(tab, 1), tile(tab, 2, 1))
    expect(bar).to_contain_text("4 objects")
    tab.click("Flag")
    tab.press("Enter")
    says(tab, "Flagged 4 objects")
    tab.press("Escape")
    expect(bar).to_be_hidden()

    tab.page.mouse.move(*tile(tab, 3))
    tab.press("Space", "Shift+ArrowRight", "Shift+ArrowRight", "Delete")
    says(tab, "Removed 3 objects.")
    assert labelled(pets, "dog")[:2] == [1, 6]


def test_a_tap_selects_and_a_filter_is_edited_after_its_dry_run(pets, show):
    phone = {"has_touch": True, "viewport": {"width": 390, "height": 800}}
    tab = show(anchorscope.open(pets), "category=cat", **phone)
    tab.click("Select tiles to edit")
    tab.page.touchscreen.tap(*tile(tab, 0))
    expect(tab.page.locator(".action-bar b")).to_have_text("1 image")
    tab.click("All 20")
    tab.click("Move to split")
    choose(tab, "val")
    expect(tab.page.locator(".dry-run")).to_contain_text("Move 20 images to val")
    assert set(anchorscope.open(pets, edited=True).items["split"].to_pylist()) == {"train"}
    tab.click("Apply")
    tab.click("Filters")
    expect(tab.page.get_by_role("group", name="Split")).to_contain_text("val20")


def test_the_filter_and_the_scroll_position_follow_others_edits(pets, show):
    data = anchorscope.open(pets)
    tab = show(data, "category=dog")
    grid, summary = tab.page.locator(".grid"), tab.page.locator(".summary")
    grid.evaluate("grid => grid.scrollTo(0, 333)")
    tab.settle()
    anchorscope.edit(data, rename=("dog", "cat"))
    expect(summary).to_contain_text("60 objects")
    tab.allow_refusal()
    assert tab.view["category"] == "cat"
    assert grid.evaluate("grid => grid.scrollTop") == 333

    tab.page.locator(".category").hover()
    tab.click("Rename or merge cat")
    choose(tab, "pet")
    says(tab, "Renamed cat to pet.")
    assert tab.view["category"] == "pet"
    tab.press("T")
    expect(tab.page.locator("#stats")).to_contain_text("pet")
    tab.press("Control+z")
    expect(tab.page.locator("#stats")).not_to_contain_text("pet")


def test_a_box_changes_only_when_it_is_saved(pets, show):
    item = edited(pets)[0][0]
    tab = show(anchorscope.open(pets), f"item={item}&zoom=2&x=160&y=120")
    click(tab, tab.on_stage(140, 100))
    drag(tab, tab.on_stage(180, 160), tab.on_stage(200, 170))  # which pans
    tab.press("E", "ArrowLeft", "Escape")
    expect(tab.page.locator(".version-bar")).to_be_hidden()

    tab.press("E")
    drag(tab, tab.on_stage(180, 160), tab.on_stage(200, 170))
    drag(tab, tab.on_stage(140, 100), tab.on_stage(130, 100))
    tab.press("ArrowUp", "Shift+ArrowRight")
    assert violations(tab) == []
    tab.press("Enter")
    says(tab, "Changed 1 box.")
    assert edited(pets)[0] == (item, "dog", [90, 59, 101, 110])

    tab.press("Delete")
    says(tab, "Removed 1 object.")
    tab.press("N")
    drag(tab, tab.on_stage(60, 50), tab.on_stage(-10, 20))
    choose(tab, "ca")
    says(tab, "Added 1 box of cat.")
    assert edited(pets)[0] == (item, "cat", [0, 20, 60, 30])
    expect(tab.page.locator(".object-list")).to_contain_text("cat60×30")

    tab.press("Delete", "Enter")
    says(tab, "Removed 1 image with 1 object.")
    expect(tab.page.locator("#viewer h1")).to_contain_text("p01")
    expect(tab.page.locator("#viewer .position")).to_have_text("1 of 59")


def test_nothing_asks_about_a_removed_image_while_the_next_one_loads(pets, show):
    tab = show(anchorscope.open(pets), "item=train/p00")
    held, asked = tab.hold(re.compile("/image.*p01")), []
    tab.press("Delete")
    tab.page.on("request", lambda request: asked.append(request.url))
    tab.page.keyboard.press("Enter")
    expect(tab.page.locator(".toast")).to_contain_text("Removed 1 image with 1 object.")
    tab.wait_until(lambda: held)
    expect(tab.page.locator("#viewer h1")).to_contain_text("p00")
    tab.page.unroute_all(behavior="ignoreErrors")  # which lets those go that are held
    expect(tab.page.locator("#viewer h1")).to_contain_text("p01")
    assert [url for url in asked if "item=train%2Fp00" in url] == []


def test_a_false_positive_becomes_a_label(coco, show, tmp_path):
    data = coco.open(predictions=write_results(tmp_path / "r.json", GUESSES))
    tab = show(data, "outcome=false-positive&mode=objects&score=0")
    click(tab, tile(tab, 0))
    before = tab.page.locator(".object-list .object").count()
    tab.click("Add as", exact=False)
    says(tab, "Added 1 box")
    expect(tab.page.locator(".object-list .object")).to_have_count(before + 1)


def test_a_small_image_is_relabelled_and_the_map_follows_a_removal(demo, show):
    data = anchorscope.open(demo / "demo-digits")
    first, *_ = data.items.to_pylist()
    tab = show(data, f"item={first['id']}")
    tab.click("Relabel")
    choose(tab, "smudge")
    expect(tab.page.locator(".image-details")).to_contain_text("smudge")
    tab.press("Escape", "v")
    expect(tab.page.locator(".map-legend")).to_contain_text("smudge1")
    anchorscope.edit(data.where(f"id={first['id']}"), remove=True)
    expect(tab.page.locator(".map-legend")).to_contain_text("smudge0")
    tab.settle()


def test_the_original_cannot_be_edited(pets, show):
    data = anchorscope.open(pets)
    anchorscope.edit(data, rename=("dog", "hound"))
    tab = show(data, "category=hound")
    with tab.loading():
        tab.page.get_by_role("link", name="Show original").click()
    expect(tab.page.locator(".version-bar")).to_contain_text("without its 1 edit")
    expect(tab.page.locator(".category-list")).to_contain_text("dog")
    tab.press("Control+a", "ArrowRight", "Enter")
    expect(tab.page.locator(".action-bar, .rename, .edit-panel")).to_have_count(0)


def test_an_edit_is_drawn_before_the_server_answers_and_taken_back_if_it_fails(show, pets):
    tab = show(anchorscope.open(pets), "mode=objects")
    held = tab.hold("**/edits?*")
    click(tab, tile(tab, 0), "Control")
    selected = tab.row()

    def has(category):
        row = tab.row()
        return (row[:, : len(row)] == tab.colour(category)).all(axis=2).any()

    def refuse():
        tab.wait_until(lambda: held).pop().fulfill(status=400, json={"detail": "Refused."})
        expect(tab.button("Remove")).to_be_enabled()
        assert (tab.settle().row() == selected).all()

    tab.click("Relabel")
    choose(tab, "cat")
    assert (has("cat"), has("dog")) == (True, False)
    refuse()
    tab.click("Remove")
    assert (has("cat"), has("dog")) == (False, False)
    refuse()
    tab.allow_refusal()
