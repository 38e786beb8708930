"""The small boxes of a crowded image, in the few bytes that a tile can show of them.

A speck is a few pixels of its tile, so it needs no ID, no mask and no exact place. Specks that are
drawn alike come as one group, which the page draws in one stroke.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.splits import RowMask
from ..geometry.iou import Floats

MOST_WHOLE = 300  # small boxes of one image, up to which a tile has no specks
_LARGEST = 1 / 24  # of the image's longer side: 11 pixels on a tile of 256
_STEPS = 1000  # along that side, which is finer than any tile's lines


@dataclass(frozen=True)
class Specks:
    category: int
    outcome: str  # an object's is `missed`, or else `truth`
    passes_filter: bool
    has_masks: bool
    step: float  # image pixels
    boxes: list[int]  # x, y, w and h of each upright box, in steps
    corners: list[int]  # x and y of each corner of each rotated box, in steps


def are_specks(boxes_xywh: Floats, passing: RowMask, size_wh: tuple[int, int]) -> RowMask:
    """Choose an image's specks. A few that pass a filter stay whole, so that they stand out.

    So does a box that gets a marker, for being under a pixel wide or for leaving the image.
    """
    if len(boxes_xywh) <= MOST_WHOLE:
        return np.zeros(len(boxes_xywh), np.bool_)
    starts, sides = boxes_xywh[:, :2], boxes_xywh[:, 2:]
    is_inside = (starts >= 0) & (starts + sides <= size_wh)
    small = (is_inside & (sides >= 1) & (sides <= _LARGEST * max(size_wh))).all(axis=1)
    if np.count_nonzero(small & passing) <= MOST_WHOLE:
        small &= ~passing
    return np.asarray(small & (np.count_nonzero(small) > MOST_WHOLE))


def grouped(
    size_wh: tuple[int, int],
    boxes_xywh: Floats,
    corners: NDArray[np.float64] | None,
    categories: NDArray[np.integer],
    passing: RowMask,
    masked: RowMask,
    outcomes: NDArray[np.integer],
    outcome_names: Sequence[str],
) -> list[Specks]:
    """Group specks by all that decides their look. Those that pass the filter come last."""
    step = max(size_wh) / _STEPS
    if corners is None:
        corners = np.full((len(boxes_xywh), 4, 2), np.nan)
    is_upright = np.isnan(corners[:, 0, 0])
    looks, groups = np.unique(
        np.stack([passing, outcomes, categories, masked], axis=1), axis=0, return_inverse=True
    )

    def in_steps(values: Floats) -> list[int]:
        return list(np.rint(values / step).astype(int).ravel().tolist())

    return [
        Specks(
            category,
            outcome_names[outcome],
            bool(passes),
            bool(has_masks),
            step,
            in_steps(boxes_xywh[(groups == group) & is_upright]),
            in_steps(corners[(groups == group) & ~is_upright]),
        )
        for group, (passes, outcome, category, has_masks) in enumerate(looks.tolist())
    ]
