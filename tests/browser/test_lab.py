"""The anchor lab on one image. Python's answers, which other tests check, are the reference."""

import re

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import anchorscope
from scripts.driving import serving
from tests.samples import GREY, CocoFolder, rectangle, write_boxes

ITEM, PERSON, CARROT, BOWL, TABLE = "1", "1", "2", "4", "5"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A kitchen of 640×427 px, which the default recipe resizes to 1199×800."""
    coco = CocoFolder(tmp_path_factory.mktemp("lab") / "kitchen")
    Image.new("RGB", (640, 427), GREY).save(coco.images / "a.png")
    objects = [
        ("person", 390, 160, 104, 210),  # near the anchor of 182×362 px
        ("carrot", 100, 300, 7, 5),  # outbid: each of its anchors overlaps the cup more
        ("cup", 92, 290, 24, 24),
        ("bowl", 160, 340, 60, 40),  # on the table, with a mask IoU of 2,400 / 48,000
        ("table", 20, 260, 300, 160),
        *(("spoon", 520 + 20 * k, 200 + 30 * k, 4, 4) for k in range(5)),  # many tied anchors
    ]
    names = list(dict.fromkeys(name for name, *_ in objects))
    coco.document = {
        "images": [{"id": 1, "file_name": "a.png", "width": 640, "height": 427}],
        "annotations": [
            rectangle(k, 1, names.index(name), *box) for k, (name, *box) in enumerate(objects, 1)
        ],
        "categories": [{"id": k, "name": name} for k, name in enumerate(names)],
    }
    return coco.open()


@pytest.fixture(scope="module")
def url(data):
    with serving([data]) as address:
        yield f"{address}d/kitchen?item={ITEM}"


@pytest.fixture
def lab(url, visit):
    return lambda view="": visit(f"{url}&{view}")


def verdicts(tab):
    return tab.settle().page.locator(".object .verdict").all_text_contents()


def python_verdicts(data, preset="torchvision-faster-rcnn", changes=None):
    return list(
        anchorscope.assign(data, ITEM, anchorscope.recipe(preset, changes)).verdicts.values()
    )


def tally(tab, title):
    text = tab.settle().page.locator(".layer", has_text=title).locator(".tally").text_content()
    return int(text.replace(",", ""))


def test_why_then_the_rival_then_a_fix_with_one_click(lab, data):
    tab, wanted = lab(), anchorscope.explain(data, CARROT)
    tab.page.locator(f"[data-object='{CARROT}']").click()
    expect(tab.page.locator(".explanation")).to_have_text(wanted.text)
    expect(tab.page.locator(".fix > span:first-child")).to_have_text(
        [fix.title for fix in wanted.fixes]
    )

    tab.page.locator(".fix").first.click()
    expect(tab.page.locator(".why .verdict")).to_have_text("matched")
    assert verdicts(tab) == python_verdicts(data, changes=wanted.fixes[0].changes)
    tab.page.go_back()
    expect(tab.page.locator(".why .verdict")).to_have_text("outbid")
    tab.click("Go to its rival")
    assert tab.view["object"] == wanted.rival


@pytest.mark.exhaustive
def test_every_preset_counts_and_draws(lab, data):
    tab = lab("layers=positive,ignored,negative,points,input,heatmap")
    for preset in anchorscope.presets():
        tab.page.get_by_label("Recipe", exact=True).select_option(preset)
        labels = anchorscope.assign(data, ITEM, preset).labels
        counts = [tally(tab, kind) for kind in ("Positive", "Ignored", "Negative")]
        assert counts == [(labels == label).sum() for label in (1, -1, 0)]
        shown = verdicts(tab)
        assert ("has candidates" in shown) == anchorscope.recipe(preset).matching.candidates_only
        named = [each.replace("has candidates", "matched") for each in shown]
        assert named == python_verdicts(data, preset)
    tab.page.get_by_label("Recipe", exact=True).select_option("ultralytics-yolo11")
    expect(tab.page.locator(".notes")).to_contain_text("candidates only")


def test_the_legend_names_only_the_layers_that_are_on(lab, data):
    tab, own = lab(f"object={PERSON}&layers=positive"), anchorscope.explain(data, PERSON).positives
    said = tab.page.locator(".hint", has_text="Dashed positives").locator("b")
    expect(said).to_have_text(f"For the chosen object: its {own} positives.")
    tab.press("i")
    expect(said).to_contain_text(f"its {own} positives, and the ignored anchors near it.")
    tab.press("p")
    expect(said).to_have_text("For the chosen object: the ignored anchors near it.")


def test_the_heatmaps_legend_knows_the_rule_on_an_image_with_no_object(show, tmp_path):
    data = anchorscope.open(write_boxes(tmp_path, [[], [("tile", [9, 9, 50, 50])]]))
    tab = show(data, "item=1&layers=heatmap&recipe=mmdet-atss")
    legend = tab.page.locator(".legend:visible", has_text="IoU")
    expect(legend).to_contain_text("Best anchor IoU")
    tab.page.get_by_label("Recipe", exact=True).select_option("torchvision-fcos")
    expect(legend).to_contain_text("does not use")


def test_yolo11s_small_object_rule_follows_a_finer_level(lab):
    tab = lab("tab=recipe&recipe=ultralytics-yolo11")
    side = tab.page.get_by_label("Enlarge to, typed")
    expect(side).to_have_value("16")
    tab.click("+ Finer level")
    expect(side).to_have_value("8")
    expect(tab.page.get_by_label("Ultralytics")).to_have_value("8.4.128 and later")
    tab.page.get_by_label("Ultralytics").select_option("8.4.0 to 8.4.127")
    expect(tab.page.get_by_label("Enlarge under, typed")).to_have_value("4")


def test_levels_shapes_and_the_sample(lab, data):
    tab, result = lab("layers=negative"), anchorscope.assign(data, ITEM)
    dense = tab.pixels(".stage")
    tab.page.locator("button.level", has_text="stride 32").click()
    shapes = tab.page.locator(".level.shape .name")
    expect(shapes).to_have_text(["362×182 px", "256×256 px", "182×362 px"])
    assert (tab.settle().pixels(".stage")[..., 0] > 230).sum() < (dense[..., 0] > 230).sum()

    tab.press("s")
    assert [tally(tab, "Positive"), tally(tab, "Negative")] == [128, 128]
    first = tab.pixels(".stage")
    tab.page.get_by_label("Sample seed").fill("7")
    assert not np.array_equal(tab.settle().pixels(".stage"), first)
    level = result.assignment.grid.levels[3]
    kept = (result.sample(7)[level.first : level.first + level.count] == 1).sum()
    expect(tab.page.locator("button.level[aria-pressed=true] .tally").first).to_have_text(str(kept))


def test_the_anchors_under_the_pointer_and_a_click_on_the_heatmap(lab, data):
    wanted, result = anchorscope.explain(data, PERSON), anchorscope.assign(data, ITEM)
    anchor = wanted.best_anchor
    x, y = (result.anchors[anchor, :2] + result.anchors[anchor, 2:]) / 2 / (1199 / 640, 800 / 427)
    tab = lab("layers=probe,heatmap&zoom=1&x=320&y=213")
    tab.point(x, y)
    best = tab.page.locator(".probe tbody tr").first.locator("td")
    expect(best).to_have_text(["182×362", "32", f"{wanted.best_iou:.2f}", "positive"])

    tab.page.mouse.click(*tab.on_stage(x, y))
    assert (tab.view["object"], tab.view["anchor"]) == (PERSON, str(anchor))
    target = result.targets[result.positives.index((anchor, PERSON))]
    expect(tab.page.locator(".anchor-details")).to_contain_text(
        "dx {:.3f}, dy {:.3f}, dw {:.3f}, dh {:.3f}".format(*target)
    )
    tab.settle().page.get_by_text("with regression targets").click()
    expect(tab.page.locator(".why tbody tr")).to_have_count(wanted.positives)


@pytest.mark.exhaustive
def test_a_cell_of_each_heatmap_selects_what_it_stands_for(lab, data):
    tab, wanted = lab(), anchorscope.explain(data, PERSON)
    tab.click("Objects × shapes")
    cell = tab.page.get_by_role("button", name=f"person {PERSON} and 182×362 px")
    cell.hover()
    expect(tab.page.locator(".drawer header")).to_contain_text(f"best IoU {wanted.best_iou:.2f}")
    cell.click()
    assert (tab.view["object"], tab.view["anchor"]) == (PERSON, str(wanted.best_anchor))

    tab.click("Levels")
    facets = tab.page.locator(".facet-row button")
    expect(facets).to_have_count(5)
    expect(facets.nth(3)).to_contain_text(f"up to {wanted.best_iou:.2f}")
    facets.nth(2).press("Enter")
    expect(tab.page.locator(".anchor-details")).to_contain_text("stride 16")

    tab.click("Objects × objects")
    tab.click("Mask")
    cell = tab.page.get_by_role("button", name=f"bowl {BOWL} and table {TABLE}")
    expect(cell).to_have_accessible_name(re.compile("mask IoU 0.05$"))
    cell.click()
    assert (tab.view["object"], tab.view["other"]) == (BOWL, TABLE)


@pytest.mark.exhaustive
def test_a_trial_box_is_drawn_moved_and_resized(lab):
    tab = lab("layers=positive&zoom=1&x=320&y=213")

    def drag(start, end):
        points = tab.on_stage(*start), tab.on_stage(*end)
        tab.page.mouse.move(*points[0])
        tab.page.mouse.down()
        tab.page.mouse.move(*points[1], steps=4)
        tab.page.mouse.up()
        return [float(value) for value in tab.settle().view["trial"].split(",")]

    def anchors_start_at():
        green = (tab.image(640, 427)[:150] == (43, 255, 136)).all(axis=2)
        return np.flatnonzero(green.any(axis=0)).min()

    tab.page.keyboard.down("Shift")
    assert drag((40, 30), (108, 98)) == pytest.approx([40, 30, 68, 68], abs=1)
    tab.page.keyboard.up("Shift")
    expect(tab.page.locator(".trial .verdict")).to_have_text("matched")
    before = anchors_start_at()
    assert drag((70, 60), (270, 60)) == pytest.approx([240, 30, 68, 68], abs=1)
    assert anchors_start_at() - before == pytest.approx(200, abs=10)

    assert drag((308, 98), (244, 34)) == pytest.approx([240, 30, 4, 4], abs=1)
    expect(tab.page.locator(".explanation")).to_contain_text("too small for the smallest anchor")
    tab.click("Trial box")
    assert "trial" not in tab.view


def test_each_control_edits_the_recipe_in_the_url(lab, visit, data):
    tab = lab("tab=recipe")
    page, changes = tab.page, {}

    def typed(label, text):
        page.get_by_label(label, exact=True).select_text()
        page.keyboard.type(text)
        tab.press("Enter")

    steps = [
        (
            lambda: page.get_by_label("Short side", exact=True).fill("640"),
            {"resize.short": 640, "resize.long": 1066},
        ),
        (lambda: page.get_by_label("Positive ≥", exact=True).fill("0.5"), {"matching.high": 0.5}),
        (
            lambda: page.get_by_label("Smallest", exact=True).fill("16"),
            {"shapes.sizes": [[16], [32], [64], [128], [256]]},
        ),
        (lambda: typed("Ratios", "1/4, 1 3"), {"shapes.ratios": [[0.25, 1, 3]]}),
        (
            lambda: tab.click("+ Coarser level"),
            {
                "levels.strides": [4, 8, 16, 32, 64, 128],
                "shapes.sizes": [[16], [32], [64], [128], [256], [512]],
            },
        ),
        (
            lambda: page.get_by_label("Crossing it").select_option("before"),
            {"border.mode": "before"},
        ),
    ]
    for act, more in steps:
        act()
        changes |= more
        labels = anchorscope.assign(data, ITEM, anchorscope.recipe(changes=changes)).labels
        assert [tally(tab, "Positive"), tally(tab, "Ignored")] == [
            (labels == 1).sum(),
            (labels == -1).sum(),
        ]
    expect(page.locator(".panel.left")).to_contain_text(
        "Ratio is height over width: 0.25 at size 16 is about 32×8 px"
    )

    page.get_by_label("Assigner").select_option("adaptive")
    del changes["matching.high"]
    assert verdicts(visit(tab.url)) == python_verdicts(
        data, changes=changes | {"matching.rule": "adaptive"}
    )
    tab.click("Reset", exact=False)
    assert tab.view == {"item": ITEM, "tab": "recipe"}


def test_nonsense_is_named_and_can_be_mended(lab):
    tab = lab("tab=recipe&set=shapes.sizes=[[32],[64]]&set=levels.strides=7")
    expect(tab.page.locator(".recipe-head .problem")).to_contain_text("“Stride” must be a list")
    expect(tab.page.get_by_role("link", name="Save")).to_have_count(0)
    tab.click("Reset 2 changes")
    expect(tab.page.locator(".recipe-head .problem")).to_have_count(0)
    tab.allow_refusal()


def test_saving_loading_importing_and_the_snippet(lab, data, tmp_path):
    tab = lab("tab=recipe&recipe=detectron2-retinanet&set=matching.high=0.6")
    edited = tab.view
    with tab.page.expect_download() as download:
        tab.page.get_by_role("link", name="Save").click()
    download.value.save_as(tmp_path / "mine.toml")
    assert anchorscope.recipe(tmp_path / "mine.toml").matching.high == 0.6

    tab.click("Snippet")
    expect(tab.page.locator("dialog pre")).to_contain_text("IOU_THRESHOLDS: [0.4, 0.6]")
    tab.press("Escape")

    (tmp_path / "model.yaml").write_text(
        "nc: 80\nanchors:\n- [4,5, 8,9, 20,9]\n- [30,61, 62,45, 59,119]\n- [116,90, "
        "156,198, 373,326]\n"
    )
    tab.page.locator("[type=file]").set_input_files(tmp_path / "model.yaml")
    expect(tab.page.get_by_role("dialog")).to_contain_text("anchor_t")
    tab.press("Escape")
    expect(tab.page.get_by_label("Sizes of level 1")).to_have_value("4×5, 8×9, 20×9")

    tab.page.locator("[type=file]").set_input_files(tmp_path / "mine.toml")
    expect(tab.page.get_by_text("Loaded mine.toml.")).to_be_visible()
    assert tab.view == edited


def test_a_slider_dragged_away_and_back_restores_the_recipe(lab):
    tab = lab("tab=recipe&recipe=detectron2-retinanet")
    drag = """(slider, values) => {
      for (slider.value of values) slider.dispatchEvent(new Event("input"));
      slider.dispatchEvent(new Event("change"));
    }"""
    for label, values in (("Smallest", [7, 159, 32]), ("Positive ≥", [0.05, 0.5])):
        tab.page.get_by_label(label, exact=True).evaluate(drag, values)
    assert "set" not in tab.settle().view


def test_an_edit_that_the_framework_cannot_run_is_noted(lab):
    tab = lab("set=shapes.sizes=[[16,32],[64],[128],[256],[512]]")
    tab.page.get_by_text("1 note on using it").click()
    expect(tab.page.locator(".recipe-head")).to_contain_text("will not run")
