"""One recipe against one torchvision model, on one scene."""

import numpy as np

from anchorscope.anchors.assignment import IGNORED, assign_scene
from anchorscope.anchors.targets import regression_targets
from conformance import reference
from tests.anchors.scenes import scene_of


def assert_same_assignment(recipe, model, size_wh, boxes_xywh):
    ours = assign_scene(scene_of(size_wh, boxes_xywh), recipe)
    boxes = boxes_xywh.astype(np.float32)
    boxes[:, 2:] += boxes[:, :2]
    inputs = reference.prepare(model, size_wh, boxes)
    anchors, matches = reference.assign(model, inputs)

    assert ours.frame.resized_wh == inputs.images.image_sizes[0][::-1]
    assert ours.frame.padded_wh == inputs.images.tensors.shape[:1:-1]
    np.testing.assert_array_equal(ours.contest.boxes_xyxy, inputs.boxes_xyxy)
    np.testing.assert_array_equal(ours.grid.all_boxes, anchors)

    owners = np.where(ours.labels == IGNORED, reference.IGNORED, reference.NEGATIVE)
    owners[ours.match.anchors] = ours.owners
    np.testing.assert_array_equal(owners, matches)

    positive = matches >= 0
    targets = reference.encode(model, anchors[positive], inputs.boxes_xyxy[matches[positive]])
    np.testing.assert_allclose(regression_targets(ours), targets, rtol=1e-5, atol=1e-5)
