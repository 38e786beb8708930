"""`anchorscope.masks` against numpy, and against all that kills or fools pycocotools."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask

from anchorscope import GeometryError, masks

SMALL = {"size": [2, 3], "counts": [1, 2, 3]}


def extent(mask):
    ys, xs = np.nonzero(mask)
    return [xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1] if len(xs) else [0] * 4


@given(arrays(bool, (4, 5, 6)), arrays(bool, 4))
def test_every_operation_agrees_with_numpy(stack, crowd):
    rles = json.loads(json.dumps(list(map(masks.encode, stack))))
    assert np.array_equal(list(map(masks.decode, rles)), stack)
    assert np.array_equal(masks.decode(masks.merge(rles)), stack.any(axis=0))
    assert np.array_equal(masks.decode(masks.merge(rles, intersect=True)), stack.all(axis=0))
    areas = stack.sum(axis=(1, 2))
    assert masks.area(rles).tolist() == areas.tolist()
    assert masks.box(rles).tolist() == list(map(extent, stack))
    shared = (stack[:, None] & stack).sum(axis=(2, 3))
    unions = np.where(crowd, areas[:, None], areas[:, None] + areas - shared)
    np.testing.assert_allclose(masks.iou(rles, rles, crowd), shared / unions.clip(1))


def test_polygons_boxes_and_counts():
    assert masks.decode(masks.from_counts([1, 2, 3], 2, 3)).tolist() == [[0, 1, 0], [1, 0, 0]]
    expected = np.zeros((8, 9), bool)
    expected[1:4, 2:6] = True
    square = np.array([[2, 1, 6, 1, 6, 4, 2, 4]])
    assert masks.from_box((2, 1, 4, 3), 8, 9) == masks.encode(expected)
    assert masks.from_polygons(square, 8, 9) == masks.encode(expected.astype(float))
    for shape in (np.array([[0.4, 1.7, 5.2, 9.1]]), [[0.5, 0.2, 7.7, 3.1, 2.2, 6.9]]):
        [theirs] = coco_mask.frPyObjects(shape, 8, 9)
        own = (
            masks.from_box(shape[0], 8, 9)
            if len(shape[0]) == 4
            else masks.from_polygons(shape, 8, 9)
        )
        assert own == masks.from_segmentation(theirs, 8, 9)
        assert own["counts"].encode() == theirs["counts"]


def test_box_iou_with_a_crowd():
    others = [[1, 0, 2, 2], [1, 0, 9, 9], [2, 0, 2, 2], [0, 0, 0, 0]]
    assert masks.box_iou([[0, 0, 2, 2]], others, [0, 1, 0, 0]).tolist() == [[1 / 3, 1 / 2, 0, 0]]


@pytest.mark.parametrize("of_masks", [False, True])
def test_suppression_is_greedy_and_only_above_the_threshold(of_masks):
    # Neighbours have an IoU of exactly 0.5, and the outer two of 0.2.
    shapes = [[0, 0, 3, 1], [1, 0, 3, 1], [2, 0, 3, 1], [0, 3, 2, 2]]
    nms = masks.nms if of_masks else masks.box_nms
    shapes = [masks.from_box(box, 5, 5) for box in shapes] if of_masks else shapes
    assert nms(shapes, 0.5).tolist() == [0, 1, 2, 3]
    assert nms(shapes, 0.49).tolist() == [0, 2, 3]
    assert nms(shapes, 0).tolist() == [0, 3]
    assert nms(shapes, 0.49, scores=[0.1, 0.8, 0.8, 0.9]).tolist() == [3, 1]
    assert nms([], 0.5).tolist() == []


def test_masks_are_suppressed_by_their_pixels_not_their_boxes():
    crossing = [masks.encode(np.eye(4)), masks.encode(np.eye(4)[::-1])]
    assert masks.nms(crossing, 0).tolist() == [0, 1]


def test_what_pycocotools_gets_wrong_or_fails_on():
    assert masks.area([SMALL] * 300).tolist() == [2] * 300
    assert masks.box({"size": [4, 4], "counts": [4, 0, 12]}).tolist() == [0, 0, 0, 0]
    assert masks.iou([], [SMALL]).shape == masks.box_iou([], [[0, 0, 1, 1]]).shape == (0, 1)
    assert masks.box_iou([[0, 0, 1e-200, 1e-200]], [[0, 0, 1e-200, 1e-200]]).tolist() == [[0]]
    for nothing in (None, [], [[]], [[1.1, 1.1, 1.2, 1.1, 1.2, 1.2]]):
        assert masks.area(masks.from_segmentation(nothing, 4, 4)) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: masks.from_polygons([[0, 0, math.nan, 1, 2, 2]], 9, 9), "finite"),
        (lambda: masks.from_polygons([[0, 0, 1e7, 1, 2, 2]], 9, 9), "past 100,000"),
        (
            lambda: masks.from_polygons([[0, 0, 4, 0, 4, 4], [1, 1, 5, 5]], 9, 9),
            "part 2 is refused",
        ),
        (lambda: masks.from_polygons([[0, 0, 4, 0, 4, 4, 1]], 9, 9), "7 numbers"),
        (lambda: masks.from_polygons([0, 0, 4, 0, 4, 4], 9, 9), "wrap it"),
        (lambda: masks.from_box([0, 0, 1e7, 1], 9, 9), "past 100,000"),
        (lambda: masks.from_box([9, 9, -4, 3], 9, 9), "negative"),
        (lambda: masks.from_segmentation(SMALL, 3, 2), r"is \[3, 2\]"),
        (lambda: masks.decode({"size": [60000, 60000], "counts": [36 * 10**8]}), "up to 170,"),
        (lambda: masks.box({"size": [0, 4], "counts": [0, 0]}), "0 high"),
        (lambda: masks.from_counts([1e308, 1e308], 2, 3), "longer than any"),
        (lambda: masks.decode(SMALL | {"counts": "12"}), "sum to 3"),
        (lambda: masks.iou([SMALL], [SMALL | {"counts": b"129"}]), "sum to 12"),
        (lambda: masks.merge([SMALL, SMALL | {"counts": [1]}]), "sum to 1"),
        (lambda: masks.area(SMALL | {"counts": "b'123'"}), "Python bytes"),
        (lambda: masks.iou([SMALL], [SMALL | {"size": [3, 2]}]), "differ in height"),
        (lambda: masks.merge([SMALL, SMALL | {"size": [3, 2]}]), "differ in height"),
        (lambda: masks.merge([]), "no masks"),
        (lambda: masks.iou([SMALL], [SMALL], [0, 1]), r"shape \(1,\)"),
        (lambda: masks.iou(SMALL, SMALL), "list of RLEs"),
        (lambda: masks.encode([[0, 255]]), "only 0 and 1"),
        (lambda: masks.encode(np.zeros((2, 2, 2))), "one at a time"),
        (lambda: masks.box_nms([[0, 0, 1, 1]], [0.9], 0.5), "scores"),
        (lambda: masks.box_iou([0, 0, 1, 1], []), r"\(N, 4\)"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(GeometryError, match=message):
        call()


NUMBERS = st.integers(0, 6) | st.sampled_from([-1, 0.5, math.nan, math.inf, 1e7, 1e308, 10**400])
JUNK = st.recursive(
    NUMBERS | st.none() | st.text("0123o`b'é", max_size=5) | st.binary(max_size=3),
    lambda inner: st.lists(inner, max_size=8) | st.tuples(inner, inner),
    max_leaves=10,
)
RUNS = st.lists(st.integers(0, 6), max_size=6).map(lambda cuts: np.diff([0, *sorted(cuts), 6]))
RLES = st.fixed_dictionaries(
    {"size": st.sampled_from([[2, 3], (2, 3), [3, 2]]) | JUNK, "counts": RUNS | JUNK}
)
LISTS = st.lists(st.lists(NUMBERS, min_size=4, max_size=8), max_size=3)


@given(RLES | JUNK, RLES, LISTS | JUNK)
def test_anything_gives_a_true_answer_or_a_refusal(first, second, shapes):
    def tried(function, *arguments):
        try:
            return function(*arguments)
        except GeometryError:
            return None

    makers = (masks.from_polygons, masks.from_box, masks.from_counts, masks.from_segmentation)
    made = [tried(maker, shapes, 2, 3) for maker in makers]
    for rle in (first, second, tried(masks.encode, shapes), *made):
        if (mask := tried(masks.decode, rle)) is not None:
            assert (masks.area(rle), masks.box(rle).tolist()) == (mask.sum(), extent(mask))
    if (union := tried(masks.merge, [first, second])) is not None:
        assert np.array_equal(masks.decode(union), masks.decode(first) | masks.decode(second))
    for ious in (tried(masks.iou, [first], [second]), tried(masks.box_iou, shapes, shapes)):
        assert ious is None or ((ious >= 0) & (ious <= 1)).all()
    for kept in (tried(masks.nms, [first, second], 0.5), tried(masks.box_nms, shapes, 0.5)):
        assert kept is None or kept[:1].tolist() in ([], [0])
