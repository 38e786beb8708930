"""Keypoints on the server's images."""

import numpy as np
import pytest

import anchorscope
from anchorscope.render.overlay import Canvas, RenderOptions
from tests.coco_samples import add_keypoints, poses
from tests.samples import GREY


def drawn(data, layers):
    return np.array(
        Canvas(data.workspace, 1, anchorscope.recipe("yolov5"), RenderOptions(layers)).image
    )


def test_a_hidden_point_is_a_ring_on_a_dashed_line_and_an_unlabelled_one_is_absent(coco):
    add_keypoints(coco)
    data = coco.open()
    image = drawn(data, ["keypoints"])
    assert image[30, 30].min() > 240
    assert image[30, 110].max() < 30
    on_line = (image[30, 40:100] != GREY).any(axis=1)
    assert 0.4 < on_line.mean() < 0.9
    assert (image[:24, :24] == GREY).all()
    assert (drawn(data, []) == GREY).all()
    assert drawn(data, RenderOptions.layers)[30, 30].min() > 240


@pytest.mark.parametrize("far", [1e300, -1e300])
def test_a_point_far_outside_spares_the_others(coco, far):
    add_keypoints(coco, [poses(coco)[0] | {"keypoints": [30, 30, 2, far, 30, 1, 30, far, 2]}])
    assert drawn(coco.open(), ["keypoints"])[30, 30].min() > 240
