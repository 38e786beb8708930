"""Histograms over the measures that a query can filter by."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..core.fields import NumberField, find_key
from ..core.query import Mode
from ..core.ranges import Range, just_under
from ..core.selection import Selection
from ..core.splits import Rows
from .marks import Mark, Marker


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


def round_steps(values: Rows, most: int) -> range:
    """Return at most `most` round starts from 0.

    They cover 99% of the values, since a few huge ones would squeeze the rest.
    """
    top = int(np.quantile(values, 0.99, method="higher")) if len(values) else 0
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return range(0, top + 1, next(step for step in steps if top < step * most))


def selected_values(selection: Selection, key: str) -> NDArray[Any]:
    """Return a filter's measure for the selected objects, or for the selected images."""
    field = _field(key)
    mask = selection.object_mask if field.level == "object" else selection.item_mask
    return np.asarray(field.compute(selection.context)[mask])


def _field(key: str) -> NumberField:
    return cast(NumberField, find_key(key))


def histogram(selection: Selection, marker: Marker, axis: Axis) -> Histogram:
    values = selected_values(selection, axis.key)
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


def grid(selection: Selection, marker: Marker, across: Axis, down: Axis) -> Grid:
    columns, rows = (axis.bins(selected_values(selection, axis.key)) for axis in (across, down))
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
