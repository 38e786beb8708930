"""An exported file, opened from disk with the network off. The server is the reference."""

import base64
import json
import re
import shutil
import zlib

import numpy as np
import pytest
from playwright.sync_api import expect

import anchorscope
from anchorscope.anchors.heatmap import Scope, best_planes, heatmap
from anchorscope.exports.offline.page import Embedder
from anchorscope.saved.flags import add_flags
from tests.browser.test_sharing import MARKUP
from tests.evaluation.runs import two_runs
from tests.samples import ids, write_mnist
from tests.saved.saving import write_split

RECIPE = "py-faster-rcnn"  # whose border rule leaves some anchors out of the heatmap


@pytest.fixture(scope="module")
def photos(scenes, tmp_path_factory):
    [file] = anchorscope.export(scenes, tmp_path_factory.mktemp("offline") / "all.html", RECIPE)
    return scenes, file


@pytest.fixture
def offline(visit):
    return lambda file, view="": visit(f"{file.as_uri()}{view and '?'}{view}", offline=True)


def contents(file):
    page = json.loads(re.search(r'id="page">(.*?)</script>', file.read_text())[1])
    return zlib.decompress(base64.b64decode(page["offline"]["contents"])).decode()


def test_the_file_is_as_large_as_was_said_with_credits_and_no_path(photos):
    data, file = photos
    assert Embedder(data.where("", RECIPE).selection).estimated_size() == pytest.approx(
        file.stat().st_size, rel=0.15
    )
    assert data.items["licence"][0].as_py() in contents(file)
    assert str(data.source.root.parent) not in file.read_text() + contents(file)


@pytest.mark.exhaustive
def test_100_real_coco_photos_fit_in_10_mb_as_was_said(shared, tmp_path):
    data = anchorscope.open(shared / "coco-mini").where("", RECIPE)
    [file] = anchorscope.export(data, tmp_path / "all.html")
    assert len(data) == 100
    assert file.stat().st_size < 10e6
    assert Embedder(data.selection).estimated_size() == pytest.approx(file.stat().st_size, rel=0.15)


def test_filters_count_as_the_server_does(photos, offline):
    data, file = photos
    tab = offline(file)
    assert tab.row().std() > 20
    tab.page.locator(".category .choose", has_text="bicycle").click()
    queries = [
        "category=bicycle",
        "category=person,car&match=all&size=small,medium",
        "supercategory=animal&without=person&aspect=wide&split=train",
        "category=person&match=none&objects=3..",
        "verdict=rescued&cause=too-small&best_iou=0.1..<0.3&uses=0:3&crowd=false",
        "search=0001&input_width=..<90&positives=1..",
        "category=person, car&match=All&size=Small, medium&cause=too_small",
    ]
    for query in queries:
        if query != queries[0]:
            tab.page.evaluate(
                "q => history.pushState(null, '', q) || dispatchEvent(new Event('popstate'))",
                f"?{query}",
            )
        wanted = data.where(query, RECIPE)
        assert len(wanted.objects)
        expect(tab.page.locator(".summary")).to_have_text(
            re.compile(f"^{len(wanted)} of 60 images · {len(wanted.objects)} object")
        )


def test_the_heatmap_and_the_explanation_are_the_servers(photos, offline, demo_url, visit):
    read = """async (view) => {
      const { source } = await loadModule("anchorscope/core/context.js");
      const { heatmap, explanation, labels } = await source.assignment(new URLSearchParams(view));
      return [heatmap.values.join(" "), heatmap.extent_xyxy, explanation?.text, labels.join("")];
    }"""
    opening = f"item=1&recipe={RECIPE}&layers=masks,boxes,positive,heatmap&pane=levels"
    tabs = offline(photos[1], opening), visit(f"{demo_url}demo-scenes?page=views")
    for view in ("", "&object=1", "&object=1&level=0&shape=4"):
        ours, theirs = (tab.page.evaluate(read, opening + view) for tab in tabs)
        heat, wanted = (np.array(each[0].split(), int) for each in (ours, theirs))
        assert wanted.max() > 3000
        np.testing.assert_allclose(heat, wanted, atol=1)
        np.testing.assert_allclose(ours[1], theirs[1], atol=1e-3)
        assert ours[2:] == theirs[2:]


@pytest.mark.parametrize("recipe", ["torchvision-faster-rcnn", "torchvision-ssd300"])
def test_heatmaps_of_several_levels_are_the_servers(coco, offline, tmp_path, recipe):
    data = coco.open()
    tab = offline(anchorscope.export(data, tmp_path / "pets.html", recipe)[0], "page=anchors")
    heat = tab.page.evaluate("""async () => {
      const { source } = await loadModule("anchorscope/core/context.js");
      return (await source.assignment(new URLSearchParams("item=2"))).heatmap.values.join(" ");
    }""")
    assignment = anchorscope.assign(data, 2, recipe).assignment
    wanted = heatmap(assignment, best_planes(assignment), Scope()).values.ravel()
    np.testing.assert_allclose(np.array(heat.split(), int) / 10_000, wanted, atol=2e-4)


@pytest.mark.exhaustive
def test_from_the_audit_to_a_crop_to_its_explanation(photos, offline):
    data, file = photos
    tab, outbid = offline(file), data.where("verdict=outbid", RECIPE)
    tab.press("A")
    tab.page.get_by_role("link", name=f"{len(outbid.objects)} objects outbid").last.click()
    tab.settle().press("ArrowRight", "Enter")
    why = anchorscope.assign(data, outbid.objects["item_id"][0].as_py(), RECIPE)
    expect(tab.page.locator(".explanation")).to_have_text(
        why.explain(outbid.objects["id"][0].as_py(), False).text
    )
    expect(tab.page.locator(".image-details")).to_contain_text("Licence")
    tab.press("h", "p", "d", "t", "s", "F", "S", "ArrowRight")
    expect(tab.page.locator(".position")).to_have_text(f"2 of {len(outbid.objects)}")


def test_the_share_menu_gives_the_size_and_then_the_file_of_this_view(
    coco, show, offline, tmp_path
):
    coco.document["categories"][0]["name"] = f"</script>{MARKUP}"
    coco.document["images"][0]["file_name"] = str(coco.images / "a.png")
    (coco.images / "b.png").unlink()
    tab = show(coco.open(), "size=small&item=1&object=11&recipe=yolov5&set=matching.limit=3")
    tab.click("Share")
    offer = tab.button("One HTML file", exact=False)
    expect(offer).to_contain_text("MB")
    file = tab.download(offer.click, tmp_path)
    assert str(tmp_path) not in file.read_text() + contents(file)

    opened = offline(file)
    expect(opened.page.locator(".explanation")).to_have_text(
        tab.page.locator(".explanation").text_content()
    )
    expect(opened.page.locator(".object .name").first).to_have_text(f"</script>{MARKUP}")
    expect(opened.page.locator(".banner")).to_contain_text(
        ["2 of 4 images of pets, chosen by size=small", "1 image could not be included."]
    )
    opened.press("Escape")
    expect(opened.page.locator(".summary")).to_have_text("2 images · 2 objects")


def test_digits_keep_their_exact_pixels(tmp_path, offline):
    pixels, _ = write_mnist(tmp_path / "digits")
    data = anchorscope.open(tmp_path / "digits").where("category=1")
    tab = offline(
        anchorscope.export(data, tmp_path / "ones.html")[0],
        "item=test/4&zoom=1&x=14&y=14&layers=none",
    )
    np.testing.assert_array_equal(tab.image(28, 28)[:, :, 0], pixels[4])
    tab.press("Escape")
    assert tab.row().std() > 20


@pytest.mark.usefixtures("own_home")
def test_notes_are_in_the_file_only_if_its_filter_is_by_flag(coco, tmp_path, offline):
    data = coco.open()
    for label in ("to send", "private"):
        add_flags(data.workspace, np.array([0]), False, label, f"a note {label}")
    assert "a note" not in contents(anchorscope.export(data, tmp_path / "all.html")[0])
    [file] = anchorscope.export(data.where("flag=to send"), tmp_path / "some.html", item_id=1)
    expect(offline(file).page.locator(".flag p")).to_have_text("a note to send")


def test_past_the_limit_it_is_refused_not_cut(coco, tmp_path, monkeypatch):
    monkeypatch.setattr("anchorscope.exports.offline.page.MAX_PHOTOS", 3)
    with pytest.raises(anchorscope.AnchorscopeError, match="selects 4 images"):
        anchorscope.export(coco.open(), tmp_path / "all.html")
    assert not (tmp_path / "all.html").exists()


WITHOUT_IMAGES = pytest.mark.filterwarnings("ignore:.*images could not be included")
ANSWERS = """async ([query, mode]) => {
  const { source } = await loadModule("anchorscope/core/context.js");
  const params = new URLSearchParams(query);
  const tiles = await source.tiles(params, { mode, start: 0, count: 1000, caption: null });
  return tiles.map(({ item, object, prediction, window, predicted, predicted_class }) => [
    [item, object, prediction, window, predicted_class],
    [predicted, predicted?.baseline].map((own) => own?.predictions.map((p) => [p.id, p.outcome])),
  ]);
}"""


@WITHOUT_IMAGES
def test_two_runs_list_and_count_as_on_the_server(tmp_path, offline, show):
    file, runs = two_runs(tmp_path / "bugs", 3)
    data = anchorscope.open(file, predictions=runs)
    [page] = anchorscope.export(data.where("score=0.2&iou=0.6"), tmp_path / "runs.html")
    tabs = offline(page), show(data, "score=0.2&iou=0.6")
    for query in (
        "outcome=wrong-class",
        "outcome=false-positive&category=bee&size=medium",
        "outcome=missed,true-positive&category=ant",
        "outcome=broken",
        "outcome=new-false-positive",
    ):
        for mode in ("images", "objects"):
            asked = [f"{query}&score=0.2&iou=0.6", mode]
            ours, theirs = (tab.page.evaluate(ANSWERS, asked) for tab in tabs)
            assert ours
            assert ours == theirs, asked
    ours, theirs = (tab.page.locator(".outcomes .tally").all_text_contents() for tab in tabs)
    assert ours == theirs


@WITHOUT_IMAGES
def test_a_file_of_wrong_classes_opens_at_their_crops(tmp_path, offline):
    file, runs = two_runs(tmp_path / "bugs", 3)
    wrong = anchorscope.open(file, predictions=runs).where("outcome=wrong-class")
    [page] = anchorscope.export(wrong, tmp_path / "wrong.html", mode="objects")
    count = anchorscope.outcomes(wrong)["outcome"].to_pylist().count("wrong-class")
    tab = offline(page)
    expect(tab.page.locator(".browse .summary")).to_contain_text(f"{count} false positives")
    expect(tab.page.locator(".banner", has_text="not a known parameter")).to_have_count(0)
    tab.press("ArrowRight", "Enter", "ArrowRight")
    expect(tab.page.locator(".position")).to_have_text(f"2 of {count}")
    details = tab.page.locator(".prediction-details")
    expect(details).to_contain_text("but names another category")
    expect(details).to_contain_text("Baseline")


def test_a_classifiers_runs_are_in_the_file(demo, tmp_path, offline):
    files = {name: demo / "demo-digits" / "runs" / f"{name}.npy" for name in ("baseline", "new")}
    data = anchorscope.open(demo / "demo-digits", predictions=files)
    fours = np.array(data.items["category"].to_pylist()) == "4"
    old, new = (np.load(file).argmax(axis=1)[fours] for file in files.values())
    [page] = anchorscope.export(data.where("category=4"), tmp_path / "fours.html")
    wanted = {"outcome=fixed": (old != 4) & (new == 4), "wrong=true&predicted=9": new == 9}
    for query, mask in wanted.items():
        tab = offline(page, query)
        expect(tab.page.locator(".summary b")).to_have_text(f"{mask.sum()} of {len(mask)} images")
    tab.press("ArrowRight", "Enter")
    expect(tab.page.locator(".top-classes")).to_have_count(2)
    expect(tab.page.locator(".top-classes .name").first).to_have_text("9")


def test_both_images_of_a_pair_are_in_the_file(tmp_path, offline):
    folder = write_split(tmp_path / "train", 1)
    shutil.copy(folder / "000002.png", folder / "000005.png")
    copies = anchorscope.open(folder).where("finding=duplicate-image")
    assert ids(copies.items) == ["5"]
    [page] = anchorscope.export(copies, tmp_path / "pair.html")
    assert str(tmp_path) not in contents(page)
    tab = offline(page, "item=5")
    expect(tab.page.locator(".image-details")).to_contain_text("the other one is 000002.png")
    tab.page.get_by_role("link", name="Open the other image").click()
    expect(tab.page.locator(".position")).to_have_text("1 of 2")


@pytest.mark.exhaustive
def test_the_training_samples_of_the_view_are_in_the_file(demo_url, visit, offline, tmp_path):
    view = "id=1&item=1&object=6&recipe=ultralytics-yolo11&epochs=2&simulation_seed=4"
    served = visit(f"{demo_url}demo-scenes?{view}&training_sample=first&layers=boxes,heatmap")
    served.settle().click("Share")
    with served.page.expect_download() as download:
        served.button("One HTML file", exact=False).click()
    download.value.save_as(file := tmp_path / "samples.html")
    served.press("Escape")
    tab = offline(file)
    for _ in range(4):
        assert tab.view["training_sample"] == served.view["training_sample"]
        for part in (".in-training h3", ".sample-position", ".sample-images", ".explanation"):
            shown = served.page.locator(part).all_text_contents()
            assert tab.page.locator(part).all_text_contents() == shown
        assert tab.pixels(".stage").std() > 20
        for each in (tab, served):
            each.press(".")
