"""Predictions against pycocotools' COCOeval, expected.json and cases worked by hand."""

import copy
import json

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import anchorscope
from anchorscope.evaluation import matching
from anchorscope.evaluation.recall import _answer
from anchorscope.evaluation.report import Recall
from tests.evaluation.runs import random_images, random_run
from tests.samples import GUESSES, WORKED, ids, rectangle, write_boxes, write_results

REAL = {
    "coco-mini/results/detr_val2017_bbox.json": "coco-mini/annotations/instances_val2017.json",
    **{
        f"coco-results/results/instances_val2014_fake{kind}_results.json": (
            "coco-results/annotations/instances_val2014.json"
        )
        for kind in ("bbox", "segm")
    },
}


def cocoeval(annotations, results, kind="bbox", **params):
    truth = COCO(str(annotations))
    truth.dataset.setdefault("info", {})
    evaluator = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), kind)
    vars(evaluator.params).update(params)
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator


def check_matches(data, evaluator, overlap):
    """At three of COCOeval's IoUs, every prediction has its outcome and its object."""
    whole = [e for e in evaluator.evalImgs if e and e["aRng"] == evaluator.params.areaRng[0]]
    for level, iou in ((0, 0.5), (5, 0.75), (8, 0.9)):
        theirs = {
            str(number - 1): "ignored" if ignored else str(int(match)) if match else "false"
            for e in whole
            for number, match, ignored in zip(
                e["dtIds"], e["dtMatches"][level], e["dtIgnore"][level], strict=True
            )
        }
        narrowed = data.where(f"iou={iou}&overlap={overlap}")
        rows = anchorscope.outcomes(narrowed).to_pylist()
        words = [
            {"true-positive": r["object_id"], "ignored": "ignored"}.get(r["outcome"], "false")
            for r in rows
        ]
        assert dict(zip((r["id"] for r in rows), words, strict=True)) == theirs
        missed = {
            str(number)
            for e in whole
            for number, match, ignored in zip(
                e["gtIds"], e["gtMatches"][level], e["gtIgnore"], strict=True
            )
            if not match and not ignored
        }
        assert set(ids(narrowed.where("outcome=missed").objects)) == missed


@pytest.mark.parametrize("file", REAL)
def test_real_results(shared, expected, file):
    data = anchorscope.open(shared / file.split("/")[0], predictions=shared / file)
    masks = "segm" in file
    result = anchorscope.evaluate(data, masks=masks)
    assert result.stats == pytest.approx(expected[file]["cocoeval_stats"], abs=1e-6)
    assert (len(data.predictions), result.findings) == (expected[file]["detections"], [])

    results = json.loads((shared / file).read_text())
    evaluator = cocoeval(shared / REAL[file], results, "segm" if masks else "bbox")
    check_matches(data, evaluator, "mask" if masks else "box")
    person = evaluator.eval["precision"][:, :, 0, 0, -1]
    assert result.categories[0].ap == pytest.approx(person.mean())
    assert result.categories[0].precisions == pytest.approx(person[0], abs=1e-3)
    assert anchorscope.evaluate(data.where("category=person"), masks=masks).stats[
        0
    ] == pytest.approx(person.mean())


@pytest.mark.parametrize("seed", range(4))
def test_ties_crowds_and_too_many_predictions(tmp_path, seed):
    """Boxes on a small grid tie in IoU and in score. Images are not listed in order of ID."""
    rng = np.random.default_rng(seed)

    def box():
        return (rng.integers([0, 0, 2, 2], [3, 3, 6, 6]) * 20).tolist()

    images = [
        [("ab"[k % 2], box(), {"iscrowd": int(rng.random() < 0.2)}) for k in range(count)]
        for count in [6, *rng.integers(0, 8, 11)]
    ]
    file = write_boxes(tmp_path, images) / "instances.json"
    document = json.loads(file.read_text())
    rng.shuffle(document["images"])
    file.write_text(json.dumps(document))
    guesses = [
        (int(image), int(rng.integers(2)), box(), int(rng.integers(1, 6)) / 5)
        for image in [*rng.integers(1, 13, 150), *[1] * 230]
    ]
    results = write_results(tmp_path / "results.txt", guesses)
    data = anchorscope.open(file, predictions=results)
    evaluator = cocoeval(file, json.loads(results.read_text()))
    result = anchorscope.evaluate(data)
    assert result.stats == pytest.approx(evaluator.stats.tolist())
    uncapped = cocoeval(file, json.loads(results.read_text()), maxDets=[1, 10, 1000])
    precision = uncapped.eval["precision"][..., 0, -1]
    assert result.map == pytest.approx(precision[precision >= 0].mean())
    check_matches(data, uncapped, "box")
    some = cocoeval(file, json.loads(results.read_text()), imgIds=[1, 2, 3])
    assert anchorscope.evaluate(data.where("id=1,2,3")).stats == pytest.approx(some.stats.tolist())


@pytest.fixture
def guessed(coco, tmp_path):
    return coco.open(predictions=write_results(tmp_path / "guesses.json", GUESSES))


def test_each_kind_of_outcome(guessed):
    rows = anchorscope.outcomes(guessed).sort_by("id").to_pylist()
    assert [(row["outcome"], row["object_id"], row["iou"]) for row in rows] == [
        ("true-positive", "11", 1),
        ("duplicate", "11", 0.8),
        ("wrong-class", "12", 1),
        ("poor-fit", "21", 0.25),
        ("ignored", "23", 1),
        ("true-positive", "31", 0.6),
        ("background", None, None),
    ]
    result = anchorscope.evaluate(guessed)
    assert (result.true_positives, result.false_positives, result.missed) == (2, 4, 3)
    assert [vars(each) for each in result.confusions] == [
        {"truth": "cat", "predicted": "dog", "count": 1}
    ]
    # F1 is 4/11 with every score, and 1/3 with only the first. At an IoU of 0.75, 4/11 is 2/11.
    assert result.best_score == 0
    assert anchorscope.evaluate(guessed.where("iou=0.75")).best_score == 0.81


@pytest.mark.parametrize(
    ("query", "items", "objects", "predictions"),
    [
        ("outcome=missed", "1 2", "12 21 22", ""),
        ("outcome=missed&score=0.5", "1 2 3", "12 21 22 31", ""),
        ("outcome=missed&iou=0.25", "1 2", "12 22", ""),
        ("outcome=true-positive&size=small", "1", "11", "0"),
        ("outcome=false-positive", "1 2 4", "11 12 21 22 23", "1 2 3 6"),
        ("outcome=false-positive&category=car", "4", "", "6"),
        ("outcome=wrong-class&category=dog&truth=cat", "1", "11 12", "2"),
        ("outcome=wrong-class&truth=car", "", "", ""),
        ("outcome=missed,background&category=car", "2 4", "22", "6"),
    ],
)
def test_each_outcome_is_a_filter(guessed, query, items, objects, predictions):
    data = guessed.where(query)
    listed = (data.items, data.objects, anchorscope.outcomes(data))
    assert [" ".join(sorted(ids(table))) for table in listed] == [items, objects, predictions]


def test_filters_that_cannot_be_answered(coco, guessed):
    with pytest.raises(anchorscope.QueryError, match="needs predictions"):
        coco.open().where("outcome=missed")
    with pytest.raises(anchorscope.QueryError, match="holds no masks"):
        anchorscope.evaluate(guessed, masks=True)
    with pytest.raises(anchorscope.QueryError, match="cannot take size"):
        anchorscope.evaluate(guessed.where("size=small"))


def test_recall_by_verdict_and_best_iou(tmp_path):
    """`WORKED` has the verdicts. Its tile 1, at IoU 1, and its dot 3, at 0.06, are found."""
    guesses = [(1, 0, [384, 384, 32, 32], 0.9), (1, 1, [196, 196, 8, 8], 0.9)]
    results = write_results(tmp_path / "guesses.json", guesses)
    data = anchorscope.open(write_boxes(tmp_path / "w", WORKED), predictions=results)
    sizes = anchorscope.recall(data, "torchvision-faster-rcnn")
    assert anchorscope.recall(data.where("", "torchvision-faster-rcnn").where("")) == sizes

    def counts(table):
        return {key: (own.found, own.objects) for key, own in table.items() if own.objects}

    # Of two equal boxes COCOeval gives the match to the last, which is the outbid twin.
    assert {size: counts(own.by_verdict) for size, own in sizes.items()} == {
        "small": {"rescued": (1, 1), "dropped": (0, 1)},
        "medium": {"matched": (0, 1), "rescued": (0, 1), "outbid": (1, 1)},
        "large": {"rescued": (0, 1)},
    }
    assert counts(sizes["medium"].by_best_iou) == {"..<0.3": (0, 1), "0.7..": (1, 2)}


def test_no_verdict_until_the_models_recipe_is_known(guessed):
    small = anchorscope.recall(guessed.where("score=0.1"))["small"]
    assert (small.overall.found, small.overall.objects) == (1, 2)
    assert (small.by_verdict, small.by_best_iou) == ({}, {})


def test_no_conclusion_where_everything_is_matched(guessed):
    answers = {size.answer for size in anchorscope.recall(guessed, "ultralytics-yolo11").values()}
    assert answers == {
        "All have candidates under this recipe, so its verdicts say nothing about the misses."
    }


def test_the_best_score_is_that_of_the_filter(guessed):
    """Dogs: F1 is 2/3 with only the 0.9. Cars: the one that is found has the lowest score."""
    scores = [
        anchorscope.evaluate(guessed.where(f"category={c}")).best_score for c in ("dog", "car")
    ]
    assert scores == [0.81, 0]
    assert anchorscope.evaluate(guessed.where("id=1")).best_score == 0.81


@pytest.mark.parametrize(("category", "count"), [("cat", 1), ("dog", 1), ("car", 0)])
def test_a_category_keeps_its_confusions_both_ways(guessed, category, count):
    confusions = anchorscope.evaluate(guessed.where(f"category={category}")).confusions
    assert [(each.truth, each.predicted) for each in confusions] == [("cat", "dog")] * count


def test_max_dets_lists_the_misses_behind_each_ar(tmp_path):
    boxes = [[20 * k, 0, 10, 10] for k in range(12)]
    file = write_boxes(tmp_path / "w", [[("a", box) for box in boxes]])
    guesses = [(1, 0, box, 1 - k / 100) for k, box in enumerate(boxes)]
    data = anchorscope.open(file, predictions=write_results(tmp_path / "r.json", guesses))
    assert anchorscope.evaluate(data).stats[6:9] == pytest.approx([1 / 12, 10 / 12, 1])
    missed = [len(data.where(f"outcome=missed&max_dets={n}").objects) for n in (1, 10, 100)]
    assert missed == [11, 2, 0]


@pytest.mark.parametrize(
    ("matched", "short", "ending"),
    [
        (
            (80, 100),
            (50, 100),
            "up to about 30 of 70 misses, but even a model without anchors can show such a gap.",
        ),
        ((8, 10), (5, 10), "may be chance."),
        ((50, 100), (80, 100), "do not follow the anchors."),
    ],
)
def test_the_answer_claims_no_more_than_the_counts_allow(matched, short, ending):
    assert _answer(Recall.of(*matched), Recall.of(*short)).endswith(ending)


def test_wilsons_interval():
    """Newcombe's first example, in Statistics in Medicine 17 (1998): 81 of 263."""
    own = Recall.of(81, 263)
    assert (own.low, own.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


@pytest.mark.parametrize(("kind", "overlap"), [("bbox", "box"), ("segm", "mask")])
def test_a_crowded_image_is_matched_in_parts_as_cocoeval_matches_it(
    tmp_path, monkeypatch, kind, overlap
):
    monkeypatch.setattr(matching, "_FEW_PAIRS", 4)
    rng = np.random.default_rng(0)
    images = [[entry for own in random_images(rng, 8) for entry in own] for _ in range(3)]
    file, results = write_boxes(tmp_path, images) / "instances.json", random_run(rng, images)
    for each in results if overlap == "mask" else []:
        polygon = rectangle(0, 0, 0, *each["bbox"])["segmentation"]
        [rle] = coco_mask.frPyObjects(polygon, 800, 800)
        each["segmentation"] = rle | {"counts": rle["counts"].decode()}
    data = anchorscope.open(file, predictions=results)
    check_matches(data, cocoeval(file, results, kind), overlap)
