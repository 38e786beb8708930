import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask

from anchorscope.geometry.masks import read_mask, segmentation_area

SQUARE = [1, 1, 5, 1, 5, 5, 1, 5]


def test_runs_are_column_major_and_start_with_background():
    reading = read_mask({"size": [2, 3], "counts": [1, 2, 3]}, 2, 3)
    assert reading.mask.decode().tolist() == [[0, 1, 0], [1, 0, 0]]


@given(arrays(np.bool_, array_shapes(min_dims=2, max_dims=2, max_side=60)))
def test_what_pycocotools_encodes_is_read_back(pixels):
    counts = coco_mask.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
    reading = read_mask({"size": list(pixels.shape), "counts": counts}, *pixels.shape)
    assert reading.problems == ()
    assert np.array_equal(reading.mask.decode(), pixels)


def test_an_empty_run_in_the_middle_does_not_overflow_the_box():
    assert read_mask({"size": [4, 4], "counts": [4, 0, 12]}, 4, 4).mask.box_xywh.tolist() == [0] * 4


@pytest.mark.parametrize("segmentation", [None, [], [[]], [[], []]])
def test_no_mask_is_no_problem(segmentation):
    reading = read_mask(segmentation, 8, 8)
    assert (reading.mask, reading.problems) == (None, ())


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        (SQUARE, "flat list"),
        ([[1, 1, 5, 5], SQUARE], "part 1 is not drawn: it has 4 numbers"),
        ([SQUARE, [0, 0, 7, 0, 7, 7, 3]], "part 2 is not drawn: it has 7 numbers"),
        ([SQUARE, [0, 0, float("nan"), 0, 7, 7]], "finite numbers"),
        ([SQUARE, [0, 0, 1e7, 0, 7, 7]], "1e+07 is past 100,000"),
        ([SQUARE, [[0, 0], [7, 0], [7, 7]]], "flat list of finite numbers"),
    ],
)
def test_a_bad_part_leaves_the_good_ones(segmentation, cause):
    reading = read_mask(segmentation, 8, 8)
    assert reading.mask.area == 16
    assert cause in reading.problems[0]


@pytest.mark.parametrize(
    ("segmentation", "cause"),
    [
        ({"size": [4, 6], "counts": [3, 3]}, "sum to 6, but the image has 24"),
        ({"size": [4, 6], "counts": [20, 20]}, "sum to 40"),
        ({"size": [4, 6], "counts": "33"}, "sum to 6"),
        ({"size": [4, 6], "counts": [30, -6]}, "negative"),
        ({"size": [4, 6], "counts": "b'123'"}, "Python bytes"),
        ({"size": [4, 6], "counts": "é~"}, "not a compressed RLE"),
        ({"size": [6, 4], "counts": [24]}, "[height, width] is [4, 6]"),
        ({"size": [60000, 60000], "counts": [3_600_000_000]}, '"size" is [60000, 60000]'),
        ({"counts": [24]}, '"size"'),
        ([[0, 0, 99_999, 99_999] * 50], "outline is longer"),
        ([SQUARE] * 10_001, "10,001 parts"),
        (7, "neither"),
    ],
)
def test_what_would_crash_or_hang_pycocotools_never_reaches_it(segmentation, cause):
    reading = read_mask(segmentation, 4, 6)
    assert reading.mask is None
    assert cause in reading.problems[0]


@pytest.mark.parametrize("size", [(0, 6), (60_000, 60_000)])
def test_an_empty_or_huge_image_gets_no_mask(size):
    assert "170,000,000 pixels" in read_mask([SQUARE], *size).problems[0]


numbers = st.integers(-3, 30) | st.floats() | st.integers()
anything = st.recursive(
    numbers | st.text("0123456789:;<PQo'b", max_size=8) | st.none(),
    lambda inner: (
        st.lists(inner, max_size=8)
        | st.fixed_dictionaries({"size": st.just([4, 6]) | inner, "counts": inner})
    ),
)


@given(anything)
def test_any_json_gives_a_mask_of_the_right_size_or_none(segmentation):
    mask = read_mask(segmentation, 4, 6).mask
    assert mask is None or (mask.decode().shape, mask.decode().sum()) == ((4, 6), mask.area)


def test_a_polygons_area_is_its_own_and_not_its_pixels():
    assert segmentation_area([[0, 0, 3, 0, 0, 1.5]], 8, 8) == 2.25
