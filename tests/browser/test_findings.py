import httpx2
from playwright.sync_api import expect

from tests.label_faults import with_faults
from tests.samples import rectangle


def test_findings_lead_to_their_images_and_copies_lie_side_by_side(show, coco):
    """The sample's four images are the same grey."""
    coco.annotation(22)["bbox"][3] = 0
    (coco.images / "d.png").write_bytes(b"")
    tab = show(coco.open(), "page=findings")
    page = tab.page
    expect(page.get_by_role("heading", level=1)).to_have_text("1 error and 3 warnings")
    expect(page.get_by_role("navigation", name="Pages")).to_contain_text("Findings1")
    pair = page.get_by_role("region", name="Duplicate image").get_by_role("listitem").last
    expect(pair.get_by_role("link")).to_have_text(["val · 3", "val · 1"])

    page.get_by_role("link", name="Open object 22").click()
    expect(page.locator(".object-problems")).to_contain_text("has no area")
    tab.press("Escape")
    page.get_by_role("region", name="Duplicate image").get_by_text("Show in the grid").click()
    expect(page.locator(".browse .summary")).to_contain_text("2 of 4")

    (coco.images / "d.png").write_bytes((coco.images / "a.png").read_bytes())
    tab.press("C")
    tab.click("Check images again")
    expect(page.get_by_role("heading", level=1)).to_have_text("No errors and 4 warnings")


def test_focus_returns_from_a_dialog_to_a_button_that_was_drawn_anew(show, coco, own_home):
    coco.annotation(22)["bbox"][3] = 0
    tab = show(coco.open(), "page=findings")
    tab.click("Flag object 22")
    flags = f"{tab.api}/flags?item=2&object=22"
    httpx2.post(flags, json={"label": "check"}, trust_env=False).raise_for_status()  # a colleague
    redrawn = tab.page.get_by_title("Flag object 22 again")
    expect(redrawn).to_be_attached()
    tab.press("Escape")
    expect(redrawn).to_be_focused()


def test_a_reload_shows_the_files_as_they_are_now(show, coco):
    coco.annotation(22)["bbox"][3] = 0
    photo = coco.images / "d.png"
    away = photo.rename(coco.root / "away")
    tab = show(coco.open(), "page=findings")
    page = tab.page
    count = page.get_by_role("navigation", name="Pages").locator(".pill")
    page.get_by_role("link", name="Open object 22").click()
    expect(count).to_have_attribute("title", "1 error")

    coco.annotation(22)["bbox"][3] = 10
    coco.write()
    page.reload()
    expect(page.locator(".position")).to_have_text("not in the filter")
    expect(page.locator(".object-list li")).to_have_count(3)
    expect(count).to_have_attribute("title", "1 error")

    away.rename(photo)
    tab.go(tab.url.partition("?")[0] + "?item=1")
    expect(count).to_have_attribute("title", "3 warnings")
    expect(page.locator(".image-details")).to_contain_text("repeated as b.png, and 2 more")


def test_boxes_outside_and_of_no_size_are_marked(show, coco):
    """Each image has one car, with no mask. Plain lines would cover few pixels, or none."""
    coco.document["annotations"] = [
        rectangle(1, 1, 9, 900, 70, 20, 20, segmentation=None),
        rectangle(2, 2, 9, 100, 80, 0, 0, segmentation=None),
        rectangle(3, 3, 9, 280, 70, 20, 20, segmentation=None),
    ]
    tab = show(coco.open(), "id=1&layers=boxes")

    def coloured(pixels):
        return (abs(pixels.astype(int) - tab.colour("car")).max(axis=2) < 30).sum()

    assert coloured(tab.row()) > 30
    tab.press("C")
    for number in (1, 2):
        assert coloured(tab.pixels(f"[aria-label='Open object {number}'] canvas")) > 30
    tab.page.get_by_role("link", name="Open object 3").click()
    assert coloured(tab.settle().pixels(".stage")) > 200  # the view takes in the box itself
    tab.press("ArrowLeft", "z")
    assert (tab.view["object"], tab.view["x"]) == ("1", "910")


def test_suspects_show_their_evidence_and_lead_to_the_grid(show, tmp_path):
    tab = show(with_faults(tmp_path), "page=findings")
    page = tab.page
    expect(page.get_by_role("heading", level=1)).to_contain_text("4 labels to review")
    suspects = page.get_by_role("region", name="Label issues")
    expect(suspects.get_by_role("listitem")).to_have_count(4)
    suspects.get_by_role("link", name="Open object 0").click()
    expect(page.locator(".object-problems")).to_contain_text("Labelled horse; the model says cow")
    tab.press("Escape")
    suspects.get_by_role("link", name="Missing label").click()
    missing = page.get_by_role("region", name="Missing label")
    expect(missing.get_by_role("listitem")).to_contain_text("Not labelled; the model says horse")
    missing.get_by_text("Show in the grid").click()
    expect(page.locator(".browse .summary")).to_contain_text("1 false positive")
