"""The sizes of images, and the numbers, sizes and shapes of their objects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..core.fields import NumberField, find_key
from ..core.query import Mode
from ..core.ranges import SIZES, Range, in_ranges, just_under
from ..core.selection import Selection
from ..core.splits import Rows
from .marks import Mark, Marker

_LISTED = 6
_MOST_STEPS = 16
_FEWEST_COUNTS, _MOST_COUNTS = 6, 40
# In even logarithmic steps, three of which lead from one of COCO's limits to the other.
_AREAS = [round(32**2 * 9 ** (step / 3)) for step in range(-6, 13)]
_FEWEST_AREAS = 12
# Half a doubling apart, so that 1:8, 1:4, 1:2, 1:1 and so on each lie in the middle of a range.
_ASPECTS = [0, 0.11, 0.15, 0.21, 0.3, 0.42, 0.59, 0.84, 1.19, 1.68, 2.38, 3.36, 4.76, 6.73, 9.51]
_CENTRES = [step / 20 for step in range(21)]


@dataclass(frozen=True)
class Axis:
    """Ranges of one filter, each of which starts where the last one ends."""

    key: str
    ranges: list[Range]

    @classmethod
    def between(cls, key: str, edges: Sequence[float]) -> "Axis":
        """Make the ranges between edges. Each but the last leaves its upper edge out."""
        ranges = [Range(low, just_under(high)) for low, high in pairwise(edges[:-1])]
        return cls(key, [*ranges, Range(edges[-2], edges[-1])])

    @classmethod
    def counting(cls, key: str, starts: Sequence[int]) -> "Axis":
        """Make ranges of whole numbers from their starts. The last range is open."""
        return cls(key, [*(Range(a, b - 1) for a, b in pairwise(starts)), Range(starts[-1])])

    @property
    def mode(self) -> Mode:
        return "objects" if _field(self.key).level == "object" else "images"

    @property
    def texts(self) -> list[str]:
        return [_field(self.key).text(span) for span in self.ranges]

    def bins(self, values: NDArray[Any]) -> Rows:
        """Return each value's range, or -1. A few comparisons are faster than a binary search."""
        bins = np.full(len(values), -1, np.int8)
        for span in self.ranges:
            bins += values >= np.float64(span.low)
        bins[values > np.float64(self.ranges[-1].high)] = -1
        return bins


@dataclass(frozen=True)
class Histogram:
    """Counts in the ranges of one filter."""

    ranges: list[str]
    bins: list[Mark]
    median: float | None
    left_out: int  # that have no such measure, or lie outside the ranges


@dataclass(frozen=True)
class Grid:
    """Counts in the ranges of two filters."""

    columns: list[str]  # ranges
    rows: list[str]
    cells: list[list[Mark]]  # by row, then by column
    left_out: int


def _round_steps(values: Rows, most: int) -> range:
    """Return at most `most` round starts from 0.

    They cover 99% of the values, since a few huge ones would squeeze the rest.
    """
    top = int(np.quantile(values, 0.99, method="higher")) if len(values) else 0
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return range(0, top + 1, next(step for step in steps if top < step * most))


def _selected_values(selection: Selection, key: str) -> NDArray[Any]:
    """Return a filter's measure for the selected objects, or for the selected images."""
    field = _field(key)
    mask = selection.object_mask if field.level == "object" else selection.item_mask
    return np.asarray(field.compute(selection.context)[mask])


def _field(key: str) -> NumberField:
    return cast(NumberField, find_key(key))


def _histogram(selection: Selection, marker: Marker, axis: Axis) -> Histogram:
    values = _selected_values(selection, axis.key)
    bins = axis.bins(values)
    left_out, *counts = np.bincount(bins + 1, minlength=len(axis.ranges) + 1).tolist()
    finite = values[(bins >= 0) & np.isfinite(values)]
    return Histogram(
        ranges=axis.texts,
        bins=[
            marker.mark(number, axis.mode, ranges={axis.key: span})
            for span, number in zip(axis.ranges, counts, strict=True)
        ],
        # The values are halved, since the sum of the two in the middle may overflow.
        median=2 * float(np.median(finite / 2, overwrite_input=True)) if len(finite) else None,
        left_out=left_out,
    )


def _grid(selection: Selection, marker: Marker, across: Axis, down: Axis) -> Grid:
    columns, rows = (axis.bins(_selected_values(selection, axis.key)) for axis in (across, down))
    inside = (columns >= 0) & (rows >= 0)
    width, height = len(across.ranges), len(down.ranges)
    bins = rows[inside].astype(np.intp) * width + columns[inside]
    counts = np.bincount(bins, minlength=width * height).reshape(height, width).tolist()
    cells = [
        [
            marker.mark(number, across.mode, ranges={across.key: column, down.key: row})
            for column, number in zip(across.ranges, own, strict=True)
        ]
        for row, own in zip(down.ranges, counts, strict=True)
    ]
    return Grid(across.texts, down.texts, cells, len(inside) - len(bins))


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
    starts = _round_steps(sizes_wh.max(axis=1), _MOST_STEPS)
    across, down = (Axis.counting(key, starts) for key in ("image_width", "image_height"))
    return ImageSizes(len(keys), commonest, _grid(selection, marker, across, down))


@dataclass(frozen=True)
class Boxes:
    """The charts of a selection's boxes."""

    per_image: Histogram  # of all an image's objects, as the filter `objects` counts them
    size_classes: dict[str, Mark]
    areas: Histogram
    aspects: Histogram  # height over width
    centres: Grid  # as fractions of the image, from its top left


def boxes(selection: Selection, marker: Marker) -> Boxes:
    areas = _selected_values(selection, "size")
    edges = _AREAS[: max(_FEWEST_AREAS, sum(bool((areas >= edge).any()) for edge in _AREAS))]
    steps = _round_steps(_selected_values(selection, "objects"), _MOST_COUNTS)
    # Images without objects always have a range of their own.
    counts = [0, *range(1, max(steps.stop + 1, _FEWEST_COUNTS), steps.step)]
    centres = (Axis.between(key, _CENTRES) for key in ("centre_x", "centre_y"))
    return Boxes(
        per_image=_histogram(selection, marker, Axis.counting("objects", counts)),
        size_classes={
            name: marker.mark(int(in_ranges(areas, [span]).sum()), "objects", ranges={"size": span})
            for name, span in SIZES.items()
        },
        areas=_histogram(selection, marker, Axis.between("size", [-math.inf, *edges, math.inf])),
        aspects=_histogram(selection, marker, Axis.between("aspect", [*_ASPECTS, math.inf])),
        centres=_grid(selection, marker, *centres),
    )
