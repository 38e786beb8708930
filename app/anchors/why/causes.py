"""The cause of a verdict, found by trying what would change it.

In order: take the other objects away; lift the border test; move the box onto a grid point. If
none of these makes the object `matched`, its size or its shape is at fault, whichever fits worse.
"""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from ...geometry.iou import Floats, box_iou, side
from ...geometry.rotated import rectangles_in
from ..assignment import Assignment, assign_loaded
from ..grid import Indices
from ..loader import CROWD, REJECTED
from ..recipe import Border
from ..verdicts import Cause, Verdict

_MOST_COMPARED = 100  # anchors, in looking for a rival: an object may tie with thousands


@dataclass(frozen=True)
class Diagnosis:
    """An object's verdict and its cause. `rival` is the number of the object that outbids it."""

    verdict: Verdict
    cause: Cause | None = None
    rival: int | None = None
    alone: Cause | None = None  # what would still keep it from `matched` if the cause were removed


@dataclass(frozen=True)
class ShapeFit:
    """How well the anchors' shapes suit a box, wherever it lies. Both fits run from 0 to 1."""

    box_wh: Floats
    shapes_wh: Floats  # (S, 2), of all levels

    @classmethod
    def of(cls, assignment: Assignment, number: int) -> "ShapeFit":
        box = assignment.loaded.boxes[number].astype(np.float64)
        box_wh = np.maximum(side(box[:2], box[2:], assignment.recipe.iou.pixels), 1e-6)
        corners = assignment.loaded.gt.corners
        if assignment.recipe.matching.rotated and corners is not None:
            box_wh = rectangles_in(box[None], corners[[number]])[0, 2:4].clip(1e-6)
        shapes_wh = np.vstack([level.base_wh for level in assignment.grid.levels], dtype=np.float64)
        return cls(box_wh, shapes_wh)

    @property
    def size(self) -> float:
        """The side of the square with the box's area."""
        return float(np.sqrt(self.box_wh.prod()))

    @property
    def sizes(self) -> Floats:
        return np.asarray(np.sqrt(self.shapes_wh.prod(axis=1)))

    @property
    def ratio(self) -> float:
        return float(self.box_wh[1] / self.box_wh[0])

    @property
    def ratios(self) -> Floats:
        return self.shapes_wh[:, 1] / self.shapes_wh[:, 0]

    @property
    def by_size(self) -> float:
        """The best IoU if an anchor's ratio were the box's own."""
        return _nearness(self.shapes_wh.prod(axis=1), self.box_wh.prod())

    @property
    def by_ratio(self) -> float:
        """The best IoU if an anchor's area were the box's own."""
        shared = float(np.sqrt(_nearness(self.ratios, self.ratio)))
        return shared / (2 - shared)

    @property
    def size_cause(self) -> Cause:
        if self.size <= self.sizes.min():
            return Cause.TOO_SMALL
        return Cause.TOO_LARGE if self.size >= self.sizes.max() else Cause.BETWEEN_SIZES


def _nearness(values: Floats, wanted: float) -> float:
    """Return the lesser over the greater, for the value that is nearest to the wanted one."""
    return float((np.minimum(values, wanted) / np.maximum(values, wanted)).max())


def diagnose(assignment: Assignment, number: int) -> Diagnosis:
    """Find an object's verdict and, unless it is `matched`, the cause."""
    verdict, loaded = assignment.verdict(number), assignment.loaded
    if verdict is Verdict.MATCHED:
        return Diagnosis(verdict)
    if verdict is Verdict.DROPPED:
        return Diagnosis(verdict, cause_of_dropping(loaded.reasons[number]))

    passes_alone = assignment.passes_alone(number)
    if assignment.inputs.outputs and not passes_alone:
        without = diagnose(assignment.without_outputs, number)
        return Diagnosis(verdict, without.cause or Cause.NO_OVERLAP)
    if passes_alone:
        alone = assignment.match_alone(number)
        wanted = alone.picked.anchors if alone.picked else alone.anchors[~alone.by_fallback]
        return Diagnosis(verdict, Cause.RIVAL, _rival(assignment, number, wanted))
    cause = _cause_when_alone(assignment, number)
    if assignment.best_ious[number] == 0 and assignment.outside.any():
        # Whatever it has or would have alone, it has only because all anchors tie at 0.
        return Diagnosis(verdict, Cause.IMAGE_BORDER, alone=cause)
    if verdict is Verdict.OUTBID:
        wanted = assignment.match_alone(number).anchors
        return Diagnosis(verdict, Cause.RIVAL, _rival(assignment, number, wanted), cause)
    return Diagnosis(verdict, cause)


def cause_of_dropping(reason: str | None) -> Cause:
    """Classify the loader's reason. A dropped object that has none is in a skipped image."""
    if reason in (None, REJECTED):
        return Cause.SKIPPED_IMAGE
    return Cause.CROWD if reason == CROWD else Cause.DISCARDED_BOX


def best_anchor(assignment: Assignment, number: int) -> int | None:
    """Return the first anchor of highest IoU, if the assigner uses IoU."""
    if np.isnan(assignment.best_ious[number]):
        return None
    best = assignment.inputs.overlaps.best_anchors[assignment.place_among_kept(number)]
    return int(best[0]) if len(best) else None


def _rival(assignment: Assignment, number: int, wanted: Indices) -> int | None:
    """Return the object that holds most of the anchors which this one would have alone."""
    holders = assignment.owners[np.isin(assignment.match.anchors, wanted)]
    holders = holders[holders != number]
    if len(holders):
        return int(np.bincount(holders).argmax())
    if assignment.inputs.outputs:
        return None

    # No other holds them. Either they lie on a crowd, or another object overlaps them better and
    # the fallback has given them back.
    loaded = assignment.loaded
    on_crowd = assignment.inputs.excluded[wanted].any()
    others = np.flatnonzero(loaded.ignore_regions) if on_crowd else assignment.kept
    others = others[others != number]
    if not len(others):
        return None
    ious = box_iou(loaded.boxes[others, None], assignment.grid.boxes(wanted[:_MOST_COMPARED]))
    return int(others[ious.max(axis=1).argmax()])


def _cause_when_alone(assignment: Assignment, number: int) -> Cause:
    unbordered = assignment
    if assignment.recipe.border.mode != "off":
        unbordered = assign_loaded(assignment.loaded, replace(assignment.recipe, border=Border()))
        if unbordered.passes_alone(number):
            return Cause.IMAGE_BORDER

    box = assignment.loaded.boxes[number]
    centre = (box[:2] + box[2:]) / 2
    for level in assignment.grid.levels:
        shifts = (points[0] - middle for points, middle in zip(level.centres, centre, strict=True))
        x, y = (float(own[abs(own).argmin()]) for own in shifts)
        if unbordered.passes_alone(number, (x, y)):
            moving_is_enough = unbordered is assignment or assignment.passes_alone(number, (x, y))
            return Cause.BETWEEN_GRID_POINTS if moving_is_enough else Cause.IMAGE_BORDER

    fit = ShapeFit.of(assignment, number)
    return Cause.ASPECT_RATIO if fit.by_ratio < fit.by_size else fit.size_cause
