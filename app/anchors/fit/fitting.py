"""A fit from start to end: hold pictures out, search on the rest, and judge on those held out."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np
from msgspec.structs import replace

from ...dataset.selection import Selection
from ...dataset.source import Progress, no_progress, part_of
from ...dataset.splits import Rows
from ...errors import DatasetError, QueryError, RecipeError
from ...words import counted
from ..audit.analysis import audit_of
from ..audit.records import DROPPED
from ..recipe import CentreSampling, InsideBox, Recipe
from ..scene import Scenes
from ..shapes import base_anchors
from .kmeans import cluster_shapes
from .outlook import further_changes
from .report import Fit, HeldOut
from .search import Effort, Sample, search, with_varied_copies
from .spaces import freedom_of, listed_by_area, with_more_shapes, with_ratios_by_level

MAX_SHAPES = 32
MAX_SEED = 2**32 - 1
FEWEST_PICTURES = 8
_HELD_OUT = 0.25
_SEARCHED = 20_000  # objects: a larger dataset is sampled, and a smaller one gets varied copies
_MOST_COPIES = 7
_BROAD, _FINE, _AGAIN = Effort(40, 0.25), Effort(60, 0.12), Effort(20, 0.2)


def fit_anchors(
    selection: Selection,
    recipe: Recipe,
    seed: int = 0,
    max_shapes: int | None = None,
    progress: Progress = no_progress,
) -> Fit:
    """Fit to the selected objects. The others in their pictures still compete."""
    if not 0 <= seed <= MAX_SEED:
        raise QueryError(f"The seed is {seed}. Give a whole number from 0 to {MAX_SEED:,}.")
    index, rng = selection.index, np.random.default_rng(seed)
    starts = _starting_points(recipe, max_shapes)
    pictures = rng.permutation(_usable_pictures(selection, recipe, progress))
    held, rest = np.split(pictures, [round(len(pictures) * _HELD_OUT)])
    rest = rest[: 1 + np.searchsorted(index.object_counts[rest].cumsum(), _SEARCHED)]
    held.sort()

    wanted = selection.object_flags[index.objects_of_all(rest)]
    copies = min(_MOST_COPIES, max(0, _SEARCHED // len(wanted) - 1))
    scenes = with_varied_copies(index, rest, copies, rng)
    steps, stages = count(), len(starts) + 3

    def next_step(name: str) -> Progress:
        return part_of(progress, name, next(steps) / stages, 1 / stages)

    def searcher(start: Recipe) -> _Searcher:
        sample = Sample.load(scenes, np.tile(wanted, 1 + copies), start)
        return _Searcher(sample, recipe, int(rng.integers(1 << 31)), next_step)

    first = searcher(recipe)
    fitted = first.best_from(starts)
    further = [
        (title, searcher(start).run(start, _AGAIN, f"trying: {title.lower()}"))
        for title, start in further_changes(fitted)
    ]

    progress("judging on held-out pictures", 1)
    boxes_wh = Sample.load(Scenes.of_items(index, rest), wanted, recipe).boxes_wh(recipe)
    like = _shapes_by_level(fitted)
    clustered = listed_by_area(cluster_shapes(boxes_wh, sum(map(len, like)), rng), like)
    judge = HeldOut(index, held, selection.object_flags[index.objects_of_all(held)])
    (present, before), (best, after) = judge.judge("Present", recipe), judge.judge("Fitted", fitted)
    gain, margin = judge.gain(before, after)
    return Fit(
        seed=seed,
        fitted_pictures=len(rest),
        held_out=index.items["id"].take(held).to_pylist(),
        present=present,
        kmeans=judge.judge("k-means", replace(recipe, shapes=clustered))[0],
        fitted=best,
        searched_gain=first.sample.matched_share(fitted) - first.sample.matched_share(recipe),
        gain=gain,
        margin=margin,
        sizes=judge.by_size(before, after),
        losers=judge.losers(before, after),
        further=[judge.judge(*each)[0] for each in further],
    )


def _shapes_by_level(recipe: Recipe) -> list[list[list[float]]]:
    return [base_anchors(recipe, n, (1, 1)).tolist() for n in range(len(recipe.levels.strides))]


def _starting_points(recipe: Recipe, max_shapes: int | None) -> list[Recipe]:
    if isinstance(recipe.matching, CentreSampling | InsideBox):
        raise RecipeError(
            "This rule looks only at grid points, so there are no anchor shapes to fit. "
            "Sweep the input size instead, or choose a recipe with anchors."
        )
    present = max(map(len, _shapes_by_level(recipe)))
    if max_shapes in (None, present):
        return [recipe]
    if max_shapes is None or not present < max_shapes <= MAX_SHAPES:
        raise RecipeError(
            f"This recipe has {counted(present, 'shape')} a cell, so allow from {present} to "
            f"{max(present, MAX_SHAPES)}, not {max_shapes}."
        )
    return list(with_more_shapes(recipe, max_shapes)) or [recipe]


def _usable_pictures(selection: Selection, recipe: Recipe, progress: Progress) -> Rows:
    """Those with a selected object that is not dropped."""
    index = selection.index
    trained = audit_of(index, recipe, progress).outcomes.verdicts != DROPPED
    pictures = np.unique(index.object_items[selection.object_flags & trained])
    if len(pictures) < FEWEST_PICTURES:
        raise DatasetError(
            f"A fit needs at least {FEWEST_PICTURES} pictures with objects that training keeps, "
            f"to hold some out. There are {len(pictures)}: widen the filter, or use more data."
        )
    return pictures


@dataclass(frozen=True)
class _Searcher:
    sample: Sample
    original: Recipe  # whose framework decides what may vary
    seed: int
    next_step: Callable[[str], Progress]

    def run(self, start: Recipe, effort: Effort, name: str) -> Recipe:
        space = freedom_of(self.original)(start)
        return search(self.sample, start, space, effort, self.seed, self.next_step(name))

    def best_from(self, starts: list[Recipe]) -> Recipe:
        """Search broadly from each start; then finely from the best, with ratios by level."""
        found = [self.run(start, _BROAD, "fitting shapes") for start in starts]
        best = max(found, key=self.sample.matched_share)
        refined = self.run(with_ratios_by_level(best), _FINE, "refining")
        return max([best, refined], key=self.sample.matched_share)
