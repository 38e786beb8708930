"""What is on the page follows every change, and nothing acts without being shown."""

from playwright.sync_api import expect

_GO = """async (changes) => (await loadModule("anchorscope/core/context.js")).state.go(changes)"""
_FLAG = """async (item) => {
  const { changeSaved } = await loadModule("anchorscope/saved/store.js");
  await changeSaved("POST", "flags", item, { label: "check" });
}"""


def go(tab, changes):
    tab.page.evaluate(_GO, changes)
    tab.settle()


def test_counts_follow_the_recipe_and_the_flags(show, worked, own_home):
    """Image 1 has a matched, an outbid and a rescued object. The last has an IoU of 0.06."""
    tab = show(worked, "item=1&verdict=matched")
    page = tab.page
    tally = page.locator(".objects .heading .tally")
    expect(tally).to_have_text("1 of 3 in the filter")
    go(tab, {"set": ["matching.low=0.01", "matching.high=0.05"]})
    expect(tally).to_have_text("2 of 3 in the filter")
    expect(page.locator(".object-list")).not_to_contain_text("rescued")

    go(tab, {"set": "matching.high=7"})
    expect(page.locator(".filter-problem")).to_contain_text("The filter is not applied")
    expect(tally).to_have_text("3")
    tab.allow_refusal()

    go(tab, {"set": None, "verdict": None, "flag": "check"})
    expect(tally).to_have_text("0 of 3 in the filter")
    page.evaluate(_FLAG, {"item": "1", "object": "2"})
    expect(tally).to_have_text("1 of 3 in the filter")

    go(tab, {"item": None, "page": "stats"})
    expect(page.locator(".stats .headline")).to_contain_text("1 object")
    page.evaluate(_FLAG, {"item": "1", "object": "3"})
    expect(page.locator(".stats .headline")).to_contain_text("2 objects")
    go(tab, {"verdict": "outbid"})
    expect(page.locator(".stats .settings-note")).to_contain_text("with the recipe torchvision")


def test_match_is_shown_for_as_long_as_it_acts(show, coco):
    tab = show(coco.open(), "page=stats&category=cat&supercategory=vehicle&match=none")
    page = tab.page
    chips, menu = page.locator(".stats .chip"), page.get_by_label("Only one category")
    expect(menu.locator("option:checked")).to_have_text("As in the filter")
    menu.select_option("dog")
    expect(chips).to_have_text(["dog"])
    expect(page.locator(".stats .headline")).to_contain_text("2 objects")

    go(tab, {"supercategory": "vehicle", "match": "all"})
    expect(chips).to_have_text(["dog", "and vehicle (group)"])
    for _ in range(2):
        chips.first.click()
    assert tab.view == {"page": "stats"}


def test_marks_of_the_audit_open_what_they_count_under_match(show, worked):
    """Only image 1 has tiles and a dot. Image 4 has a tile too, and image 5 a dot."""
    tab = show(worked, "page=anchors&category=tile,dot&match=all")
    page = tab.page
    summary = page.locator(".browse .summary b")
    for mark, count in (("tile: 2 objects", "2 objects"), ("1 object rescued", "1 object")):
        page.locator(f"[data-mark^='{mark}']").first.click()
        expect(summary).to_have_text(count)
        page.go_back()
        tab.settle()
    go(tab, {"category": "rod", "match": "none"})
    page.locator("[data-mark='tile: 2 objects']").first.click()
    expect(summary).to_have_text("2 objects")

    # The small objects have areas of 64 and 30.
    go(tab, {"page": "anchors", "category": None, "among": None, "size": "50..2000"})
    page.locator("[data-mark='small: 1 object' i]").first.click()
    expect(summary).to_have_text("1 object")
    assert tab.view["size"] == "50..<1024"
