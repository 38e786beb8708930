"""Greedy non-maximum suppression, for shapes of any kind."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .iou import Floats

Places = NDArray[np.intp]


def suppress(order: Places, ious: Callable[[int, Places], Floats], threshold: float) -> Places:
    """Return the shapes that are kept. Each in turn removes the later ones above the threshold.

    Args:
        order: The shapes' places, best first.
        ious: Scores one shape against some others, so that no N×N matrix is needed.
    """
    kept = []
    while len(order):
        best, order = int(order[0]), order[1:]
        kept.append(best)
        order = order[ious(best, order) <= threshold]
    return np.array(kept, np.intp)
