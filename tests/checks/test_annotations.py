"""The checks of masks, twins and listings. Images are 200×160; see `CocoFolder`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_mask

import anchorscope
from anchorscope.checks import objects as masks
from anchorscope.checks.listings import are_apart
from anchorscope.checks.objects import BOX_IOU, _overlapping
from anchorscope.checks.report import report_on
from anchorscope.progress import no_progress
from tests.samples import rectangle, write_boxes


def found(data):
    table = report_on(data.workspace, "annotations").table
    return [tuple(row.values()) for row in table.select(["code", "severity", "object"]).to_pylist()]


def test_a_clean_dataset_is_quiet(coco):
    assert found(coco.open()) == []


SQUARE = [10, 20, 30, 20, 30, 40, 10, 40]  # object 11's own
INVALID, FAULTY = ("invalid-mask", "error"), ("faulty-mask", "warning")
DIFFERS = ("box-differs-from-mask", "warning")


@pytest.mark.parametrize(
    ("segmentation", "finding"),
    [
        (None, None),
        ([[]], None),
        ([[13, 20, 30, 20, 30, 40, 13, 40]], None),  # off by 3 px
        ([[14, 20, 30, 20, 30, 40, 14, 40]], DIFFERS),
        ([SQUARE, [100, 100, 110, 100, 110, 110]], DIFFERS),
        ({"size": [160, 200], "counts": [1620, *[20, 140] * 19, 20, 27320]}, None),
        ({"size": [160, 200], "counts": [0, 160, 31840]}, DIFFERS),
        ({"size": [160, 200], "counts": [32000]}, ("empty-mask", "warning")),
        ([[10, 20, 30, 20, 30, 20]], ("empty-mask", "warning")),
        (SQUARE, FAULTY),
        ([SQUARE, [1, 1, 5, 5]], FAULTY),
        ([SQUARE[:-1]], INVALID),
        ([[*SQUARE, 1e7, 0]], INVALID),
        ([[*SQUARE, float("nan"), 0]], INVALID),
        ({"size": [160, 200], "counts": [5, 5]}, INVALID),
        ({"size": [200, 160], "counts": [32000]}, INVALID),
        ({"size": [160, 200], "counts": "b'123'"}, INVALID),
    ],
)
def test_masks(coco, segmentation, finding):
    coco.annotation(11)["segmentation"] = segmentation
    assert found(coco.open()) == ([(*finding, "11")] if finding else [])


def test_a_box_that_differs_is_shown_beside_its_masks(coco):
    coco.annotation(11)["bbox"] = [10, 20, 30, 40]
    [row] = report_on(coco.open().workspace, "annotations").table.to_pylist()
    assert row["message"].startswith(
        "The box is [10, 20, 30, 40], but its mask spans [10, 20, 20, 20]"
    )
    assert (row["item"], row["file"]) == ("1", "annotations/instances_val2017.json")


def test_the_quick_look_passes_nothing_that_the_close_one_reports(tmp_path):
    rng, objects = np.random.default_rng(0), []
    for _ in range(1500):
        corner, reach = rng.uniform(-20, 100, 2), np.exp(rng.uniform(-1, 4.5, 2))
        points = (corner + reach * rng.random((rng.integers(3, 7), 2))).round(1)
        box = [*points.min(axis=0), *np.ptp(points, axis=0)]
        objects.append(("thing", box, {"segmentation": [points.ravel().tolist()]}))
    index = anchorscope.open(write_boxes(tmp_path, [objects], (100, 100))).index
    empty = [
        not coco_mask.area(coco_mask.frPyObjects(more["segmentation"], 100, 100))[0]
        for *_, more in objects
    ]
    problems = list(masks.check_masks(index, np.arange(1500), no_progress))
    assert 100 < sum(empty) < 1000
    assert [(p.code, p.object) for p in problems] == [
        ("empty-mask", k) for k in np.flatnonzero(empty)
    ]


def test_twins(coco):
    triangles = [[60, 30, 170, 30, 60, 140]], [[170, 140, 170, 30, 60, 140]]
    coco.annotation(12)["segmentation"] = triangles[0]
    coco.document["annotations"] += [
        rectangle(40, 1, 7, 10, 20, 20, 21),  # on dog 11, at 20 / 21
        rectangle(41, 1, 3, 60, 30, 110, 110, segmentation=triangles[1]),  # cat 12's box only
        rectangle(42, 2, 3, 10, 10, 120, 100),  # a cat on dog 21
        rectangle(43, 2, 3, 140, 100, 50, 50),  # on a crowd
        rectangle(44, 3, 9, 50, 10, 30, 120),  # on car 31, at 120 / 140
        rectangle(45, 4, 7, 10, 20, 20, 20),  # dog 11's box, in another image
    ]
    rows = report_on(coco.open().workspace, "annotations").table.to_pylist()
    assert [(r["code"], r["object"], r["other_object"], r["other_item"]) for r in rows] == [
        ("duplicate-object", "40", "11", "1"),
        ("object-with-two-labels", "42", "21", "2"),
    ]
    assert "on object 11 (dog), at an IoU of 0.95." in rows[0]["message"]


boxes = st.lists(st.tuples(*[st.integers(0, 3)] * 2, *[st.integers(24, 28)] * 2), max_size=7)


@given(boxes)
def test_overlaps_are_found_where_pycocotools_finds_them(tmp_path_factory, listed):
    folder = write_boxes(tmp_path_factory.mktemp("twins"), [[("a", list(box)) for box in listed]])
    pairs = list(_overlapping(anchorscope.open(folder).index, np.arange(len(listed))))
    ious = np.reshape(
        coco_mask.iou(np.array(listed, float), np.array(listed, float), [0] * len(listed))
        if listed
        else [],
        [len(listed)] * 2,
    )
    close = np.argwhere(np.triu(ious, 1) >= BOX_IOU).tolist()
    assert all([a, b] in close and iou == pytest.approx(ious[a, b]) for a, b, iou in pairs)
    paired = {row for a, b, _ in pairs for row in (a, b)}
    assert all(a in paired or b in paired for a, b in close)


def test_unused_categories_but_not_parents_or_the_background(coco):
    for number, name in enumerate(["animal", "_background_", "zebra", "yak"], 20):
        coco.document["categories"].append({"id": number, "name": name})
    [row] = report_on(coco.open().workspace, "annotations").table.to_pylist()
    assert (row["code"], row["severity"]) == ("unused-category", "info")
    assert ": zebra, yak." in row["message"]


@pytest.mark.parametrize(
    ("one", "other", "apart"),
    [
        ("train", "val", True),
        ("trainval", "test", True),
        ("fold1", "fold2", True),
        ("train", "dev", True),
        ("trainval", "val", False),
        ("train", "trainval", False),
        ("valid", "minival", False),
        ("test", "test-dev", False),
        ("all", "test", False),
        ("train", "train", False),
    ],
)
def test_which_splits_must_share_nothing(one, other, apart):
    assert are_apart(one, other) == apart
