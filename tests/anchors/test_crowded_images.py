"""The short ways that a crowded image takes, against the dense assignment."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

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
