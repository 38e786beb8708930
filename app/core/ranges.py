"""The ranges in a query: how they are written, and what they test."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import QueryError
from .splits import RowMask, Rows


@dataclass(frozen=True)
class Range:
    """From `low` to `high`, both included."""

    low: float = -math.inf
    high: float = math.inf


def just_under(limit: float) -> float:
    """Return the largest float below a limit, to end a range that excludes the limit."""
    return math.nextafter(limit, -math.inf)


SIZES = {  # by `area`, with COCO's limits
    "small": Range(high=just_under(32**2)),
    "medium": Range(32**2, just_under(96**2)),
    "large": Range(low=96**2),
}
ASPECTS = {  # height over width, as for anchors
    "very-wide": Range(high=just_under(1 / 3)),
    "wide": Range(1 / 3, just_under(2 / 3)),
    "square": Range(2 / 3, 3 / 2),
    "tall": Range(math.nextafter(3 / 2, 2), 3),
    "very-tall": Range(low=math.nextafter(3, 4)),
}


def parse_range(key: str, text: str, names: Mapping[str, Range] | None = None) -> Range:
    """Read one of the named ranges, a number, or a range such as `2..5`, `10..` or `..<3`."""
    names = names or {}
    if text.lower() in names:
        return names[text.lower()]
    low, dots, high = text.partition("..")
    if not dots:
        high = low
    with suppress(ValueError):
        top = just_under(float(high[1:])) if high.startswith("<") else float(high or "inf")
        span = Range(float(low or "-inf"), top)
        if (low or high) and span.low <= span.high:
            return span
    choices = ", ".join([*names, "a number"])
    raise QueryError(
        f"{key}={text} is not understood. Give {choices}, or a range such as 2..5, 10.. or ..<3."
    )


def range_text(span: Range, names: Mapping[str, Range] | None = None) -> str:
    """Return the shortest text that `parse_range` reads as exactly this range."""
    for name, named in (names or {}).items():
        if span == named:
            return name
    low, high = _number_text(span.low), _number_text(span.high)
    if low == high:
        return low
    if high == "inf":
        return f"{low}.."
    excluding = f"<{_number_text(math.nextafter(span.high, math.inf))}"
    return f"{'' if low == '-inf' else low}..{min(high, excluding, key=len)}"


def _number_text(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")  # the sum makes a float, and 0.0 of -0.0


def in_ranges(values: NDArray[Any], ranges: Sequence[Range]) -> RowMask:
    """Return a mask of the values that lie in any of the ranges."""
    mask = np.zeros(len(values), np.bool_)
    for span in set(ranges):
        # As Python floats, the ends would be rounded to the values' own precision.
        mask |= (values >= np.float64(span.low)) & (values <= np.float64(span.high))
    return mask


def size_classes(areas: NDArray[np.float64]) -> Rows:
    """Return each area's index in `SIZES`, or -1 for NaN."""
    return np.select([in_ranges(areas, [span]) for span in SIZES.values()], range(len(SIZES)), -1)


FEW_VALUES = 12


def bins_of(values: NDArray[Any]) -> tuple[Rows, list[str]]:
    """Put numbers in bins: one for each value if they are few, and otherwise in even ranges.

    Returns:
        Each number's bin, or -1 for NaN; and each bin as `parse_range` reads it.
    """
    values = values.astype(np.float64)
    edges = np.unique(values[np.isfinite(values)])
    if len(edges) <= FEW_VALUES:
        labels = list(map(_number_text, edges.tolist()))
        return np.where(np.isfinite(values), np.searchsorted(edges, values), -1), labels
    inner = _round_edges(edges)
    lows, highs = [-math.inf, *inner], [*map(just_under, inner), math.inf]
    labels = [range_text(Range(*ends)) for ends in zip(lows, highs, strict=True)]
    return np.where(np.isnan(values), -1, np.searchsorted(inner, values, "right")), labels


def _round_edges(distinct: NDArray[np.float64]) -> list[float]:
    """Divide sorted numbers at round ones. The outer bins are open, and take any outliers."""
    outliers = len(distinct) // 100 + 1
    low, high = distinct[[outliers, -1 - outliers]].tolist()
    least = max(high / FEW_VALUES - low / FEW_VALUES, 1e-300)
    power = math.floor(math.log10(least))
    step = next(own for own in (1, 2, 5, 10) if own * 10.0**power >= least)
    first, last = (math.floor(end / (step * 10.0**power)) for end in (low, high))
    edges = {float(f"{k * step}e{power}") for k in range(first, last + 1)}
    return sorted(edge for edge in edges if edge > distinct[0]) or [high]
