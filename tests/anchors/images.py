"""Assignments of boxes that the tests make up."""

from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

import anchorscope
from anchorscope.anchors.assignment import assign_image
from anchorscope.anchors.ground_truth import GroundTruth
from anchorscope.anchors.result import AssignmentResult


def image_with(size_wh, boxes_xywh):
    """An image whose objects are of one category, and neither crowds nor ignored."""
    boxes = np.array(boxes_xywh, np.float64).reshape(-1, 4)
    no_object, categories = np.zeros(len(boxes), np.bool_), np.zeros(len(boxes), int)
    return GroundTruth(size_wh, boxes, boxes[:, 2] * boxes[:, 3], no_object, no_object, categories)


def assign(preset, *boxes, size=(800, 800), crowds=(), changes=None):
    """Objects have the IDs "0", "1" and so on. At 800×800 the FPN presets do not resize."""
    gt = image_with(size, boxes)
    gt = replace(gt, crowd=np.isin(np.arange(len(boxes)), crowds))
    ids = [str(number) for number in range(len(boxes))]
    assignment = assign_image(gt, anchorscope.recipe(preset, changes))
    return AssignmentResult(assignment, ids, [f"box {each}" for each in ids])


@st.composite
def images(draw):
    """An image's size and a few boxes: tiny, thin, large, on the border, and often repeated."""
    width, height = draw(st.sampled_from([(640, 480), (333, 500), (200, 200), (1000, 120)]))
    sides = st.sampled_from([1, 2.5, 4, 9, 16, 23, 41, 64, 110, 190])
    place = st.sampled_from([0, 0.13, 0.5, 0.52, 1])
    shapes = draw(st.lists(st.tuples(place, place, sides, sides), min_size=1, max_size=4))
    boxes = [
        [x * (width - w), y * (height - min(h, height)), w, min(h, height)] for x, y, w, h in shapes
    ]
    return (width, height), boxes + boxes[: draw(st.integers(0, 1))]
