"""Boxes in COCO's x, y, w, h, converted to other notations."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

MAX_BOX_VALUE = 1e9  # pixels; a box with a larger coordinate or side counts as broken

Float = TypeVar("Float", bound=np.floating)


def to_corners(boxes_xywh: NDArray[Float]) -> NDArray[Float]:
    """Convert (N, 4) x, y, w, h to (N, 4) xyxy, in the same precision."""
    start = boxes_xywh[:, :2]
    return np.hstack([start, start + boxes_xywh[:, 2:]])


def to_polygon(box_xywh: Iterable[float]) -> list[float]:
    """Return a box's outline as a flat list of x, y pairs, in pycocotools' own order."""
    x, y, w, h = map(float, box_xywh)
    return [x, y, x, y + h, x + w, y + h, x + w, y]
