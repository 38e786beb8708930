"""What is typed into the recipe editor."""

import re

import pytest
from playwright.sync_api import expect

INTERNAL = r"[a-z]\.[a-z_]|null|NaN|Infinity|\.\d{7}"


@pytest.fixture
def editor(show, coco):
    return lambda view="": show(coco.open(), f"item=1&tab=recipe&{view}")


def enter(tab, label, text):
    tab.page.get_by_label(label, exact=True).fill(text)
    tab.press("Enter")


def test_a_slip_is_refused_beside_its_field_and_changes_nothing(editor):
    tab = editor()
    for label, text, refusal in [
        ("Negative <, typed", "40", "“Negative <” must be at most 1."),
        ("Sizes of level 2", "0", "“Sizes of level 2” must be at least 0.5."),
        ("Stride of level 1", "4.5", "“Stride of level 1” must be a whole number"),
        ("Stride of level 5", "2", "“Stride” must run from the finest level to the coarsest."),
        ("Ratios", "a", "“Ratios” must be numbers, with commas between."),
    ]:
        enter(tab, label, text)
        expect(tab.page.locator(".refusal", has_text=refusal)).to_be_in_viewport()
        expect(tab.page.get_by_label(label, exact=True)).to_have_attribute("aria-invalid", "true")
    assert "set" not in tab.view
    enter(tab, "Negative <, typed", "0.4")
    assert tab.view["set"] == "matching.low=0.4"
    expect(tab.page.locator(".refusal")).to_have_count(0)
    tab.allow_refusal()


@pytest.mark.parametrize(
    "view",
    [
        "set=border.mode=before&set=tiling.size=320",
        "recipe=ultralytics-yolo11",
        *(
            pytest.param(f"recipe={name}", marks=pytest.mark.exhaustive)
            for name in ("detr", "yolox", "torchvision-ssd300", "yolov5")
        ),
    ],
)
def test_every_field_refuses_what_is_out_of_range_in_the_words_of_the_editor(editor, view):
    tab = editor(view)
    before = tab.view
    boxes = tab.page.locator(
        ".panel.left :is(.field, .level-rows) > input:is([type=number], [type=text])"
    )
    assert boxes.count() > 10
    for text in ("-1", "9e99"):
        boxes.evaluate_all(
            """(boxes, text) => boxes.forEach((box) => {
              box.value = text;
              box.dispatchEvent(new Event("change"));
            })""",
            text,
        )
        expect(tab.page.locator("input[aria-busy]")).to_have_count(0)
        refusals = tab.page.locator(".refusal").all_text_contents()
        assert [each for each in refusals if re.search(INTERNAL, each)] == []
        assert (tab.view, len(refusals)) == (before, boxes.count())
    tab.allow_refusal()


def test_a_size_of_0_in_a_link_is_named_and_does_not_spread(editor):
    tab = editor("page=anchors&set=shapes.sizes=[[0],[64],[128],[256],[512]]")
    side = tab.page.locator(".panel.left")
    for label, text in [("Smallest, typed", "32"), ("Sizes of level 1", "16")]:
        expect(side.locator(".problem")).to_have_text("“Sizes of level 1” must be at least 0.5.")
        expect(tab.page.locator("#anchors .state")).to_contain_text("“Sizes of level 1”")
        side.get_by_label(label).fill(text)
        tab.press("Enter")
    assert tab.view["set"] == "shapes.sizes=[[16],[32],[64],[128],[256]]"
    tab.allow_refusal()


def test_a_third_is_shown_short_and_kept_exact(editor):
    tab = editor()
    enter(tab, "Ratios", "1/3, 2/3")
    expect(tab.page.get_by_label("Ratios")).to_have_value("1/3, 0.6667")
    enter(tab, "Ratios", "1/3, 0.6667, 3")
    assert tab.view["set"] == f"shapes.ratios=[[{1 / 3},{2 / 3},3]]"
    enter(tab, "Ratios", "1/3")
    for view in ("item=1&tab=recipe", "page=anchors", "page=anchors&report=compare&versus=detr"):
        tab.go(f"{tab.url.partition('?')[0]}?{view}&set=shapes.ratios=[[{1 / 3}]]")
        assert re.findall(r".*3{6}.*", tab.page.locator("body").inner_text()) == []
