"""A run beside its baseline: the change in mAP, and whether it is more than noise."""

from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..core.fields import Context, Field, field_of
from ..core.groups import Breakdown, groups_by
from ..core.predictions import Run
from ..core.query import Query
from ..core.splits import RowMask, Rows
from ..errors import QueryError
from ..progress import Progress, no_progress, tracked
from ..words import counted
from ..workspace import Workspace
from .bootstrap import MIN_IMAGES, Resamples, margins, resampled_aps
from .changes import baseline_context, changes_of
from .error_costs import ErrorCosts
from .matching import DEFAULT_IOU, overlaps_of
from .precision import Floats, RankedMatches, Ranking
from .report import EvaluationScope, figure_text

COMPARED = {"box": "Box", "mask": "Mask", "keypoints": "Keypoint"}


@dataclass(frozen=True)
class MapChange:
    """A group's mAP under both runs, from 0 to 1. Without scores or objects there is none."""

    before: float | None = None
    after: float | None = None
    change: float | None = None
    low: float | None = None  # the ends of the change's 95% interval; None for too few images
    high: float | None = None
    beyond_noise: bool = False  # the interval does not hold 0

    @classmethod
    def of(cls, before: float, after: float, margin: float) -> "MapChange":
        change = after - before
        # Where a few images all changed alike, the resamples cannot show how images differ.
        if np.isnan(margin) or margin < 1e-9 <= abs(change):
            return cls(before, after, change)
        low, high = max(change - margin, -1), min(change + margin, 1)
        return cls(before, after, change, low, high, abs(change) > max(margin, 1e-9))


@dataclass(frozen=True)
class GroupComparison:
    """What changed for one category, one size or one value of a field."""

    map: MapChange
    objects: int
    fixed: int
    broken: int
    new_false_positives: int


@dataclass(frozen=True, repr=False)
class RunComparison:
    """A run against a baseline, on the images that both are for.

    The intervals come from a paired bootstrap over images. They say how far the change depends on
    the choice of images, and not how far a second training with another seed would differ.
    """

    baseline: str
    run: str
    headline: str
    explanation: str  # the figures behind the headline
    map: MapChange
    fixed: int  # the objects that the run finds and the baseline misses, at `iou` and `score`
    broken: int  # the reverse
    new_false_positives: int
    false_positives: tuple[int, int]  # all the baseline's, and all the run's
    error_costs: list[ErrorCosts | None]  # likewise
    iou: float
    score: float | None
    items: int
    resamples: int
    sizes: dict[str, GroupComparison]
    categories: dict[str, GroupComparison]
    by: Breakdown[GroupComparison] | None

    def __repr__(self) -> str:
        return f"<RunComparison: {self.headline}. {self.explanation}>"


@dataclass(frozen=True)
class _MapChanges:
    overall: MapChange
    sizes: dict[str, MapChange]
    categories: dict[int, MapChange]
    resamples: int

    @property
    def nbytes(self) -> int:
        return 400 * len(self.categories)


class _Pair:
    """The two runs' scopes, the baseline's first. They have the same images and objects."""

    def __init__(self, workspace: Workspace, query: Query, progress: Progress) -> None:
        self.context = context = Context(workspace, query.settings, progress)
        earlier = baseline_context(context).workspace
        assert earlier.run
        self.runs: tuple[Run, Run] = earlier.run, workspace.run or overlaps_of(context).predictions
        if not (shared := self.runs[0].covered & self.runs[1].covered).any():
            names = " and ".join(run.name for run in self.runs)
            raise QueryError(f"{names} are for different images, so they cannot be compared.")
        query = query.replace({"overlap": [overlaps_of(context).overlap]})
        self.old = EvaluationScope(earlier, query, progress, shared)
        self.new = EvaluationScope(workspace, query, progress, shared)
        self.scopes, self.changes = (self.old, self.new), changes_of(context)
        self.objects = self.new.objects & (self.new.matches.found | self.new.matches.missed)
        self.has_scores = all(each.matches.predictions.has_scores for each in self.scopes)

    @cached_property
    def _resamples(self) -> Resamples:
        return Resamples(self.new.images, int(self.objects.sum()))

    def maps(self) -> _MapChanges:
        """Return the changes in mAP. No slider moves them, so they are cached."""
        if not (self.has_scores and self.objects.any()):
            return _MapChanges(MapChange(), {}, {}, 0)
        key = "map changes", self.old.key(), self.new.key()
        return self.context.workspace.cache.get(key, self._maps, self.context.progress)

    def _maps(self, progress: Progress) -> _MapChanges:
        index, metric = self.context.index, self.new.overlaps.protocol.metric
        old, new = (each.precision(each.overlaps.protocol) for each in self.scopes)
        changes = self._resampled(old.matched["all"], new.matched["all"])
        objects = new.matched["all"].objects
        overall = self._change(old.figures[metric], new.figures[metric], changes, objects)

        count = np.int64(len(index.items))
        cells = np.sort(index.object_categories[objects] * count + index.object_items[objects])
        images = np.bincount(cells[np.diff(cells, prepend=-1) > 0] // count)
        reach = margins(changes, images[new.categories])
        rows = map(MapChange.of, old.aps.tolist(), new.aps.tolist(), reach.tolist())
        categories = dict(zip(new.categories.tolist(), rows, strict=True))

        sizes = {}
        for size in tracked(list(new.size_maps), progress, "resampling the images"):
            changes = self._resampled(old.matched[size], own := new.matched[size])
            sizes[size] = self._change(
                old.size_maps[size], new.size_maps[size], changes, own.objects
            )
        return _MapChanges(overall, sizes, categories, len(self._resamples.by_resample))

    def _resampled(self, old: RankedMatches, new: RankedMatches) -> Floats:
        """Return the change in AP by (categories, resamples). Both runs get the same draws."""
        index, protocol = self.context.index, self.new.overlaps.protocol
        resample = partial(resampled_aps, index, protocol=protocol, resamples=self._resamples)
        with ThreadPoolExecutor(2) as threads:
            before, after = threads.map(resample, (old, new))
        return after - before

    def _change(self, before: float, after: float, changes: Floats, objects: Rows) -> MapChange:
        with np.errstate(invalid="ignore"):  # a resample may have no object
            means = np.nansum(changes, axis=0) / np.isfinite(changes).sum(axis=0)
        images = np.count_nonzero(np.bincount(self.context.index.object_items[objects]))
        return MapChange.of(before, after, float(margins(means[None], np.array([images]))[0]))

    def group(self, field: Field, label: str, known: MapChange | None = None) -> GroupComparison:
        """Compare one value of a field. Its change in mAP may be `known`."""
        both = [each.members(field, label) for each in self.scopes]
        objects = both[1].objects & self.objects

        def score(_: Progress) -> MapChange:
            matched, maps = [], []
            for scope, own in zip(self.scopes, both, strict=True):
                ranking = Ranking(scope.overlaps, scope.overlaps.protocol, own.ranked)
                matched.append(ranking.match(objects, own.may_be_false))
                maps.append(ranking.group_figures(matched[-1])[scope.overlaps.protocol.metric])
            return self._change(maps[0], maps[1], self._resampled(*matched), matched[1].objects)

        if not known and self.has_scores and objects.any():
            key: Hashable = "group change", *(own.key for own in both)
            known = self.context.workspace.cache.get(key, score)
        return self.counted(known or MapChange(), objects, both[1].listed)

    def counted(self, change: MapChange, objects: RowMask, predictions: RowMask) -> GroupComparison:
        own = self.changes
        masks = objects, objects & own.fixed, objects & own.broken, predictions & own.new_false
        return GroupComparison(change, *(int(np.count_nonzero(mask)) for mask in masks))

    def categories(self, maps: dict[int, MapChange]) -> dict[str, GroupComparison]:
        index, own, objects = self.context.index, self.changes, self.objects
        rows = [index.object_categories[objects & mask] for mask in (True, own.fixed, own.broken)]
        rows.append(self.new.matches.predictions.categories[self.new.predictions & own.new_false])
        counts = np.array([np.bincount(each, minlength=len(index.categories)) for each in rows])
        return {
            index.category_names[row]: GroupComparison(
                maps.get(row, MapChange()), *counts[:, row].tolist()
            )
            for row in np.flatnonzero(counts.any(axis=0)).tolist()
        }


def compare_runs(
    workspace: Workspace, query: Query, progress: Progress = no_progress, by: str | None = None
) -> RunComparison:
    """Compare the workspace's run with its baseline, on what a query chooses.

    `by` names a field, to compare each of its values too.
    """
    pair = _Pair(workspace, query, progress)
    maps, scope, size = pair.maps(), pair.new, field_of(pair.context, "size")
    whole = pair.counted(maps.overall, pair.objects, scope.predictions)
    breakdown = None
    if by:
        field, labels, unlisted = groups_by(pair.context, by, scope.images, scope.objects)
        each = tracked(labels, progress, f"comparing by {by}")
        groups = {label: pair.group(field, label) for label in each}
        breakdown = Breakdown(by, field.level, groups, labels, unlisted)
    old, new = (int((own.predictions & own.matches.false).sum()) for own in pair.scopes)
    (baseline, run), items = (own.name for own in pair.runs), int(scope.images.sum())
    iou = query.settings.get("iou", DEFAULT_IOU)
    metric = "mAP" if scope.overlaps.protocol.metric == "AP" else "mAP50"
    return RunComparison(
        baseline=baseline,
        run=run,
        headline=_headline(run, baseline, whole.map),
        explanation=_explanation(f"{COMPARED[scope.overlaps.overlap]} {metric}", whole.map, items),
        map=whole.map,
        fixed=whole.fixed,
        broken=whole.broken,
        new_false_positives=whole.new_false_positives,
        false_positives=(old, new),
        error_costs=[own.error_costs(iou) if maps.resamples else None for own in pair.scopes],
        iou=iou,
        score=query.settings.get("score"),
        items=items,
        resamples=maps.resamples,
        sizes={label: pair.group(size, label, known) for label, known in maps.sizes.items()},
        categories=pair.categories(maps.categories),
        by=breakdown,
    )


def change_text(change: float | None) -> str:
    """Write a change in points of mAP, with its sign."""
    if change is None:
        return "–"
    text = f"{100 * change:+.1f}".replace("-", "−")
    return "0.0" if text[1:] == "0.0" else text


def _headline(run: str, baseline: str, own: MapChange) -> str:
    if own.change is None:
        return f"{run} and {baseline} cannot be compared by mAP"
    if own.beyond_noise:
        return f"{run} is {'better' if own.change > 0 else 'worse'} than {baseline}, beyond noise"
    if own.low is None:
        return f"There are too few images to tell {run} from {baseline}"
    if own.change == 0:
        return f"{run} has the same mAP as {baseline}"
    return f"The difference between {run} and {baseline} is within noise"


def _explanation(metric: str, own: MapChange, items: int) -> str:
    if own.change is None:
        return "That needs ground truth, and scores in both runs."
    figures = (
        f"{metric} goes from {figure_text(own.before)} to {figure_text(own.after)} on "
        f"{counted(items, 'image')}: {change_text(own.change)}"
    )
    if own.low is None:
        return f"{figures}. An interval needs {MIN_IMAGES} or more varied images with objects."
    return f"{figures}, with a 95% interval of {change_text(own.low)} to {change_text(own.high)}."
