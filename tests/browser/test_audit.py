"""The Anchors page. Python's answers, which other tests check, are the reference."""

import re
import threading
from collections import Counter

import pytest
from playwright.sync_api import expect

import anchorscope
from anchorscope.anchors.audit import analysis
from anchorscope.anchors.recipes import DEFAULT_PRESET
from tests.samples import poles, write_boxes


@pytest.fixture
def anchors(visit, demo_url):
    return lambda view="", **options: visit(f"{demo_url}demo-scenes?page=anchors&{view}", **options)


def shown(tab):
    rows = tab.settle().page.locator(".verdict-row > :last-child").all_text_contents()
    return [int(text.replace(",", "")) for text in rows]


def counted(data, recipe):
    counts = Counter(anchorscope.audit(data, recipe)["verdict"].to_pylist())
    return [counts[verdict] for verdict in anchorscope.Verdict]


def headline(tab):
    return tab.settle().page.locator(".headline h1:visible")


def follow(tab, mark):
    """Click a mark; its crops must be as many as it says. Then come back."""
    said = re.findall(r"([\d,]+) objects?", mark.get_attribute("aria-label"))[-1]
    mark.click()
    expect(tab.settle().page.locator(".browse .summary")).to_contain_text(f"· {said} object")
    assert tab.view["mode"] == "objects"
    tab.page.go_back()
    tab.settle()


def test_the_figures_follow_the_filter_the_preset_and_a_slider(visit, demo_url, scenes):
    data = scenes.where("category=person")
    tab = visit(f"{demo_url}demo-scenes?category=person&verdict=rescued")
    tab.page.get_by_role("link", name="Anchors", exact=True).click()
    assert shown(tab) == counted(data, "torchvision-faster-rcnn")

    side = tab.page.locator(".anchors .sidebar")
    side.get_by_label("Recipe", exact=True).select_option("mmdet-retinanet")
    assert shown(tab) == counted(data, "mmdet-retinanet")
    side.get_by_role("slider", name="Positive ≥").focus()
    for _ in range(20):
        tab.page.keyboard.press("ArrowRight")
    assert shown(tab) == counted(
        data, anchorscope.recipe("mmdet-retinanet", {"matching.high": 0.7})
    )
    assert shown(visit(tab.url)) == shown(tab)


@pytest.mark.exhaustive
def test_a_mark_of_each_chart_opens_its_crops_and_a_crop_opens_the_lab(show, worked):
    tab = show(worked, "page=anchors&recipe=mmdet-faster-rcnn")
    charts = tab.page.locator(".chart:has([data-mark])")
    assert charts.count() == 8
    for place in range(8):
        marks = charts.nth(place).locator("[data-mark]")
        follow(tab, marks.nth(marks.count() // 2))

    tab.page.locator(".verdict-row", has_text="unreachable").click()
    tab.settle().press("ArrowRight", "Enter")
    expect(tab.page.locator(".why .verdict")).to_have_text("unreachable")


@pytest.mark.exhaustive
def test_by_keyboard(anchors):
    tab = anchors()
    tab.page.get_by_role("region", name="By size").locator("[data-mark]").first.focus()
    tab.press("ArrowDown", "ArrowRight")
    expect(tab.page.locator(".tip")).to_contain_text("medium: ")
    tab.press("Enter")
    assert tab.view == {"mode": "objects", "size": "medium", "verdict": "matched"}
    tab.press("A", "4")
    assert tab.view | {"page": "anchors", "report": "sweep"} == tab.view


def test_idle_shapes_and_the_heatmap(show, worked):
    tab = show(worked, "page=anchors")
    expect(headline(tab)).to_have_text("14.3% of 7 objects are matched")
    expect(tab.page.locator(".headline")).to_contain_text("no anchor at all (main cause: rival)")
    assert tab.page.locator("span.shape-use.idle", has_text="128×128").count() == 1
    assert tab.page.locator("a.shape-use", has_text="32×32").count() == 1
    # The axes run from 2 to 2^10.5 px: 32×32 is an anchor, and 1000×4 is near none.
    heat = tab.pixels(".coverage canvas").sum(axis=2)
    at = round(len(heat) * 4 / 9.5)
    assert heat[-at, at] > 600 > 100 > heat[-30, -15]


def test_filters_and_sorts_in_browse(show, worked):
    tab = show(worked, "mode=objects")
    tab.page.get_by_text("Anchors: verdict, cause and IoU").click()
    summary = tab.page.locator(".browse .summary")
    tab.click("rescued 3")
    expect(summary).to_contain_text("3 objects")
    tab.page.get_by_label("Lowest best IoU").press_sequentially("0.1")
    expect(summary).to_contain_text("2 objects")
    tab.page.get_by_label("Sort by").select_option("best_iou")
    tab.settle().page.locator(".grid").focus()
    tab.press("ArrowRight")
    expect(tab.page.locator(".caption")).to_contain_text("aspect ratio · IoU 0.22")
    tab.page.locator(".browse").get_by_label("Preset").select_option("yolov5")
    expect(summary).to_contain_text("0 objects")


def test_compare_and_sweep(show, worked):
    tab = show(worked, "page=anchors&set=resize.short=512")
    tab.click("Compare recipes")
    expect(headline(tab)).to_have_text(
        "As many objects are matched with this recipe: 1 gained, 1 lost"
    )
    headline(tab).get_by_text("1 gained").click()
    tab.settle().press("ArrowRight")
    expect(tab.page.locator(".caption")).to_contain_text("wall")
    tab.page.go_back()
    tab.settle().click("Swap")
    assert (tab.view["versus_set"], "set" in tab.view) == ("resize.short=512", False)

    tab.go(f"{tab.url}&sweep=512,800").click("Input sizes")
    expect(headline(tab)).to_have_text("The verdict changes with the input size for 2 objects")
    for name in ("2 objects", "−1, 512 px: 1 object lost", "512 px: 3 objects rescued (42.9%)"):
        follow(tab, tab.page.get_by_role("link", name=name, exact=True))

    # Looking at the objects of another size does not adopt that size.
    before = tab.view
    tab.page.get_by_role("link", name="512 px: 1 object lost").click()
    expect(tab.page.locator(".summary")).to_contain_text("(resize.short=512)")
    tab.page.get_by_role("link", name="Anchors", exact=True).click()
    assert tab.view == before
    expect(tab.page.get_by_role("link", name="512 px: 1 object lost")).to_be_focused()


@pytest.mark.usefixtures("short_search")
@pytest.mark.exhaustive
def test_fit_and_use_the_result(show, tmp_path):
    data = anchorscope.open(write_boxes(tmp_path / "poles", poles()))
    tab = show(data, "page=anchors&report=fit")
    tab.page.get_by_role("spinbutton", name="Seed").fill("3")
    tab.click("Start the search")
    fit = anchorscope.fit(data, seed=3)
    answer = fit.conclusion.partition(" Over all images")[0]
    expect(headline(tab)).to_have_text(answer)
    expect(tab.page.get_by_text("Coverage is not accuracy")).to_be_visible()
    expect(tab.page.locator(".chart pre")).to_have_text(fit.snippet.text)
    tab.page.get_by_role("link", name="Use: Fitted").click()
    expect(headline(tab)).to_have_text(
        re.compile(f": {counted(data, fit.recipe)[0]} gained, none lost")
    )
    tab.page.go_back()
    expect(headline(tab)).to_have_text(answer)
    tab.page.get_by_role("link", name="Use: k-means").click()
    tab.settle().click("Snippet")
    expect(tab.page.locator("dialog pre")).to_contain_text(
        f"sizes=(({fit.kmeans.recipe.shapes.sizes[0][0]:g},), "
    )
    expect(tab.page.locator("dialog .problem")).to_have_count(0)


def test_compare_tells_two_edits_of_one_preset_apart(show, worked):
    edits = "{0}=matching.high=0.6&{0}=shapes.ratios=[[0.25,1,{1}]]"
    view = f"{edits.format('set', 4)}&versus={DEFAULT_PRESET}&{edits.format('versus_set', 3)}"
    page = show(worked, f"page=anchors&report=compare&{view}").settle().page
    expect(page.locator(".side-by-side thead th")).to_contain_text(["Other recipe", "This recipe"])
    expect(page.locator(".headline:visible")).to_contain_text("compared with the other recipe.")
    expect(page.locator(".differences tbody :is(th, td)")).to_have_text(
        ["shapes.ratios", "[[0.25, 1, 3]]", "[[0.25, 1, 4]]"]
    )


def test_an_imported_recipe_goes_by_its_own_title(show, worked):
    view = 'recipe=mmdet-retinanet&set=about.title="My SSD"&set=matching.high=0.6'
    page = show(worked, f"page=anchors&report=compare&versus=yolov5&{view}").settle().page
    expect(page.locator(".anchors .recipe-head")).to_contain_text("My SSD: 5 levels")
    expect(page.locator(".anchors .recipe-head")).to_contain_text("Reset 1 change")
    expect(page.locator(".side-by-side thead")).to_contain_text("My SSD (matching.high=0.6)")


def test_a_newer_change_supersedes_slow_work(show, worked, monkeypatch):
    real_audit, stopped = analysis.run_audit, threading.Event()

    def slow_for_retinanet(index, recipe, items, progress):
        try:
            while recipe.matching.high == 0.5 and not stopped.wait(0.02):
                progress("auditing", 0.25)
        except anchorscope.AnchorscopeError:
            stopped.set()
            raise
        return real_audit(index, recipe, items, progress)

    monkeypatch.setattr(analysis, "run_audit", slow_for_retinanet)
    tab = show(worked, "page=anchors")
    presets = tab.page.locator(".anchors select[aria-label=Recipe]")
    presets.select_option("torchvision-retinanet")
    expect(tab.page.get_by_role("progressbar")).to_have_attribute("value", "0.25")
    tab.button("Fit anchors").click()
    tab.page.wait_for_timeout(600)
    assert not stopped.is_set()  # a look elsewhere ends nothing
    tab.button("Audit").click()
    presets.select_option("mmdet-faster-rcnn")
    assert shown(tab) == counted(worked, "mmdet-faster-rcnn")
    assert stopped.wait(15)


@pytest.mark.parametrize(
    ("view", "words"),
    [
        ("id=3", "There is no object in this selection"),
        ("set=matching.high=7", "must be at most 1"),
        ("report=compare", "Choose a recipe to compare with"),
        ("report=sweep&sweep=9..1", "is not understood"),
        ("report=fit&fit=0", "at least 8 images"),
        ("recipe=torchvision-fcos&report=fit", "no anchor boxes to fit"),
        ("recipe=ultralytics-yolo11", "about candidates"),
    ],
)
def test_states_say_what_is_going_on(show, worked, view, words):
    tab = show(worked, f"page=anchors&{view}", viewport={"width": 390, "height": 800})
    reports = tab.page.locator(".anchors .reports")
    expect(reports).to_contain_text(words)
    assert reports.evaluate("e => e.scrollWidth <= e.clientWidth")
    tab.allow_refusal()


def test_a_pinned_recipe_says_what_to_do_next(show, worked):
    tab = show(worked, "page=anchors&report=compare")
    tab.click("Pin to compare")
    expect(headline(tab)).to_have_text("This recipe assigns as the other one does")
