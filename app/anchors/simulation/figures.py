"""A simulation's figures for groups of objects, with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.selection import Selection
from ...core.splits import RowMask, Rows
from ...progress import Progress
from ..recipe import Recipe
from .results import LOSSES, TRAINING, ObjectResults, Schedule, simulation_of
from .training_set import TILE_RESULTS

_FEWEST_IMAGES = 50  # for an estimate
_FEWEST_FOR_MARGIN = 5
_Z = 1.96  # standard errors in a 95% interval
_UNSEEN = 3  # a 95% interval for a count of 0 reaches this far


@dataclass(frozen=True)
class Estimate:
    """The 95% interval is `value` ± `margin`. With too little to go by, there is no margin."""

    value: float
    margin: float | None


@dataclass(frozen=True)
class GroupFigures:
    """A group of objects. Rates are for one object in one epoch, and leave dropped objects out."""

    objects: int
    training: dict[str, int]
    shares: dict[str, Estimate]  # the same, as fractions of `objects`
    offered: float
    seen: Estimate
    matched: Estimate
    losses: dict[str, float]  # with `matched`, these add up to `offered`
    main_losses: dict[str, int]  # objects, by the value of `loss`


@dataclass(frozen=True)
class Costs:
    """What one epoch on the selected images puts through the network."""

    samples: int
    pixels: int
    anchors: int


def sample_of_images(selection: Selection, objects: int | None) -> Rows | None:
    """Draw selected images that hold about so many objects; or None, if that spares little."""
    counts = np.maximum(selection.index.object_counts, 1)
    if objects is None or counts.sum() <= 2 * objects or not selection.item_mask.any():
        return None
    images = np.random.default_rng(0).permutation(np.flatnonzero(selection.item_mask))
    enough = int(np.searchsorted(counts[images].cumsum(), objects)) + 1
    return np.sort(images[: max(enough, _FEWEST_IMAGES)])


@dataclass(frozen=True)
class Population:
    """The selected objects' results. For an estimate, only those of a sample of the images."""

    selection: Selection
    items: Rows | None  # that sample
    objects: Rows
    results: ObjectResults
    weight: float  # the selected objects that each of these stands for

    @classmethod
    def of(
        cls, selection: Selection, recipe: Recipe, items: Rows | None, progress: Progress
    ) -> "Population":
        schedule = Schedule.of(selection.query.settings)
        simulation = simulation_of(selection.workspace, recipe, schedule, items, progress)
        wanted = selection.object_mask
        objects = np.flatnonzero(wanted) if items is None else selection.index.objects_of_all(items)
        objects = objects[wanted[objects]]
        weight = np.count_nonzero(wanted) / len(objects) if len(objects) else 1
        return cls(selection, items, objects, ObjectResults(simulation, objects), float(weight))

    def only(self, chosen: RowMask) -> "Population":
        objects = self.objects[chosen]
        return replace(self, objects=objects, results=replace(self.results, rows=objects))

    def count(self, mask: RowMask) -> int:
        return round(np.count_nonzero(mask) * self.weight)

    @property
    def costs(self) -> Costs:
        simulation, wanted = self.results.simulation, self.selection.item_mask
        weight = 1 if self.items is None else np.count_nonzero(wanted) / len(self.items)
        totals = simulation.costs.sum(axis=1, where=wanted) * weight / simulation.epochs
        return Costs(*(round(total) for total in totals))

    @property
    def tiled(self) -> dict[str, int]:
        """Count the objects by what tiles do to them. Without tiles this is empty."""
        results = self.results.simulation.tile_results[self.objects]
        counts = {name: self.count(results == k) for k, name in enumerate(TILE_RESULTS)}
        return counts if any(counts.values()) else {}

    @property
    def overall(self) -> GroupFigures:
        return self._figures(np.zeros(len(self.objects), np.intp), 1)[0]

    def by_name(self, names: Sequence[str], groups: Rows) -> dict[str, GroupFigures]:
        """Give the figures of the groups that have objects. -1 is in no group."""
        figures = zip(names, self._figures(groups, len(names)), strict=True)
        return {name: own for name, own in figures if own.objects}

    def _figures(self, groups: Rows, count: int) -> list[GroupFigures]:
        results, epochs = self.results, self.results.simulation.epochs
        images = self.selection.index.object_items[self.objects]
        every = _Groups(groups, count, images)
        kept = _Groups(np.where(results.dropped, -1, groups), count, images)

        def share(mask: RowMask) -> list[Estimate]:
            if self.items is None:  # these are counts, for the seed that was given
                return [Estimate(value, 0) for value in every.means(mask).tolist()]
            return every.estimates(mask, every.deviations(mask), _UNSEEN)

        def rate(times: Rows, swings: Rows) -> list[Estimate]:
            rates, paired = times / epochs, epochs // 2 * 2
            if self.items is not None:
                return kept.estimates(rates, kept.deviations(rates))
            return kept.estimates(rates, swings / np.sqrt(paired * epochs) if paired else None)

        def counts(codes: Rows, names: Sequence[str]) -> list[dict[str, int]]:
            totals = [every.sums(codes == k) * self.weight for k in range(len(names))]
            return _by_group(names, np.rint(totals).astype(np.int64).tolist())

        swings = results.simulation.swings[:, self.objects]
        columns = (
            np.rint(every.sizes * self.weight).astype(np.int64).tolist(),
            counts(results.training, TRAINING),
            _by_group(TRAINING, [share(results.training == k) for k in range(len(TRAINING))]),
            (kept.means(results.offered) / epochs).tolist(),
            rate(results.seen, swings[0]),
            rate(results.matched, swings[1]),
            _by_group(LOSSES, [(kept.means(own) / epochs).tolist() for own in results.losses]),
            counts(results.main_loss, LOSSES),
        )
        return list(map(GroupFigures, *columns))


def _by_group(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[dict[str, Any]]:
    """Turn a row of groups for each name into a dictionary for each group."""
    return [dict(zip(names, column, strict=True)) for column in zip(*rows, strict=True)]


class _Groups:
    """Means of objects by group. One image's objects fare alike, so intervals go by images."""

    def __init__(self, groups: Rows, count: int, images: Rows) -> None:
        self._slots, self._count = groups.astype(np.int64) + 1, count
        self.sizes = self.sums(None)
        keys = images * np.int64(count + 1) + self._slots
        pairs, self._pairs = np.unique(keys, return_inverse=True)
        self._pair_slots = pairs % (count + 1)

    def sums(self, values: NDArray[Any] | None) -> NDArray[Any]:
        return np.bincount(self._slots, values, self._count + 1)[1:]

    def means(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(self.sums(values) / np.maximum(self.sizes, 1))

    def deviations(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return np.asarray(values - np.append(0, self.means(values))[self._slots])

    def estimates(
        self, values: NDArray[Any], errors: NDArray[Any] | None, least: int = 0
    ) -> list[Estimate]:
        """Give each mean an interval from its objects' errors, of `least` objects or more."""
        means = self.means(values).tolist()
        if errors is None:
            return [Estimate(mean, None) for mean in means]
        squares = np.bincount(self._pairs, errors, len(self._pair_slots)) ** 2
        variances, images = (
            np.bincount(self._pair_slots, each, self._count + 1)[1:] for each in (squares, None)
        )
        margins = np.maximum(_Z * np.sqrt(variances), least) / np.maximum(self.sizes, 1)
        return [
            Estimate(mean, margin if count >= _FEWEST_FOR_MARGIN else None)
            for mean, margin, count in zip(means, margins.tolist(), images.tolist(), strict=True)
        ]
