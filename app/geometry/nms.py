"""Greedy non-maximum suppression, for shapes of any kind."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .iou import Floats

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
