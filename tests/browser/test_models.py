"""A model on the page. The figures are those that `tests/models/graphs.py` works out by hand."""

import numpy as np
import pytest
from playwright.sync_api import expect

import anchorscope

pytest.importorskip("onnx")

from tests.models.graphs import graph, save, scene_rows, write_scene, yolo

_LEGEND = """() => {
  const { fillText } = CanvasRenderingContext2D.prototype;
  window.written = [];
  CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
    if (!this.canvas.isConnected) written.push(text);
    fillText.call(this, text, ...rest);
  };
}"""


@pytest.fixture
def folder(tmp_path, own_home):
    return write_scene(tmp_path / "scene")


def choose(tab, *files):
    tab.page.locator(".model-line input[type=file], .model-about input").last.set_input_files(files)


def legend_of(tab):
    tab.page.evaluate(_LEGEND)
    with tab.page.expect_download():
        tab.button("PNG").click()
    return " | ".join(tab.page.evaluate("written"))


def test_a_dropped_model_gives_real_verdicts_until_it_is_removed(show, folder, tmp_path):
    tab = show(anchorscope.open(folder), "recipe=ultralytics-yolo11&item=1")
    page, verdicts = tab.page, tab.page.locator(".object-list .verdict")
    expect(verdicts).to_have_text(["has candidates"] * 4)

    (checkpoint := tmp_path / "best.pt").write_bytes(b"\x80\x02}q\x00.")
    choose(tab, checkpoint)
    expect(page.get_by_role("dialog")).to_contain_text("yolo export model=best.pt format=onnx")
    choose(tab, yolo(tmp_path / "best.onnx"))
    expect(verdicts).to_have_text(["matched", "outbid", "unreachable", "hardly trains"])

    page.get_by_label("Recipe", exact=True).select_option("detr")
    expect(page.locator(".viewer .model-line")).to_contain_text("best.onnx is not used")
    expect(verdicts).to_have_text(["has candidates"] * 4)
    tab.click("Use its recipe")
    expect(verdicts.first).to_have_text("matched")

    tab.click("Model: best.onnx")
    expect(page.get_by_role("dialog")).to_contain_text("It has run on")
    tab.button("Remove").click()
    expect(verdicts).to_have_text(["has candidates"] * 4)
    expect(tab.button("Model: best.onnx")).to_have_count(0)


def test_a_link_to_a_model_that_is_gone_opens_without_it(show, folder):
    tab = show(anchorscope.open(folder), "model=0123456789ab&item=1")
    tab.allow_refusal()
    expect(tab.page.locator(".banner")).to_contain_text("a model that the server does not have")
    expect(tab.page.locator(".object-list .verdict")).to_have_count(4)


def test_the_ranking_names_the_rival_and_shows_the_predicted_box(show, folder, tmp_path):
    data = anchorscope.open(folder, model=yolo(tmp_path / "best.onnx"))
    tab = show(data, "item=1&object=2&layers=none&zoom=8&x=32&y=32")
    page, rows = tab.page, tab.page.locator(".ranking tbody tr")
    # Its alignment is 0.5 ** 0.5 × 1 ** 6.
    expect(rows.first.locator("td")).to_have_text(["1", "8", "0.50", "1.00", "0.71", "cat 1"])
    expect(rows.nth(2)).to_have_text("It picks the 2 above")
    rows.first.get_by_role("link", name="cat 1").click()
    expect(page.locator(".why .target")).to_have_text("target score 1.00")
    assert (tab.view["object"], tab.view["anchor"]) == ("1", "9")

    page.locator("[data-object='4']").click()
    expect(rows.first).to_contain_text("0.04")  # 9 / 256

    def is_marked():
        """Point 41 is at (12, 44), on a white image, and its dot has a black edge."""
        return tab.settle().image(64, 64, 8)[44 * 8 - 7 : 44 * 8 + 7, 12 * 8].min() < 100

    assert not is_marked()
    rows.first.get_by_role("button").focus()
    assert is_marked()


def test_heatmaps_of_the_outputs_and_the_legend_of_a_sample(show, folder, tmp_path):
    data = anchorscope.open(folder, model=yolo(tmp_path / "best.onnx"))
    tab = show(data, "item=1&object=2&layers=heatmap&pane=levels")
    page, peaks = tab.page, tab.page.locator(".facet-row .hint")
    expect(peaks).to_have_text(["best 0.71", "best 0", "best 0"])
    for title, peak in (("Class score", "best 0.50"), ("Predicted CIoU", "best 1")):
        page.locator(".drawer select").select_option(label=title)
        expect(peaks.first).to_have_text(peak)
        expect(page.locator(".statusbar .legend")).to_contain_text(f"{title}, this object")
    assert "Predicted CIoU of the chosen object, 0 to 1" in legend_of(tab)

    tab.press("a")
    expect(page.locator(".why")).to_contain_text("Why, in this sample")
    expect(page.locator(".statusbar .legend")).to_contain_text("Predicted CIoU")
    epoch, place = tab.view["training_sample"].split("-")[:2]
    assert f"training sample {place} of epoch {epoch}, seed 0" in legend_of(tab)


def test_weak_targets_and_two_checkpoints_lead_to_their_objects(show, folder, tmp_path):
    early = yolo(tmp_path / "early.onnx")
    tab = show(anchorscope.open(folder, model=early), "page=anchors")
    page = tab.page
    expect(page.locator(".anchors h1")).to_have_text("2 objects (50.0%) get no positive")
    page.locator(".headline a", has_text="it hardly trains").click()
    expect(page.locator(".browse .summary")).to_contain_text("1 object")
    expect(page.get_by_role("group", name="By weak_target")).to_have_text("hardly trains1")

    tab.click("Model: early.onnx")
    choose(tab, yolo(tmp_path / "later.onnx", scene_rows(later=True)))
    tab.button("as the later", exact=False).click()
    # Object 3 gains point 45. Object 4 keeps point 41, with a better box.
    expect(page.locator(".anchors h1")).to_have_text(
        "From early.onnx to later.onnx, the positives change for 1 object (25.0%)"
    )
    page.locator(".anchors h1 a").click()
    expect(page.locator(".browse .chip")).to_have_text("reassigned since early.onnx")


@pytest.mark.filterwarnings("ignore:.*No config.json")
def test_the_cost_matrix_of_100_objects_and_300_queries(show, tmp_path, own_home):
    corners = [(6 * (k % 10), 6 * (k // 10)) for k in range(100)]
    objects = [(("cat", "dog")[k % 2], [x, y, 4, 4]) for k, (x, y) in enumerate(corners)]
    boxes = np.tile([0.5, 0.5, 1, 1], (300, 1))
    boxes[::-3] = [np.array([x + 2, y + 2, 4, 4]) / 64 for x, y in corners]  # k has query 299 − 3k
    outputs = {"logits": np.zeros((300, 3)), "pred_boxes": boxes}
    model = save(tmp_path / "detr.onnx", graph(outputs, {"pixel_values": [1, 3, 64, 64]}))
    data = anchorscope.open(write_scene(tmp_path / "crowd", [objects]), model=model)
    tab = show(data, "item=1&object=100&pane=costs")
    page = tab.page

    last = page.get_by_role("link", name="dog 100 and query 2:")
    expect(last).to_be_in_viewport()
    assert last.get_attribute("aria-label").endswith("matched")
    assert page.locator(".costs a").count() < 2000
    last.focus()
    tab.press("ArrowUp", "Enter")
    assert (tab.view["object"], tab.view["anchor"]) == ("99", "2")
    expect(page.locator(".why .explanation")).to_contain_text("matched with query 5,")
    expect(page.get_by_role("link", name="cat 99 and query 2:")).to_be_focused()


def test_queries_have_no_levels_and_a_crowded_image_loses_objects(visit, demo_url):
    tab = visit(f"{demo_url}demo-scenes?page=anchors&recipe=detr&set=matching.queries=10")
    page, anchors = tab.page, tab.page.locator(".anchors")
    expect(anchors.locator("h1")).to_contain_text("get no query")
    for report in ("Audit", "Training", "Input sizes", "Fit anchors"):
        tab.click(report)
        text = anchors.inner_text().lower()
        assert [word for word in ("stride", "level", "shape", "rescued") if word in text] == []
        assert "queries" in text

    tab.click("Training")
    expect(anchors.locator(".advice")).to_contain_text("for 2.0× the queries")
    tab.click("Compare recipes")
    page.get_by_label("Compare with").select_option("rt-detr")
    row = anchors.get_by_role("row", name="queries per image")
    expect(row.locator("td")).to_have_text(["300", "10×0.03"])

    tab.click("Audit")
    anchors.get_by_role("link", name="no query").first.click()
    tab.settle().press("ArrowRight", "Enter")
    expect(page.locator(".why")).to_contain_text("the model only 10 queries")
    expect(tab.button("Levels")).to_be_hidden()
    assert "stride" not in page.locator(".viewer").inner_text()


def test_the_training_report_can_run_the_model_on_every_sample(show, folder, tmp_path):
    data = anchorscope.open(folder, model=yolo(tmp_path / "best.onnx"))
    still = "&".join(
        f"set=augmentation.{key}=0" for key in ("mosaic", "scale", "translate", "fliplr")
    )
    recipe = "recipe=ultralytics-yolo11&set=resize.short=64&set=resize.long=64"
    tab = show(data, f"page=anchors&report=training&epochs=2&{recipe}&{still}")
    box, headline = tab.page.get_by_label("Run the model on every"), tab.page.locator(".anchors h1")
    expect(headline).to_contain_text("Every object has candidates")

    box.check()  # each sample is the plain image, where one object is outbid and one unreachable
    expect(headline).to_contain_text("2 objects (50.0%) are matched under half the time")
    assert tab.view["simulation_outputs"] == "true"
    tab.page.go_back()
    expect(box).not_to_be_checked()
    expect(headline).to_contain_text("Every object has candidates")
