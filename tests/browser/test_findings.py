from playwright.sync_api import expect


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
