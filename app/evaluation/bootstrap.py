"""The bootstrap over images: AP as it would be on other draws of as many images.

A resample gives each image a weight, which is the number of times that it was drawn. Matching
happens within an image, so no resample has to match again: it only weighs the ranking anew.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.index import Index
from ..core.splits import RowMask, Rows
from .precision import Floats, RankedMatches
from .protocols import Protocol

MIN_IMAGES = 4  # fewer say nothing of how images differ
_BUDGET = 3_000_000  # resamples × objects. A standard error needs no more than 100 resamples
# Resamples × true positives. With smaller arrays, the two runs' threads mostly wait for the GIL.
_AT_ONCE = 1 << 18

Weights = NDArray[np.int32]


class Resamples:
    """Some images, drawn with replacement 100 to 1,000 times. The draws are always the same."""

    def __init__(self, images: RowMask, objects: int) -> None:
        size, random = int(images.sum()), np.random.default_rng(0)
        count = min(max(_BUDGET // max(objects, size), 100), 1000)
        self.places: Rows = np.cumsum(images, dtype=np.int32) - 1  # of each image among these
        self.by_resample: Weights = np.empty((count, size), np.int32)
        for weights in self.by_resample:
            weights[:] = np.bincount(random.integers(0, size, size), minlength=size)


def margins(changes: Floats, images: Rows) -> Floats:
    """Return half the width of each 95% interval, or NaN where there can be none.

    That is the standard error times Student's t, which unlike the resamples' own percentiles is
    not too narrow for a few images.

    Args:
        changes: (groups, resamples), with NaN where a resample has no object of the group.
        images: For each group, the images that have an object of it.
    """
    result, enough = np.full(len(images), np.nan), images >= MIN_IMAGES
    count, errors = images[enough], np.nanstd(changes[enough], axis=1, ddof=1)
    result[enough] = _students_t(count - 1) * np.sqrt(count / (count - 1)) * errors
    return result


def _students_t(degrees: Rows) -> Floats:
    """Return its 97.5th percentile, to 0.2% from 3 degrees: Abramowitz and Stegun, 26.7.5."""
    series = [1.589534, 2.555850, 2.822499, 2.372271, 1.959964]
    return np.asarray(np.polyval(series, 1 / degrees), np.float64)


def resampled_aps(
    index: Index, matched: RankedMatches, protocol: Protocol, resamples: Resamples
) -> Floats:
    """Return the protocol's AP by (categories, resamples), for each category that has an object.

    It is NaN where a resample has none of the category's objects.
    """
    weights = resamples.by_resample
    matched = replace(matched, items=resamples.places[matched.items])
    objects = matched.objects[np.argsort(index.object_categories[matched.objects], kind="stable")]
    present, firsts = np.unique(index.object_categories[objects], return_index=True)
    owners = resamples.places[index.object_items[objects]]
    totals = np.diff(_weights_before(weights, owners, np.append(firsts, len(objects)))).T
    levels = len(matched.true) if protocol.metric == "AP" else 1
    starts = np.searchsorted(matched.categories, present)

    # The false positives are most of the ranking, so they are summed only once, up to each cut.
    places = np.concatenate([starts, *(own + 1 for own in matched.true[:levels])])
    cuts = np.flatnonzero(np.bincount(places))
    false = np.flatnonzero(matched.is_false)
    false_before = _weights_before(weights, matched.items[false], np.searchsorted(false, cuts))

    aps = np.zeros(totals.shape[::-1])
    for true, ignored in zip(matched.true[:levels], matched.ignored, strict=False):
        if not len(true):
            continue
        curves = _Curves(matched, true, ignored, present, starts, cuts)
        step = max(_AT_ONCE // (len(true)), 1)
        for part in (slice(start, start + step) for start in range(0, len(aps), step)):
            aps[part, curves.categories] += curves.areas(
                weights[part], false_before[part], totals.T[part], protocol.recalls
            )
    return np.where(totals > 0, aps.T / levels, np.nan)


def _weights_before(weights: Weights, items: Rows, places: Rows) -> Weights:
    """Do as `_running_sum` does, for so many items that the resamples must take turns."""
    items = items.astype(np.intp)
    return np.concatenate([_running_sum(own, items, places) for own in weights[:, None]])


class _Curves:
    """The categories' precision curves at one IoU, laid end to end.

    Precision rises along a row of true positives, so only the last of each row is a point.
    """

    def __init__(
        self,
        matched: RankedMatches,
        true: Rows,
        ignored: Rows,
        present: Rows,
        starts: Rows,
        cuts: Rows,
    ) -> None:
        owners = np.searchsorted(present, matched.categories[true])
        is_last = np.append((np.diff(true) > 1) | (np.diff(owners) > 0), True)
        ends, owners = true[is_last] + 1, owners[is_last]
        self._steps = 2.0 * (len(present) - owners)  # so that a maximum stays within its category
        self.categories, self._firsts, self._lengths = np.unique(
            owners, return_index=True, return_counts=True
        )
        # Each count is a running sum, read at the points and then at their categories' starts.
        places = np.append(ends, starts[self.categories])
        self._cuts = np.searchsorted(cuts, places)
        self._true = matched.items[true].astype(np.intp), np.searchsorted(true, places)
        # Where a true or an ignored prediction is not what `is_false` assumed.
        extra, spared = true[~matched.is_false[true]], ignored[matched.is_false[ignored]]
        self._corrections = [
            (sign, matched.items[own], np.searchsorted(own, places))
            for sign, own in ((1, extra), (-1, spared))
            if len(own)
        ]

    def areas(
        self, weights: Weights, false_before: Weights, totals: Weights, recalls: Floats | None
    ) -> Floats:
        """Return the AP by (resamples, `categories`). The arguments have a row for a resample."""
        predicted = false_before.take(self._cuts, axis=1, mode="wrap")
        for sign, items, places in self._corrections:
            predicted += sign * _running_sum(weights, items, places)
        found = self._within_category(_running_sum(weights, *self._true))
        predicted = self._within_category(predicted)
        precision = found / np.maximum(predicted, 1, out=predicted)
        precision += self._steps
        # Positive floats are ordered as their bits are, and integers are four times as quick.
        backwards = precision.view(np.int64)[:, ::-1]
        np.fmax.accumulate(backwards, axis=1, out=backwards)
        precision -= self._steps

        # A point is as wide as the recalls that it is the first to reach.
        objects = np.maximum(totals[:, self.categories], 1).astype(np.float32)
        reached = found.astype(np.float32)
        if recalls is not None:
            reached *= len(recalls) - 1
        reached /= objects.repeat(self._lengths, axis=1)
        if recalls is not None:
            np.floor(reached, out=reached)
        widths = np.empty_like(reached)
        np.subtract(reached[:, 1:], reached[:, :-1], out=widths[:, 1:])
        widths[:, self._firsts] = reached[:, self._firsts] + (recalls is not None)
        precision *= widths
        areas = np.add.reduceat(precision, self._firsts, axis=1)
        return areas if recalls is None else areas / len(recalls)

    def _within_category(self, sums: Weights) -> NDArray[Any]:
        points = len(self._steps)
        return np.asarray(sums[:, :points] - sums[:, points:].repeat(self._lengths, axis=1))


def _running_sum(weights: Weights, items: Rows, places: Rows) -> Weights:
    """Return (resamples, places): the weight of the items before each place."""
    # No index is out of range, but "wrap" is quicker than a check of that.
    sums = np.zeros((len(weights), len(items) + 1), np.int32)
    weights.take(items, axis=1, mode="wrap").cumsum(axis=1, dtype=np.int32, out=sums[:, 1:])
    return sums.take(places, axis=1, mode="wrap")
