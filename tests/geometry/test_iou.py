import numpy as np
import pytest
from pycocotools import mask as coco_mask

from anchorscope.geometry.iou import box_iou


def test_continuous_iou_agrees_with_pycocotools():
    # Small whole numbers give boxes that touch, nest and have no area.
    xywh = np.random.default_rng(1).integers(0, 7, (50, 4)).astype(float)
    xyxy = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]])
    np.testing.assert_allclose(box_iou(xyxy[:, None], xyxy), coco_mask.iou(xywh, xywh, [0] * 50))


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [("continuous", 36 / 126), ("inclusive", 50 / 150), ("inclusive-areas", 36 / 164)],
)
def test_pixel_rules(pixels, expected):
    a, b = np.array([[0.0, 0, 9, 9]]), np.array([[5.0, 0, 14, 9]])
    assert box_iou(a, b, pixels).tolist() == [pytest.approx(expected)]
