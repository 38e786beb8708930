"""What a run finds, misses and invents that its baseline does not."""

from dataclasses import dataclass, replace

import numpy as np

from ..anchors.attached import Models
from ..core.fields import Context
from ..core.predictions import Matches
from ..core.splits import RowMask, Rows
from ..errors import QueryError
from ..geometry.masks import coco_iou
from ..progress import Progress, tracked
from .matching import DEFAULT_IOU, matches_at, matches_of, overlaps_of

_SAME_PLACE = 0.5  # the box IoU from which two runs' false positives are one mistake
_PAIRS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Changes:
    """Only the images that both runs are for take part."""

    fixed: RowMask  # the objects that the run finds and the baseline misses
    broken: RowMask  # the reverse
    new_false: RowMask  # the run's false positives that the baseline does not make

    @property
    def nbytes(self) -> int:
        return 2 * self.fixed.nbytes + self.new_false.nbytes


def baseline_context(context: Context) -> Context:
    """Return the context in which the baseline is the run, and is matched as the run is."""
    workspace, models = context.workspace, context.workspace.attached(Models)
    baseline = workspace.baseline
    if not workspace.runs and models and models.versus:
        baseline = models.versus.predictions(workspace, context.progress)
    if baseline is None:
        raise QueryError(
            "This needs two runs for the same images. Give --predictions twice, or a dict as "
            "predictions=, or drop a second results file on the page."
        )
    settings = {**context.settings, "overlap": overlaps_of(context).overlap}
    return replace(context, workspace=workspace.showing(baseline), settings=settings)


def changes_of(context: Context) -> Changes:
    """Return the changes at the query's `iou`, `score` and `max_dets`, which both runs share."""
    earlier, cache = baseline_context(context), context.workspace.cache
    iou, score, max_dets = map(context.settings.get, ("iou", "score", "max_dets"))
    iou = iou or DEFAULT_IOU
    key = "changes", overlaps_of(context).key, overlaps_of(earlier).key, iou

    def pair_up(progress: Progress) -> Rows:
        return _earlier_false(matches_at(context, iou), matches_at(earlier, iou), progress)

    def compute(progress: Progress) -> Changes:
        new, old = matches_of(context), matches_of(earlier)
        was_false = np.append(old.false, False)[cache.get(key, pair_up, progress)]
        shared = old.predictions.covered[new.predictions.items]
        return Changes(
            new.found & old.missed, new.missed & old.found, new.false & shared & ~was_false
        )

    return cache.get((key, score, max_dets), compute, context.progress)


def _earlier_false(new: Matches, old: Matches, progress: Progress) -> Rows:
    """For each false positive, find the baseline's best one of its category and place, or -1."""
    now, then = new.predictions, old.predictions
    found = np.full(len(now), -1, np.int32)
    rows, others = np.flatnonzero(new.false), np.flatnonzero(old.false)
    edges = np.arange(len(now.covered) + 1)
    starts, other_starts = (
        now.items[rows].searchsorted(edges),
        then.items[others].searchsorted(edges),
    )
    items = np.flatnonzero(np.diff(starts) * np.diff(other_starts)).tolist()
    for item in tracked(items, progress, "comparing false positives", 256):
        theirs = others[other_starts[item] : other_starts[item + 1]]
        step = max(_PAIRS_AT_ONCE // len(theirs), 1)
        for start in range(starts[item], starts[item + 1], step):
            own = rows[start : min(start + step, starts[item + 1])]
            same = coco_iou(now.boxes_xywh[own], then.boxes_xywh[theirs]) >= _SAME_PLACE
            same &= now.categories[own, None] == then.categories[theirs]
            found[own] = np.where(same.any(axis=1), theirs[same.argmax(axis=1)], -1)
    return found
