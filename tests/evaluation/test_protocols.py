"""Each protocol against its own program, or against cases worked by hand."""

import copy
import json
import logging
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import anchorscope
from tests.formats.sidecar_samples import write
from tests.samples import ids, rectangle, write_boxes, write_results

SIDE = 400


def drawn(seed, images, categories, most_objects, predictions):
    """A COCO document and results on a coarse grid, so that IoUs, scores and areas tie."""
    rng = np.random.default_rng(seed)

    def box():
        return (rng.integers([0, 0, 1, 1], [4, 4, 9, 9]) * 16).tolist()

    def kind():
        return int(rng.integers(1, categories + 1))

    owners = [
        1,
        *np.repeat(np.arange(1, images + 1), rng.integers(0, most_objects, images)).tolist(),
    ]
    document = {
        "info": {},
        "images": [
            {"id": k, "file_name": f"p{k}.jpg", "width": SIDE, "height": SIDE}
            for k in rng.permutation(np.arange(1, images + 1)).tolist()
        ],
        "annotations": [rectangle(k, own, kind(), *box()) for k, own in enumerate(owners, 1)],
        "categories": [{"id": k, "name": f"c{k}"} for k in range(1, categories + 1)],
    }
    results = [
        {
            "image_id": own,
            "category_id": kind(),
            "bbox": box(),
            "score": int(rng.integers(1, 9)) / 8,
        }
        for own in rng.integers(1, images + 1, predictions).tolist()
    ]
    return document, results, rng


def opened(folder, document, results):
    (folder / "instances.json").write_text(json.dumps(document))
    return anchorscope.open(folder / "instances.json", predictions=results, classes="ids")


def cocoeval(document, results, kind):
    truth = COCO()
    truth.dataset = copy.deepcopy(document)
    truth.createIndex()
    evaluator = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), kind)
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator.stats.tolist()


@settings(max_examples=25)
@given(st.integers(0, 9999), st.integers(1, 4), st.integers(1, 3), st.sampled_from([3, 40, 300]))
def test_stats_are_cocoevals(tmp_path_factory, seed, images, categories, predictions):
    document, results, rng = drawn(seed, images, categories, 9, predictions)
    for each in document["annotations"]:
        each |= {"iscrowd": int(rng.random() < 0.15), "ignore": int(rng.random() < 0.1)}
    result = anchorscope.evaluate(opened(tmp_path_factory.mktemp("drawn"), document, results))
    assert result.stats == pytest.approx(cocoeval(document, results, "bbox"), abs=1e-9)


def test_a_masks_size_is_its_area(tmp_path):
    """detectron2 and MMDetection remove the boxes before they give masks to COCOeval."""
    document, results, _ = drawn(1, 6, 2, 6, 120)
    for each in results:
        x, y, w, h = each["bbox"]
        [rle] = coco_mask.frPyObjects([[x, y, x + w, y, x + w, y + h, x, y + h / 3]], SIDE, SIDE)
        each["segmentation"] = {"size": rle["size"], "counts": rle["counts"].decode()}
    boxless = [{key: each[key] for key in each if key != "bbox"} for each in results]
    theirs = cocoeval(document, boxless, "segm")
    assert theirs != pytest.approx(cocoeval(document, results, "segm"))
    data = opened(tmp_path, document, results)
    assert anchorscope.evaluate(data, masks=True).stats == pytest.approx(theirs)
    assert anchorscope.evaluate(data).stats == pytest.approx(cocoeval(document, results, "bbox"))


def test_a_perfect_model_on_a_dense_image(tmp_path):
    """COCOeval sees 100 of the 300, so it has precision 1 at 34 of its 101 recalls."""
    boxes = [[k % 20 * 40, k // 20 * 40, 30, 30] for k in range(300)]
    file = write_boxes(tmp_path / "shelf", [[("can", box) for box in boxes]])
    guesses = [(1, 0, box, 1 - k / 1000) for k, box in enumerate(boxes)]
    data = anchorscope.open(file, predictions=write_results(tmp_path / "r.json", guesses))
    result = anchorscope.evaluate(data)
    assert (result.map, result.true_positives, result.missed, result.ignored) == (1, 300, 0, 0)
    assert (result.categories[0].ap, result.stats[0]) == (1, pytest.approx(34 / 101))
    assert "COCOeval gives 33.7" in result.beside
    assert result.beside.endswith("leaves out 200.")


def test_an_ignored_object_is_not_missed_though_cocoeval_counts_it(tmp_path):
    objects = [("a", [0, 0, 50, 50]), ("a", [100, 0, 50, 50], {"ignore": 1})]
    results = write_results(tmp_path / "r.json", [(1, 0, [0, 0, 50, 50], 0.9)])
    data = anchorscope.open(write_boxes(tmp_path / "w", [objects]), predictions=results)
    result = anchorscope.evaluate(data)
    assert (result.map, result.missed, result.stats[0]) == (1, 0, pytest.approx(51 / 101))
    assert "COCOeval gives 50.5" in result.beside


def test_ten_thousand_categories(tmp_path):
    """A cell for each image and category would be 50 million. Every other category is found."""
    objects = [(f"c{k % 10_000}", [k % 7 * 50, 0, 40, 40]) for k in range(35_000)]
    file = write_boxes(tmp_path / "w", [objects[k : k + 7] for k in range(0, 35_000, 7)])
    guesses = [(k // 7 + 1, k % 10_000, objects[k][1], 0.9) for k in range(0, 35_000, 2)]
    data = anchorscope.open(file, predictions=write_results(tmp_path / "r.json", guesses))
    result = anchorscope.evaluate(data)
    assert (result.map, result.true_positives, result.missed) == (0.5, 17_500, 17_500)


def voc(root, objects, folder="photos"):
    """One image of cats. Each object is x, width and whether it is difficult; all are 50 high."""
    listed = "".join(
        f"<object><name>cat</name><difficult>{difficult}</difficult><bndbox><xmin>{x + 1}</xmin>"
        f"<ymin>1</ymin><xmax>{x + width}</xmax><ymax>50</ymax></bndbox></object>"
        for x, width, difficult in objects
    )
    size = "<size><width>200</width><height>100</height></size>"
    xml = f"<annotation><folder>{folder}</folder>{size}{listed}</annotation>"
    return write(root, {"JPEGImages/a.jpg": None, "Annotations/a.xml": xml})


def cats(*boxes):
    return [
        {"image_id": "a", "category_id": "cat", "bbox": [x, 0, width, 50], "score": 1 - k / 10}
        for k, (x, width) in enumerate(boxes)
    ]


def outcomes(data):
    return anchorscope.outcomes(data)["outcome"].to_pylist()


@pytest.mark.parametrize("on_difficult", [0, 2])
def test_a_difficult_object_is_neither_found_nor_missed(tmp_path, on_difficult):
    root = voc(tmp_path, [(0, 40, 0), (100, 40, 1)])
    data = anchorscope.open(root, predictions=cats(*[(100, 40)] * on_difficult, (0, 40)))
    result = anchorscope.evaluate(data)
    assert (result.protocol, result.map, result.stats[:2]) == ("Pascal VOC", 1, [1, 1])
    assert (outcomes(data), result.missed) == ([*["ignored"] * on_difficult, "true-positive"], 0)


def test_a_small_box_inside_a_difficult_object_is_false(tmp_path):
    """A difficult object is no crowd."""
    data = anchorscope.open(voc(tmp_path, [(0, 100, 1)]), predictions=cats((10, 20)))
    assert outcomes(data) == ["poor-fit"]


@pytest.mark.parametrize(
    ("folder", "protocol", "ap"),
    [
        ("VOC2012", "Pascal VOC", (1 + 2 / 3) / 3),
        ("VOC2007", "Pascal VOC 2007", (4 + 3 * 2 / 3) / 11),
    ],
)
def test_vocs_matching_and_interpolation(tmp_path, folder, protocol, ap):
    """The second box fits the first cat best, so VOC does not give it the second, as COCO does.

    Precision is 1 up to a recall of 1/3, and 2/3 up to 2/3.
    """
    root = voc(tmp_path, [(0, 40, 0), (10, 40, 0), (100, 40, 0)], folder)
    data = anchorscope.open(root, predictions=cats((0, 40), (2, 40), (100, 40)))
    result = anchorscope.evaluate(data)
    assert outcomes(data) == ["true-positive", "duplicate", "true-positive"]
    assert (result.protocol, result.map) == (protocol, pytest.approx(ap))
    assert (result.categories[0].ap, result.stats[1]) == (pytest.approx(ap), 1)


@pytest.fixture
def lvis_api(monkeypatch):
    """The `lvis` package, without the drawing that needs OpenCV, and with two old names."""
    monkeypatch.setitem(sys.modules, "lvis.vis", mock.Mock())
    monkeypatch.setattr(np, "float", float, raising=False)
    monkeypatch.setattr(logging.Logger, "warn", logging.Logger.warning)
    lvis = pytest.importorskip("lvis", reason="`make test` installs the lvis package")

    def evaluate(file, results, kind="bbox", max_dets=300):
        truth = lvis.LVIS(str(file))
        found = lvis.LVISResults(truth, copy.deepcopy(results), max_dets)
        evaluator = lvis.LVISEval(truth, found, kind)
        evaluator.run()
        return {name.removesuffix("@300"): own for name, own in evaluator.results.items()}

    return evaluate


def federated(seed, predictions):
    document, results, rng = drawn(seed, 8, 6, 6, predictions)
    for image in document["images"]:
        present = {
            a["category_id"] for a in document["annotations"] if a["image_id"] == image["id"]
        }
        image["neg_category_ids"] = [
            k for k in range(1, 7) if k not in present and rng.random() < 0.5
        ]
        image["not_exhaustive_category_ids"] = [k for k in present if rng.random() < 0.3]
    for category in document["categories"]:
        category["frequency"] = "rcf"[category["id"] % 3]
    results[0]["bbox"][2] = 0
    return document, results


@pytest.mark.parametrize("seed", range(3))
def test_lvis_is_scored_as_its_api_does(tmp_path, lvis_api, seed):
    document, results = federated(seed, 900)
    result = anchorscope.evaluate(opened(tmp_path, document, results))
    theirs = lvis_api(tmp_path / "instances.json", results)
    assert (result.protocol, result.map, result.beside) == (
        "LVIS",
        pytest.approx(theirs["AP"]),
        None,
    )
    assert {name: result.figures[name] for name in theirs} == pytest.approx(theirs)


def test_lvis_keeps_300_of_an_image_but_the_headline_keeps_all(tmp_path, lvis_api):
    document, results = federated(0, 4000)
    result = anchorscope.evaluate(opened(tmp_path, document, results))
    capped, whole = (lvis_api(tmp_path / "instances.json", results, max_dets=n) for n in (300, -1))
    names = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR", "ARs", "ARm", "ARl")
    assert result.stats[:6] + result.stats[8:] == pytest.approx([capped[name] for name in names])
    assert result.map == pytest.approx(whole["AP"])
    assert result.map != pytest.approx(capped["AP"])
    assert f"The LVIS API gives {100 * capped['AP']:.1f}" in result.beside


def test_under_lvis_only_a_checked_category_can_be_false(tmp_path):
    """Category 1 is all labelled, 2 only in part, 3 is known as absent, and 4 was not checked."""
    checks = {"neg_category_ids": [3], "not_exhaustive_category_ids": [2]}
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": SIDE, "height": SIDE, **checks}],
        "annotations": [rectangle(1, 1, 1, 0, 0, 50, 50), rectangle(2, 1, 2, 100, 0, 50, 50)],
        "categories": [{"id": k, "name": f"c{k}"} for k in range(1, 5)],
    }
    results = [
        {"image_id": 1, "category_id": k, "bbox": [0, 200, 50, 50], "score": 1 - k / 10}
        for k in range(1, 5)
    ]
    data = opened(tmp_path, document, results)
    assert outcomes(data) == ["background", "ignored", "background", "ignored"]
    assert ids(data.where("outcome=missed").objects) == ["1", "2"]


def test_real_lvis_masks(shared, lvis_api):
    """Each mask is predicted as itself, and with a higher score as the next object's category."""
    file = shared / "exports/lvis/lvis_v0.5_val.json"
    document = json.loads(file.read_text())
    sizes = {image["id"]: (image["height"], image["width"]) for image in document["images"]}
    objects, results = document["annotations"], []
    for k, own in enumerate(objects):
        rle = coco_mask.merge(coco_mask.frPyObjects(own["segmentation"], *sizes[own["image_id"]]))
        rle["counts"] = rle["counts"].decode()
        for named, score in ((own, k % 7 / 10), (objects[(k + 1) % len(objects)], k % 9 / 10)):
            fields = {"category_id": named["category_id"], "segmentation": rle, "score": score}
            results.append({"image_id": own["image_id"], **fields})
    result = anchorscope.evaluate(anchorscope.open(file, predictions=results), masks=True)
    theirs = lvis_api(file, results, "segm")
    assert {name: result.figures[name] for name in theirs} == pytest.approx(theirs)
