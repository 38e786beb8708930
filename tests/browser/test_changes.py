import httpx2
import pytest
from playwright.sync_api import expect

import anchorscope
from scripts.driving import serving
from tests.browser.test_accessibility import violations
from tests.changes.versions import Photo, coco, yolo

pytestmark = pytest.mark.usefixtures("own_home")


def count_link(tab, name):
    return tab.page.get_by_role("navigation", name="Kinds of change").get_by_role("link", name=name)


def test_each_count_opens_its_crops_and_each_crop_its_viewer(tmp_path, visit):
    boxes = [[30 * (k % 10), 60 * (k // 10), 20, 40] for k in range(30)]
    old = [Photo("a", 1, [["dog", *box] for box in boxes]), Photo("gone", 2)]
    new = [Photo("a", 1, [["cat" if k else "dog", *box] for k, box in enumerate(boxes)])]
    versions = yolo(tmp_path / "v2", new), coco(tmp_path / "v1", old)
    with serving(map(anchorscope.open, versions)) as url:
        tab = visit(f"{url}d/v2")
        page, crops = tab.page, tab.page.locator(".change")
        expect(page.locator("#pages")).not_to_contain_text("Changes")
        page.get_by_title("Choose another dataset").click()
        page.get_by_role("link", name="Compare with another dataset").click()
        page.get_by_label("The old version").select_option("v1")
        expect(page.locator("#changes h1")).to_have_text("29 objects relabelled; 1 image removed")

        count_link(tab, "Objects relabelled").click()
        expect(crops).to_have_count(24)
        page.get_by_role("link", name="Next").first.click()
        expect(crops).to_have_count(5)
        assert tab.view == {
            "page": "changes",
            "against": "v1",
            "diff": "relabelled",
            "diff_page": "2",
        }
        tab.go(tab.url)
        expect(crops.first).to_contain_text("BeforedogAftercat")
        # The two sides are one part of one photo, under outlines of two colours.
        before, after = (tab.pixels(f".change canvas >> nth={k}").astype(int) for k in (0, 1))
        assert before.std() > 5
        assert 0 < (abs(before - after).max(axis=2) > 30).mean() < 0.2

        crops.first.get_by_role("link", name="After").click()
        assert tab.settle().view["object"].endswith("a/25")
        tab.press("Escape", "Escape")
        with tab.loading():
            crops.first.get_by_role("link", name="Before").click()
        assert tab.url == f"{url}d/v1?item=1&object=26"
        page.close()


def test_an_edit_shows_its_own_crops_and_is_undone_and_redone(coco, show):
    data = coco.open()
    anchorscope.edit(data.where("category=dog"), relabel="wolf", author="Ada")
    anchorscope.edit(data.where("id=3"), remove="images", author="Ada")
    tab = show(data)
    page, answer = tab.page, tab.page.locator("#changes h1")
    page.get_by_role("link", name="Changes", exact=True).click()
    expect(answer).to_have_text("1 object removed and 2 relabelled; 1 image removed")

    relabelling = page.locator(".edit-list li").last
    expect(relabelling).to_contain_text("Ada")
    relabelling.get_by_role("link").click()
    expect(answer).to_have_text("2 objects relabelled")
    expect(page.locator(".change")).to_have_count(2)
    assert violations(tab.settle()) == []
    page.get_by_role("link", name="Show all changes").click()

    relabelling.get_by_role("button", name="Undo").click()
    expect(answer).to_have_text("1 object removed; 1 image removed")
    relabelling.get_by_role("button", name="Redo").click()
    expect(answer).to_have_text("1 object removed and 2 relabelled; 1 image removed")

    with tab.loading():
        page.locator(".change").first.get_by_role("link", name="Before").click()
    assert tab.view == {"item": "3", "object": "31", "original": "true"}
    expect(page.locator("#viewer")).to_contain_text("c.png")
    expect(page.locator("#banners")).not_to_contain_text("ignored")


def test_what_loaded_between_a_colleagues_undo_and_redo_is_loaded_again(coco, show):
    data = coco.open()
    anchorscope.edit(data.where("category=dog"), relabel="wolf", author="Ada")
    tab = show(data)
    tab.hold("**/revision*")  # the page asks only every few seconds
    httpx2.post(f"{tab.api}/edits/undo", json={}, trust_env=False).raise_for_status()
    tab.page.get_by_role("link", name="Changes", exact=True).click()
    expect(tab.page.locator("#changes")).to_contain_text("No changes")
    httpx2.post(f"{tab.api}/edits/redo", json={}, trust_env=False).raise_for_status()
    tab.page.unroute_all(behavior="ignoreErrors")
    expect(tab.page.locator("#changes h1")).to_have_text("2 objects relabelled")


def test_the_other_screens_follow_an_undo(coco, show):
    data = coco.open()
    anchorscope.edit(data.where("category=dog"), relabel="wolf")
    tab = show(data, "page=changes")
    tab.click("Undo", exact=False)
    expect(tab.page.locator("#changes")).to_contain_text("No changes")
    tab.page.get_by_role("link", name="Browse").click()
    expect(tab.page.locator("#browse")).not_to_contain_text("wolf")
    expect(tab.page.locator("#browse")).to_contain_text("dog")


@pytest.mark.filterwarnings("ignore:.* is read without")
def test_a_conflict_is_shown_with_its_edit_and_before_an_export(tmp_path, show):
    photos = [Photo(name, k, [["dog", 9, 9, 50, 50]]) for k, name in enumerate("ab")]
    root = yolo(tmp_path / "pets", photos)
    anchorscope.edit(anchorscope.open(root), relabel="cat")
    (root / "labels/train/b.txt").write_text("0 0.5 0.5 0.1 0.1")
    tab = show(anchorscope.open(root), "page=changes", viewport={"width": 360, "height": 800})
    expect(tab.page.locator(".version-bar")).to_contain_text("1 in conflict")
    expect(tab.page.locator(".edit-list li")).to_contain_text(
        "Not applied to 1 of 2, since the files have changed: images/train/b.png"
    )
    assert tab.page.locator("#pages").evaluate("own => own.scrollWidth <= own.clientWidth")
    tab.click("Export…")
    expect(tab.page.get_by_role("dialog")).to_contain_text("Not applied in full")
