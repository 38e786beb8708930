"""Heatmaps and tables against pycocotools' IoU of every box with every anchor."""

import numpy as np
import pytest
from hypothesis import given, settings
from pycocotools import mask as coco_mask

from anchorscope.anchors import image_view
from anchorscope.anchors.heatmap import Scope, best_planes, heatmap
from tests.anchors.images import assign, images
from tests.samples import rectangle

SMALL = {"resize.short": 160, "resize.long": 320}


def dense_ious(result):
    def xywh(boxes):
        return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).astype(float)

    boxes = result.assignment.inputs.boxes_xyxy
    return coco_mask.iou(xywh(boxes), xywh(result.anchors), [0] * len(result.anchors))


@settings(max_examples=15)
@given(images())
def test_maps_and_the_shape_table_equal_the_dense_ious(gt):
    size, boxes = gt
    result = assign("detectron2-faster-rcnn", *boxes, size=size, changes=SMALL)
    assignment, dense = result.assignment, dense_ious(result)
    table = image_view.shape_matrix(assignment, None)
    everything = heatmap(assignment, best_planes(assignment), Scope()).values

    for number, level in enumerate(assignment.grid.levels):
        _, rows, columns = level.dims
        own = dense[:, level.first : level.first + level.count].reshape(-1, rows, columns, 3)
        one = heatmap(assignment, best_planes(assignment, 0), Scope(number, 2)).values
        np.testing.assert_allclose(one, own[0, :, :, 2], atol=1e-4)
        best = np.array(table.ious)[:, 3 * number : 3 * number + 3]
        np.testing.assert_allclose(best, own.max(axis=(1, 2)), atol=1e-4)
        # Every level's grid points are among the finest level's.
        step = level.stride // 4
        assert (everything[::step, ::step] >= own.max(axis=(0, 3)) - 1e-4).all()

    for row, anchors in enumerate(table.anchors):
        found = np.where(np.array(anchors) < 0, 0, dense[row, anchors])
        np.testing.assert_allclose(found, table.ious[row], atol=1e-4)
    assert np.sum(table.positives) == len(result.positives)


def test_a_map_lies_on_the_images_own_pixels():
    # Halved and letterboxed: 80 cells of 16 image pixels, starting 160 px above the image.
    assignment = assign("yolov5", [0, 0, 9, 9], size=(1280, 960)).assignment
    extent = heatmap(assignment, best_planes(assignment), Scope()).extent_xyxy
    assert extent.tolist() == [0, -160, 1280, 1120]


def test_levels_or_one_levels_shapes_stand_side_by_side():
    assignment = assign("yolov5", [0, 0, 9, 9]).assignment
    by_level, by_shape = (
        image_view.side_by_side(assignment, 0, scope) for scope in (Scope(), Scope(1))
    )
    assert [(f.level, f.shape, f.heatmap.rows) for f in by_level] == [
        (0, None, 80),
        (1, None, 40),
        (2, None, 20),
    ]
    assert [(f.level, f.shape) for f in by_shape] == [(1, 0), (1, 1), (1, 2)]


def test_objects_overlap_by_box_and_by_mask(coco):
    coco.document["annotations"] = [
        rectangle(1, 1, 7, 0, 0, 20, 20),
        rectangle(2, 1, 7, 10, 0, 20, 20, segmentation=[[10, 0, 20, 0, 20, 20, 10, 20]], iscrowd=1),
        rectangle(3, 1, 7, 90, 90, 5, 5, segmentation=[]),
    ]
    index = coco.open().index
    assert image_view.overlap_matrix(index, 0, None, False).ious[0] == pytest.approx(
        [1, 1 / 3, 0], abs=1e-6
    )
    assert image_view.overlap_matrix(index, 0, None, True).ious[0] == [1, 0.5, None]


def test_a_long_table_keeps_the_chosen_object(coco):
    coco.document["annotations"] = [rectangle(k, 1, 7, k / 2, 5, 9, 9) for k in range(300)]
    table = image_view.overlap_matrix(coco.open().index, 0, 299, False)
    assert (table.objects, table.left_out) == (list(range(220, 300)), 220)
    boxes = [[k, 5, 9, 9] for k in range(300)]
    assert image_view.shape_matrix(assign("yolov5", *boxes).assignment, 299).objects[-1] == 299
