"""Boxes in COCO's x, y, w, h, converted to other notations, and non-maximum suppression."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from .iou import Floats

MAX_BOX_VALUE = 1e9  # pixels; a box with a larger coordinate or side counts as broken

Float = TypeVar("Float", bound=np.floating)
Places = NDArray[np.intp]
Ious = Callable[[int, Places], Floats]


def suppressors(order: Places, ious: Ious, threshold: float) -> Places:
    """Return for each shape the kept one that removes it, or -1.

    Args:
        order: The shapes' places, best first. Each in turn removes the later ones that it
            overlaps by more than the threshold.
        ious: Scores one shape against some others, so that no N×N matrix is needed.
    """
    removed_by = np.full(len(order), -1)
    while len(order):
        best, rest = int(order[0]), order[1:]
        above = ious(best, rest) > threshold
        removed_by[rest[above]] = best
        order = rest[~above]
    return removed_by


def suppress(order: Places, ious: Ious, threshold: float) -> Places:
    """The shapes that are kept, best first."""
    return order[suppressors(order, ious, threshold)[order] < 0]


def to_corners(boxes_xywh: NDArray[Float]) -> NDArray[Float]:
    """Convert (N, 4) x, y, w, h to (N, 4) xyxy, in the same precision."""
    start = boxes_xywh[:, :2]
    return np.hstack([start, start + boxes_xywh[:, 2:]])


def to_polygon(box_xywh: Iterable[float]) -> list[float]:
    """Return a box's outline as a flat list of x, y pairs, in pycocotools' own order."""
    x, y, w, h = map(float, box_xywh)
    return [x, y, x, y + h, x + w, y + h, x + w, y]
