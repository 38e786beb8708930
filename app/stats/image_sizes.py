"""The images' widths and heights."""

from dataclasses import dataclass

import numpy as np

from ..core.ranges import Range
from ..core.selection import Selection
from .bins import Axis, Grid, grid, round_steps
from .marks import Mark, Marker

_LISTED = 6
_MOST_STEPS = 16


@dataclass(frozen=True)
class SizeCount:
    width: int
    height: int
    images: Mark


@dataclass(frozen=True)
class ImageSizes:
    """The number of different sizes, the commonest of them, and how all are spread."""

    distinct: int
    commonest: list[SizeCount]
    spread: Grid | None  # widths across and heights down; None where `commonest` lists all


def image_sizes(selection: Selection, marker: Marker) -> ImageSizes:
    sizes_wh = selection.index.sizes_wh[selection.item_mask].astype(np.int64)
    # Both sides go into one integer, since numpy finds distinct rows far more slowly.
    keys, counts = np.unique(sizes_wh[:, 0] << 32 | sizes_wh[:, 1], return_counts=True)
    commonest = []
    for place in np.argsort(-counts, kind="stable")[:_LISTED]:
        width, height = divmod(int(keys[place]), 1 << 32)
        sides = {"image_width": Range(width, width), "image_height": Range(height, height)}
        commonest.append(
            SizeCount(width, height, marker.mark(counts[place], "images", ranges=sides))
        )
    if len(keys) <= _LISTED:
        return ImageSizes(len(keys), commonest, None)
    starts = round_steps(sizes_wh.max(axis=1), _MOST_STEPS)
    across, down = (Axis.counting(key, starts) for key in ("image_width", "image_height"))
    return ImageSizes(len(keys), commonest, grid(selection, marker, across, down))
