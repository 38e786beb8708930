"""Heatmaps of a model's outputs, on figures that are worked by hand."""

import numpy as np
import pytest

import anchorscope
from anchorscope.anchors.heatmap import measured_planes
from tests.samples import write_boxes

BOXES = [("cat", [96, 96, 64, 64]), ("cat", [400, 400, 64, 64])]
POINT = 16 * 80 + 16  # row 16 and column 16 of stride 8, in the middle of the first box


@pytest.mark.parametrize("recipe", ["ultralytics-yolo11", "ultralytics-yolo26", "yolox", "rtmdet"])
def test_the_one_point_that_predicts_a_box_is_the_brightest(tmp_path, recipe):
    write_boxes(tmp_path, [BOXES], (640, 640))
    data = anchorscope.open(tmp_path)
    boxes, scores = np.tile([0.0, 0, 1, 1], (8400, 1)), np.full((8400, len(data.categories)), 0.01)
    boxes[POINT], scores[POINT] = (96, 96, 160, 160), 0.64
    assignment = anchorscope.assign(data, "1", recipe, outputs=(boxes, scores)).assignment

    for number in (0, None):
        for measure, best in (("overlap", 1), ("score", 0.64), ("value", 1)):
            planes, _ = measured_planes(assignment, number, measure)
            assert planes[0][0, 16, 16] == pytest.approx(best, abs=1e-5)
            assert np.sort(assignment.grid.flatten(planes))[-2] < 0.02
    assert measured_planes(assignment, 1, "overlap")[0][0].max() == 0
