"""The short ways that a crowded image takes, against the dense assignment."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchorscope.anchors.assignment import Assignment
from anchorscope.anchors.audit.compiling import load_kernel
from anchorscope.anchors.why import fixes
from tests.anchors.images import assign, images

SETTINGS = st.fixed_dictionaries(
    {
        "matching.fallback": st.sampled_from(["promote", "reassign", "none"]),
        "matching.ties": st.sampled_from(["all", "first"]),
        "matching.min_iou": st.sampled_from([0, 0.1, 0.9]),
        "matching.negatives_win": st.booleans(),
        "border.mode": st.sampled_from(["off", "before", "after"]),
    }
)


@pytest.mark.parametrize("preset", ["torchvision-faster-rcnn", "py-faster-rcnn"])
@given(image=images(), changes=SETTINGS)
def test_an_object_has_an_anchor_if_matching_it_alone_gives_one(preset, image, changes):
    size, boxes = image
    assignment = assign(preset, *boxes, size=size, changes=changes).assignment
    for place, number in enumerate(assignment.kept):
        quick = assignment.recipe.matching.has_anchor(assignment.without_crowds.alone(place))
        assert quick == (len(assignment.match_alone(number).anchors) > 0)


def test_the_cache_does_not_count_a_pair_for_each_anchor_and_object():
    result = assign("torchvision-faster-rcnn", *[(k % 700, k // 700, 9, 9) for k in range(3000)])
    assert result.nbytes < 20e6  # or choosing another object would assign the image again


@pytest.mark.parametrize(
    "preset",
    ["torchvision-faster-rcnn", "py-faster-rcnn", "mmdet-atss", "torchvision-fcos", "yolov5"],
)
def test_the_kernel_proves_the_same_fixes_as_the_dense_assignment(preset, monkeypatch):
    load_kernel()
    dice = np.random.default_rng(0)
    boxes = np.hstack([dice.uniform(0, 200, (40, 2)), np.exp(dice.uniform(1, 4, (40, 2)))])
    result = assign(preset, *boxes.tolist(), (0, 0, 0, 5))  # most loaders drop the last
    unmatched = [key for key, own in result.verdicts.items() if own not in ("matched", "dropped")]
    dense = [result.explain(key).fixes for key in unmatched[:3]]
    assert any(dense)

    monkeypatch.setattr(fixes, "_CROWDED", 10)
    monkeypatch.delattr(Assignment, "match")  # no further image is assigned densely
    assert [result.explain(key).fixes for key in unmatched[:3]] == dense
