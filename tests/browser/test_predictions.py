"""`GUESSES` has each prediction's outcome."""

import re

from PIL import ImageColor
from playwright.sync_api import expect

import anchorscope
from anchorscope.render.colours import OUTCOMES
from tests.samples import GUESSES, write_results

_DROP = """(text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "run <7>.json"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_from_a_dropped_file_to_a_false_positive(show, coco, tmp_path):
    tab = show(coco.open())
    page = tab.page
    with tab.loading():
        page.evaluate(_DROP, write_results(tmp_path / "r.json", GUESSES).read_text())
    lead = page.locator(".predictions .headline")
    expect(lead).to_contain_text("2 true positives, 4 false positives and 3 objects missed")
    expect(page.locator(".method")).to_contain_text("COCO protocol")
    expect(page.locator(".predictions .verdict")).to_have_count(0)
    page.get_by_label("The model’s recipe").first.select_option("torchvision-faster-rcnn")
    expect(page.locator(".recall")).to_contain_text("Small · 50.0% of 2 found")
    page.locator(".predictions").get_by_role("slider", name="Least score").fill("0.5")
    expect(lead).to_contain_text("1 true positive, 3 false positives and 4 objects missed")

    page.get_by_role("link", name="cat, predicted as dog: 1").click()
    expect(page.locator(".browse .summary")).to_contain_text("1 false positive")
    red = ImageColor.getrgb(OUTCOMES["false-positive"])
    assert (abs(tab.settle().row().astype(int) - red).max(axis=2) < 40).sum() > 50
    tab.press("ArrowRight", "Enter")
    said = page.locator(".prediction-details .said")
    expect(said).to_have_text(
        "False positive. It fits cat 12, at an IoU of 1.00, but names another category."
    )

    page.get_by_role("slider", name="NMS threshold").fill("0.5")
    expect(page.locator(".prediction-details .suppressed")).to_have_text("dog 0.80lost to dog 0.90")
    tab.click("Predictions × ground truth")
    tab.click("dog 0.80 and dog 11: IoU 0.80")
    expect(said).to_contain_text(
        "a higher score found that first. NMS would suppress it by dog 0.90"
    )

    tab.press("Escape")
    tab.click("poor fit", exact=False)
    tab.press("T")
    expect(page.locator(".toast")).to_contain_text("the filter by outcome was removed")
    expect(page.locator(".stats .headline")).to_contain_text("6 objects")


def test_each_ar_opens_its_own_misses_and_no_verdict_shows_unasked(show, coco, tmp_path):
    """Dog 21 is found by the second of its image's dogs, so AR at 1 misses it."""
    guesses = [*GUESSES, (2, 7, [10, 10, 120, 100], 0.55)]
    tab = show(coco.open(predictions=write_results(tmp_path / "r.json", guesses)))
    page = tab.page
    for name, missed in (("AR, top 1:", 3), ("AR, top 10:", 2)):
        tab.press("P")
        page.get_by_role("link", name=name).click()
        expect(page.locator(".browse .summary")).to_contain_text(f"{missed} objects")
    tab.settle().press("ArrowRight", "Enter")
    expect(page.locator(".objects .pill")).to_have_text("missed")
    tab.settle()
    expect(page.locator(".viewer .verdict")).to_have_count(0)
    page.locator(".viewer").get_by_label("The model’s recipe").select_option(index=1)
    expect(page.locator(".objects .verdict")).to_have_count(2)


def test_a_category_shows_what_it_is_taken_for(show, coco, tmp_path):
    tab = show(coco.open(predictions=write_results(tmp_path / "r.json", GUESSES)))
    tab.press("P")
    tab.page.get_by_role("link", name="cat: AP").first.click()
    expect(tab.page.get_by_role("link", name="dog: AP")).to_have_count(0)
    tab.page.get_by_role("link", name="cat, predicted as dog: 1").click()
    expect(tab.page.locator(".browse .summary")).to_contain_text("1 false positive")


def test_recall_by_times_seen_loads_apart_and_opens_what_it_counts(demo, show):
    folder = demo / "demo-drone"
    data = anchorscope.open(folder, predictions=folder / "predictions.json")
    tab = show(data, "page=predictions&score=0&epochs=4")
    held = tab.hold(re.compile("by=seen_per_epoch"))
    tab.page.get_by_role("link", name="times seen in training").click()
    tab.page.get_by_role("combobox", name="Category").select_option("person")
    expect(tab.page.get_by_text(re.compile("true positives")).first).to_have_text(
        f"{anchorscope.evaluate(data.where('category=person')).true_positives} true positives"
    )
    assert held
    tab.page.unroute_all()
    tab.page.reload()
    chart = tab.page.get_by_role("region", name="Recall by times seen in training")
    expect(chart).to_contain_text("4 simulated epochs")
    chart.get_by_role("link", name=re.compile("^0.5–1 an epoch: .* missed")).click()
    missed = data.where("category=person&seen_per_epoch=0.5..<1&outcome=missed&epochs=4")
    expect(tab.page.locator(".summary")).to_contain_text(f"{len(missed.objects)} objects")
