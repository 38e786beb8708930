"""What a query's ranges test."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .index import Index
from .query import RANGE_NAMES, SIZES, Range
from .splits import Flags, Rows


def measured(index: Index, key: str) -> NDArray[Any]:
    """For each object what one of `BOX_RANGES` tests, or for each item one of `IMAGE_RANGES`."""
    if key in ("image_width", "image_height"):
        return index.sizes_wh[:, int(key == "image_height")]
    if key == "objects":
        return index.object_counts
    return index.aspects if key == "aspect" else index.measured(key)


def in_ranges(values: NDArray[Any], ranges: Sequence[Range]) -> Flags:
    flags = np.zeros(len(values), np.bool_)
    for span in set(ranges):
        # As Python floats, the ends would be rounded to the values' own precision.
        flags |= (values >= np.float64(span.low)) & (values <= np.float64(span.high))
    return flags


def size_classes(areas: NDArray[np.float64]) -> Rows:
    """Places in `SIZES`, and -1 for an object without an area."""
    return np.select([in_ranges(areas, [span]) for span in SIZES.values()], range(len(SIZES)), -1)


def passing_ranges(index: Index, key: str, ranges: Sequence[Range]) -> Flags:
    """Read-only. Those of a named range are kept, since every view of the grid counts them."""
    if len(ranges) > 1 or ranges[0] not in RANGE_NAMES.get(key, {}).values():
        return in_ranges(measured(index, key), ranges)
    if (key, ranges[0]) not in index.kept_flags:
        index.kept_flags[key, ranges[0]] = in_ranges(measured(index, key), ranges)
    return index.kept_flags[key, ranges[0]]
