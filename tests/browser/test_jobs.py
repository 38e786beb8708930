"""The jobs that people come for, from start to end, with the keyboard alone."""

import csv

import pytest
import yaml
from playwright.sync_api import expect

import anchorscope
from tests.samples import GUESSES, poles, rectangle, write_boxes, write_results

pytestmark = pytest.mark.usefixtures("own_home")
FOCUSED = "document.activeElement.ariaLabel ?? document.activeElement.textContent"


def tab_to(tab, name, most):
    """Reach a control, which may take no more than so many presses."""
    passed = []
    for _ in range(most):
        tab.page.keyboard.press("Tab")
        passed.append(tab.page.evaluate(FOCUSED))
        if passed[-1].startswith(name):
            return
    pytest.fail(f"{name!r} is not among {passed}")


def downloaded(tab, folder):
    return tab.download(lambda: tab.page.keyboard.press("Enter"), folder)


def sent_report(tab, visit, folder):
    tab.press("S")
    tab_to(tab, "This report", 1)
    file = downloaded(tab, folder)
    assert "<script" not in file.read_text("utf-8")
    assert "127.0.0.1" not in file.read_text("utf-8")
    return file.name, visit(file.as_uri(), offline=True).page


def test_find_and_flag_a_bad_label_and_take_the_list_away(coco, show, visit, tmp_path):
    coco.document["annotations"].append(rectangle(13, 1, 7, 60, 30, 110, 110))  # cat 12 as a dog
    tab = show(coco.open(), "size=large")
    tab.press("C")
    tab_to(tab, "Object with two labels", 4)
    tab.press("Enter")
    tab_to(tab, "Open object 13", 2)
    tab.press("Enter")
    assert tab.view["finding"] == "object-with-two-labels"
    tab.press("Escape")
    assert tab.view == {"page": "findings", "size": "large", "kind": "object-with-two-labels"}

    tab_to(tab, "Flag object 13", 1)
    tab.press("Enter", "Enter")
    expect(tab.button("Flag object 13 again")).to_be_focused()
    _, sent = sent_report(tab, visit, tmp_path)
    expect(sent.locator(".exhibit .images > div").first).to_contain_text("object 13Flagged")
    assert sent.locator("details, nav").count() == 0
    tab.press("Escape", "V")
    tab_to(tab, "Objects as CSV: wrong label", 4)
    with downloaded(tab, tmp_path).open(encoding="utf-8-sig") as file:
        assert [(row["id"], row["flags"]) for row in csv.DictReader(file)] == [
            ("13", "wrong label")
        ]


@pytest.mark.usefixtures("short_search")
def test_fit_anchors_take_the_config_and_send_the_report(show, visit, tmp_path):
    tab = show(anchorscope.open(write_boxes(tmp_path / "poles", poles())))
    tab.press("A", "e")
    tab.page.keyboard.type("detectron2 F")
    tab.press("Escape", "5")
    tab_to(tab, "Start the search", 5)
    tab.press("Enter")
    answer = tab.page.locator(".headline:visible h1").text_content()
    assert answer.startswith("Fitted anchors match")
    tab_to(tab, "Download", 14)
    config = downloaded(tab, tmp_path)
    assert config.name == "detectron2-faster-rcnn-anchors.yaml"
    ratios = yaml.safe_load(config.read_text())["MODEL"]["ANCHOR_GENERATOR"]["ASPECT_RATIOS"]
    assert max(map(max, ratios)) > 3  # the poles are five times as tall as wide

    name, sent = sent_report(tab, visit, tmp_path)
    assert name == "poles-fit.html"
    expect(sent.get_by_role("heading", level=1)).to_have_text(answer)
    expect(sent.locator("header")).to_contain_text("Recipe: detectron2 Faster R-CNN")
    assert sent.locator("pre").text_content() == config.read_text()

    tab.press("Escape")
    tab.click("Snippet")
    expect(tab.page.get_by_role("dialog")).to_contain_text("These are the present anchors")


def test_a_sent_report_says_how_much_of_a_list_it_leaves_out(show, visit, tmp_path):
    boxes = [[(f"kind {k}", [10, 10, 50, 50]) for k in range(20)]]
    tab = show(anchorscope.open(write_boxes(tmp_path / "many", boxes)), "page=anchors")
    _, sent = sent_report(tab, visit, tmp_path)
    categories = sent.get_by_role("region", name="By category")
    assert categories.locator("tbody tr").count() == 12
    expect(categories).to_contain_text("And 8 more")


def test_see_a_models_misses_beside_the_anchors_and_send_them(coco, show, visit, tmp_path):
    markup = "</style><script>alert(1)</script>"
    coco.document["categories"][2]["name"] = markup
    tab = show(coco.open(predictions=write_results(tmp_path / "results.json", GUESSES)), "score=0")
    tab.press("P")
    tab_to(tab, "The model’s recipe", 10)
    tab.page.keyboard.type("YOLOv")
    tab.settle()
    tab_to(tab, "small, matched", 2)
    tab.press("ArrowRight", "ArrowRight")
    expect(tab.page.locator(".tip")).to_have_text("small, matched: 1 object missed")
    tab.press("Enter", "ArrowRight", "Enter")
    assert (tab.view["object"], tab.view["recipe"]) == ("22", "yolov5")
    assert "positive" in tab.view["layers"]

    tab.press("P")
    name, sent = sent_report(tab, visit, tmp_path)
    assert name == "pets-predictions.html"
    expect(sent.locator("header > .hint").first).to_have_text("Recipe: YOLOv5")
    expect(sent.locator(".recall")).to_contain_text("Small · 50.0% of 2 found")
    expect(sent.get_by_text(markup).first).to_be_visible()
    assert sent.locator("a[href], button, select, canvas").count() == 0


def test_a_tiny_object_opens_close_up_from_its_crop_but_a_link_keeps_its_view(show, worked):
    tab = show(worked, "mode=objects&category=dot")
    tab.press("ArrowRight", "Enter")
    assert {key: tab.view[key] for key in ("x", "y")} == {"x": "200", "y": "200"}
    tab.press("0")
    assert "zoom" not in tab.go(tab.url).view
