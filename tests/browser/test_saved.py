"""Editing notes, a label's tables, and importing another dataset's work."""

import csv

import pytest
from playwright.sync_api import expect

import anchorscope
from tests.saved.saving import Page, write_split

pytestmark = pytest.mark.usefixtures("own_home")


def test_a_note_is_edited_and_restored_and_each_table_has_what_is_counted(coco, show):
    page = Page(coco.root)
    page.flag("not a bicycle", item=2)
    page.flag("", item=1, object=12)
    tab = show(coco.open(), "item=2")
    tab.click("Edit the note of “check”")
    tab.page.keyboard.type(" at all")
    tab.click("Save")
    expect(tab.page.locator(".flag p")).to_have_text("not a bicycle at all")
    tab.click("Undo")
    expect(tab.page.locator(".flag p")).to_have_text("not a bicycle")

    tab.press("Escape", "V")
    expect(tab.page.get_by_role("region", name="Deleted")).to_contain_text("not a bicycle at all")
    expect(tab.page.locator("#views")).to_contain_text("1 image and 1 object")
    for mode, own in (("Images", "2"), ("Objects", "12")):
        with tab.page.expect_download() as download:
            tab.page.get_by_role("link", name=f"{mode} as CSV: check").click()
        with download.value.path().open(encoding="utf-8-sig") as file:
            assert [row["id"] for row in csv.DictReader(file)] == [own]


@pytest.mark.exhaustive
def test_another_datasets_file_is_imported_only_on_request(tmp_path, show):
    (other := Page(write_split(tmp_path / "a" / "train", 1))).do_work("a")
    (file := tmp_path / "saved.json").write_bytes(other.client.get("saved.json").content)
    tab = show(anchorscope.open(write_split(tmp_path / "cats", 2)), "page=views")
    with tab.page.expect_file_chooser() as chooser:
        tab.click("Import…")
    chooser.value.set_files(file)
    expect(tab.page.get_by_role("dialog")).to_contain_text("saved for “train”")
    assert Page(tmp_path / "cats").saved["views"] == []
    tab.click("Add it to cats")
    expect(tab.page.get_by_role("link", name="a view")).to_be_visible()


@pytest.mark.exhaustive
def test_a_copy_gets_its_originals_work_in_one_click(tmp_path, show):
    Page(original := write_split(tmp_path / "original", 1)).do_work("a")
    tab = show(anchorscope.open(write_split(tmp_path / "copy", 1)), "page=views")
    offers = tab.page.get_by_role("region", name="Saved work that may belong here")
    expect(offers).to_contain_text("1 view and 2 flags")
    tab.click(f"Add the work of {original}")
    expect(tab.page.get_by_role("link", name="a view")).to_be_visible()
    expect(offers).to_have_count(0)
