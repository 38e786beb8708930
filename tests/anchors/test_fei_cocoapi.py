"""Cases worked by hand from fei-cocoapi's rules.

An 800×600 image has scale 1 and a grid of 38 rows and 50 columns. Shape 3 is the 128 px square,
whose corners in cell (row, column) are (16 column − 56, 16 row − 56) and 127 further.
"""

import math

import numpy as np
import pytest

import anchorscope
from anchorscope.anchors.assignment import assign_image
from anchorscope.anchors.ground_truth import GroundTruth
from anchorscope.anchors.targets import regression_targets, sample_labels
from tests.anchors.images import image_with

RECIPE = anchorscope.recipe("fei-cocoapi")


def assign(*boxes, size=(800, 600)):
    return assign_image(image_with(size, boxes), RECIPE)


def anchor(row, column, shape):
    return (row * 50 + column) * 9 + shape


def pairs(result):
    return list(zip(result.match.anchors.tolist(), result.owners.tolist(), strict=True))


def test_the_nine_shapes_and_their_order():
    boxes = assign().grid.all_boxes
    assert len(boxes) == 38 * 50 * 9
    assert boxes[:9].tolist() == [
        [-84, -40, 99, 55],
        [-176, -88, 191, 103],
        [-360, -184, 375, 199],
        [-56, -56, 71, 71],
        [-120, -120, 135, 135],
        [-248, -248, 263, 263],
        [-36, -80, 51, 95],
        [-80, -168, 95, 183],
        [-168, -344, 183, 359],
    ]
    assert boxes[anchor(10, 20, 3)].tolist() == [264, 104, 391, 231]


@pytest.mark.parametrize(
    ("size", "resized"),
    [
        ((640, 480), (800, 600)),
        ((640, 427), (899, 600)),  # 899.3 is floored
        ((2000, 500), (1000, 250)),  # the long side would be 2400
        ((2001, 1200), (1000, 600)),  # 1000.5 rounds to the even 1000, so the short side rules
    ],
)
def test_resizing(size, resized):
    transform = assign(size=size).transform
    assert transform.resized_wh == transform.padded_wh == resized


def test_boxes_are_inclusive_slide_inside_and_then_scale():
    result = assign([10, 20, 30, 40], [-5, 470, 30, 40], [5, 5, 1, 9], size=(640, 480))
    assert result.inputs.boxes_xyxy.tolist() == [
        [12.5, 25, 48.75, 73.75],
        [0, 587.5, 36.25, 598.75],
    ]
    assert result.verdict(2) == "dropped"


def test_crowds_stay():
    gt = image_with((800, 600), [[264, 104, 128, 128]])
    gt = GroundTruth(**vars(gt) | {"crowd": np.array([True])})
    assert assign_image(gt, RECIPE).verdict(0) == "matched"


def test_a_box_identical_to_an_anchor_scores_under_one():
    result = assign([264, 104, 128, 128])
    assert result.best_ious[0] == pytest.approx(127**2 / (2 * 128**2 - 127**2))
    # One cell aside shares 111×127 px, for 0.755; one cell diagonally 111×111 px, for 0.603.
    cells = [(9, 20), (10, 19), (10, 20), (10, 21), (11, 20)]
    assert pairs(result) == [(anchor(*cell, 3), 0) for cell in cells]
    assert result.labels[anchor(9, 19, 3)] == -1
    # Four cells aside shares 63×127 px, for 0.323; five, 47×127 px, for 0.223.
    assert result.labels[[anchor(10, 24, 3), anchor(10, 25, 3)]].tolist() == [-1, 0]
    assert regression_targets(result)[1:3].tolist() == [[16 / 128, 0, 0, 0], [0, 0, 0, 0]]


def test_the_fallback_takes_only_the_first_of_the_best_anchors():
    # 79×79 px are shared with any 128 px square around it, or with the smaller 88×176 shape.
    result = assign([290, 130, 80, 80])
    assert result.best_ious[0] == pytest.approx(79**2 / (80**2 + 88 * 176 - 79**2))
    # That shape spans x from 16 column − 36 to + 51, so only column 20 holds 290..369. In y it
    # spans 16 row − 80 to + 95, so rows 8 to 13 hold 130..209.
    assert pairs(result) == [(anchor(8, 20, 6), 0)]
    assert result.verdict(0) == "rescued"
    target = [(330 - 328) / 88, (170 - 136) / 176, math.log(80 / 88), math.log(80 / 176)]
    assert regression_targets(result)[0].tolist() == pytest.approx(target, abs=1e-6)


def test_a_box_under_the_low_threshold_loses_its_fallback_anchor():
    result = assign([300, 300, 40, 40])
    assert result.best_ious[0] == pytest.approx(39**2 / (40**2 + 88 * 176 - 39**2))
    assert (pairs(result), result.verdict(0)) == ([], "unreachable")


def test_a_box_that_touches_no_anchor_makes_anchor_zero_positive_for_the_first_box():
    # The anchors that take part start at x = 8 or y = 8 at the least, except wide or tall ones
    # that start at 0 on one axis only.
    result = assign([300, 300, 40, 40], [0, 0, 4, 4])
    assert result.best_ious[1] == 0
    assert pairs(result) == [(0, 0)]


def test_of_two_identical_boxes_the_first_owns_the_anchors():
    result = assign([264, 104, 128, 128], [264, 104, 128, 128])
    assert result.positive_counts.tolist() == [5, 0]
    assert [result.verdict(0), result.verdict(1)] == ["matched", "outbid"]


def test_anchors_that_cross_the_border_are_ignored():
    # The square fits from column 4 (x0 = 8) to 45 (x1 = 791), and from row 4 to 33 (y1 = 599).
    labels = assign().labels.reshape(38, 50, 9)[:, :, 3]
    assert (labels[4:34, 4:46] == 0).all()
    assert (labels == 0).sum() == 30 * 42


def test_sampling_keeps_256_unless_there_are_no_boxes():
    sampled = sample_labels(assign([264, 104, 128, 128]), seed=0)
    assert ((sampled == 1).sum(), (sampled == 0).sum()) == (5, 251)
    assert np.array_equal(sample_labels(assign(), seed=0), assign().labels)
