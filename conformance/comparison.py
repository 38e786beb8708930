"""One recipe against one torchvision model, on one image."""

import numpy as np

from anchorscope.anchors.assignment import IGNORED, assign_image
from anchorscope.anchors.targets import regression_targets
from conformance import reference
from tests.anchors.images import image_with


def assert_same_assignment(recipe, model, size_wh, boxes_xywh):
    ours = assign_image(image_with(size_wh, boxes_xywh), recipe)
    boxes = boxes_xywh.astype(np.float32)
    boxes[:, 2:] += boxes[:, :2]
    inputs = reference.prepare(model, size_wh, boxes)
    anchors, matches = reference.assign(model, inputs)

    assert ours.transform.resized_wh == inputs.images.image_sizes[0][::-1]
    assert ours.transform.padded_wh == inputs.images.tensors.shape[:1:-1]
    np.testing.assert_array_equal(ours.inputs.boxes_xyxy, inputs.boxes_xyxy)
    np.testing.assert_array_equal(ours.grid.all_boxes, anchors)

    owners = np.where(ours.labels == IGNORED, reference.IGNORED, reference.NEGATIVE)
    owners[ours.match.anchors] = ours.owners
    np.testing.assert_array_equal(owners, matches)

    positive = matches >= 0
    targets = reference.encode(model, anchors[positive], inputs.boxes_xyxy[matches[positive]])
    np.testing.assert_allclose(regression_targets(ours), targets, rtol=1e-5, atol=1e-5)
