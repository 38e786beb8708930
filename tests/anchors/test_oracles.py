"""Every preset against what the real framework did; `oracles/README.md` describes the files."""

import gzip
import hashlib
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from anchorscope.anchors.assigners import atss, yolov5
from anchorscope.anchors.assignment import assign_image
from anchorscope.anchors.recipes import edit, preset, preset_names
from anchorscope.anchors.targets import regression_targets
from tests.anchors.images import image_with

ORACLES = Path(__file__).parent / "oracles"
CASES = json.loads((ORACLES / "cases.json").read_text())["cases"]
PRESETS = sorted(path.name.removesuffix(".json.gz") for path in ORACLES.glob("*.json.gz"))


@cache
def oracle(name):
    return json.loads(gzip.decompress((ORACLES / f"{name}.json.gz").read_bytes()))["cases"]


def scene_in(case):
    gt = image_with((case["width"], case["height"]), [o["bbox"] for o in case["objects"]])
    return replace(gt, crowd=np.array([o["iscrowd"] for o in case["objects"]], bool))


def take_upstreams_tied_candidates(monkeypatch, result, ties):
    """Where the ninth and tenth nearest tie, swap in upstream's pick, if it is just as near."""
    ours = atss.nearest_anchors

    def patched(inputs, centre, count):
        anchors = ours(inputs, centre, count)

        def distances(chosen):
            boxes = inputs.grid.boxes(np.array(chosen))
            return np.sort(np.sqrt((((boxes[:, :2] + boxes[:, 2:]) / 2 - centre) ** 2).sum(1)))

        for tie in ties:
            box = result.loaded.boxes[tie["object"]]
            if np.array_equal((box[:2] + box[2:]) / 2, centre):
                own = inputs.grid.locate(anchors)[0] == tie["level"]
                assert distances(anchors[own]).tolist() == distances(tie["candidates"]).tolist()
                anchors[own] = tie["candidates"]
        return anchors

    monkeypatch.setattr(atss, "nearest_anchors", patched)


def test_every_preset_but_the_hand_worked_one_has_an_oracle():
    with_outputs = {path.stem for path in Path(__file__).parent.glob("ranking/recorded/*")}
    with_outputs |= {"ultralytics-yolo11-obb"}  # `conformance/test_rotated.py` runs its framework
    assert set(preset_names()) - with_outputs - set(PRESETS) == {"fei-cocoapi"}


@pytest.mark.parametrize("number", range(len(CASES)), ids=[f"case{c['id']}" for c in CASES])
@pytest.mark.parametrize("name", PRESETS)
def test_preset_equals_its_oracle(name, number, monkeypatch):
    expected = oracle(name)[number]
    result = assign_image(scene_in(CASES[number]), preset(name))
    if expected.get("distance_ties"):
        take_upstreams_tied_candidates(monkeypatch, result, expected["distance_ties"])

    assert (result.loaded.skipped is None) == expected["used_in_training"]
    assert list(result.transform.resized_wh) == expected["resized_wh"]
    assert list(result.transform.padded_wh) == expected["padded_wh"]
    assert list(result.transform.pad_xy) == expected.get("pad_xy", [0, 0])
    assert [
        (list(level.dims[1:]), list(level.stride_xy), level.dims[0], level.first)
        for level in result.grid.levels
    ] == [
        (level["grid_hw"], level["stride_xy"], level["anchors_per_cell"], level["first_index"])
        for level in expected["levels"]
    ]
    anchors = (result.grid.all_boxes + np.float32(0)).astype("<f4")
    assert hashlib.sha256(anchors.tobytes()).hexdigest() == expected["anchors_sha256"]

    assert result.kept.tolist() == expected["kept"]
    assert result.inputs.boxes_xyxy.tolist() == expected["boxes_xyxy"]
    if expected["best_iou"] is None:
        assert np.isnan(result.best_ious).all()
    else:
        assert result.best_ious[result.kept].tolist() == expected["best_iou"]
    if "best_ratio" in expected:
        ratios = [yolov5.nearest_shape(result.match_of(number))[0] for number in result.kept]
        assert ratios == expected["best_ratio"]

    pairs = np.stack([result.match.anchors, result.owners], axis=1).tolist()
    assert pairs == expected["positives"]
    ignored = [
        i for first, length in expected["ignored_runs"] for i in range(first, first + length)
    ]
    assert np.flatnonzero(result.labels == -1).tolist() == ignored
    assert (result.labels == 0).sum() == expected["num_negative"]

    targets = regression_targets(result)
    for entry in expected["regression"]:
        row = pairs.index([entry["anchor"], entry["object"]])
        np.testing.assert_allclose(targets[row], entry["target"], rtol=0, atol=1e-5)


@pytest.mark.parametrize(("under", "differing", "without"), [(0, 16, 7), (8, 11, 0), (16, 0, 0)])
def test_older_small_object_rules_of_yolo11(under, differing, without):
    recipe = edit(preset("ultralytics-yolo11"), {"matching.enlarge_under": under})
    results = [assign_image(scene_in(case), recipe) for case in CASES]

    pairs = [np.stack([r.match.anchors, r.owners], axis=1).tolist() for r in results]
    stock = [case["positives"] for case in oracle("ultralytics-yolo11")]
    assert sum(ours != theirs for ours, theirs in zip(pairs, stock, strict=True)) == differing
    assert sum((r.positive_counts[r.kept] == 0).sum() for r in results) == without
