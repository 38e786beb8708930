"""Intersection over union, rounded exactly as detection frameworks round it."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
PixelRule = Literal["continuous", "inclusive", "inclusive-areas"]
"""Whether a side is x2 − x1 or x2 − x1 + 1. `inclusive-areas` adds 1 in areas, not in overlaps."""


def side(start: Any, end: Any, pixels: PixelRule) -> Any:
    """Return an interval's length under a pixel rule. Arguments broadcast."""
    return end - start if pixels == "continuous" else end - start + 1


def overlap(start_a: Any, end_a: Any, start_b: Any, end_b: Any, pixels: PixelRule) -> Any:
    """The length that two intervals share. Arguments broadcast."""
    shared = np.minimum(end_a, end_b) - np.maximum(start_a, start_b)
    return np.maximum(shared + 1 if pixels == "inclusive" else shared, 0)


def iou_of_areas(shared: Floats, area_a: Any, area_b: Any) -> Floats:
    """Compute IoUs from two areas and the area that they share. Nothing shared scores 0."""
    union = area_a + area_b
    union -= shared
    scores = np.zeros_like(shared)
    np.divide(shared, union, out=scores, where=shared > 0)
    return scores


def box_iou(a_xyxy: Floats, b_xyxy: Floats, pixels: PixelRule = "continuous") -> Floats:
    """Score (..., 4) boxes against (..., 4) boxes, broadcasting, in the inputs' precision.

    For every pair of two lists, pass `a[:, None]` and `b`.
    """
    ax1, ay1, ax2, ay2 = np.moveaxis(a_xyxy, -1, 0)
    bx1, by1, bx2, by2 = np.moveaxis(b_xyxy, -1, 0)
    return iou_of_areas(
        overlap(ax1, ax2, bx1, bx2, pixels) * overlap(ay1, ay2, by1, by2, pixels),
        side(ax1, ax2, pixels) * side(ay1, ay2, pixels),
        side(bx1, bx2, pixels) * side(by1, by2, pixels),
    )


def centred_iou(a_wh: Floats, b_wh: Floats) -> Floats:
    """Score (..., 2) shapes against (..., 2) shapes as if they shared a centre, broadcasting."""
    (aw, ah), (bw, bh) = np.moveaxis(a_wh, -1, 0), np.moveaxis(b_wh, -1, 0)
    return iou_of_areas(np.minimum(aw, bw) * np.minimum(ah, bh), aw * ah, bw * bh)
