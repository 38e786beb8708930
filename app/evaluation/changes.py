"""What a run finds, misses and invents that its baseline does not."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..anchors.attached import Models
from ..core.fields import Context
from ..core.predictions import Matches, Predictions
from ..core.splits import RowMask, Rows
from ..errors import QueryError
from ..progress import Progress, tracked
from .matching import DEFAULT_IOU, matches_at, matches_of, overlaps_of

_SAME_PLACE = 0.5  # the box IoU from which two runs' false positives are one mistake
_PAIRS_AT_ONCE = 1 << 16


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
    """For each false positive, find the baseline's best one of its category and place.

    Where there is none, that is the row past the baseline's last.
    """
    now, then = new.predictions, old.predictions
    rows, others = np.flatnonzero(new.false), np.flatnonzero(old.false)
    # At that IoU, each box holds the other's centre. So only those in its columns are compared.
    centres = _sort_keys(then, others, 0.5)
    order = np.argsort(centres)
    centres, others = centres[order], others[order]
    firsts = centres.searchsorted(_sort_keys(now, rows, 0))
    counts = (centres.searchsorted(_sort_keys(now, rows, 1), "right") - firsts).clip(0)

    found = np.full(len(now), len(then))
    rows, firsts, counts = (each[counts > 0] for each in (rows, firsts, counts))
    parts = np.flatnonzero(np.diff(counts.cumsum() // _PAIRS_AT_ONCE)) + 1
    for part in tracked(np.split(np.arange(len(rows)), parts), progress, "comparing the runs"):
        count = counts[part]
        own = rows[part].repeat(count)
        theirs = others[(firsts[part] + count - count.cumsum()).repeat(count) + np.arange(len(own))]
        same = _are_at_one_place(now.boxes_xywh[own].T, then.boxes_xywh[theirs].T)
        np.minimum.at(found, own[same], theirs[same])  # rows go by falling score
    return found


def _sort_keys(own: Predictions, rows: Rows, across: float) -> NDArray[np.float64]:
    """Return numbers that rise by image, by category, and by the x at a share of a box's width."""
    x = (own.boxes_xywh[:, 0] + across * own.boxes_xywh[:, 2])[rows]
    group = own.items[rows] * np.int64(len(own.index.categories)) + own.categories[rows]
    return np.asarray(group + (x / own.index.sizes_wh[own.items[rows], 0]).clip(0, 1) / 2)


def _are_at_one_place(a_xywh: NDArray[np.float64], b_xywh: NDArray[np.float64]) -> RowMask:
    """Test pairs of boxes, each given as (4, N)."""
    ends = np.minimum(a_xywh[:2] + a_xywh[2:], b_xywh[:2] + b_xywh[2:])
    width, height = (ends - np.maximum(a_xywh[:2], b_xywh[:2])).clip(0)
    union = a_xywh[2] * a_xywh[3] + b_xywh[2] * b_xywh[3] - width * height
    return np.asarray(width * height >= _SAME_PLACE * union)
