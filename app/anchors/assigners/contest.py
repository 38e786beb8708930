"""What a matching rule is given, and what it returns."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...geometry.iou import Floats
from ..grid import Grid, Indices, Planes
from ..overlaps import Overlaps, Scorer, find_overlaps


@dataclass(frozen=True)
class AssignerInput:
    """The anchors, and the kept objects that compete for them."""

    scorer: Scorer
    boxes_xyxy: Floats
    centred: Floats  # the same boxes as cx, cy, w, h, in fractions of the input
    excluded: NDArray[np.bool_]  # anchors that no object may have, in the framework's order

    @property
    def grid(self) -> Grid:
        return self.scorer.grid

    @cached_property
    def overlaps(self) -> Overlaps:
        return find_overlaps(self.scorer, self.boxes_xyxy)

    def alone(self, number: int) -> "AssignerInput":
        """Return the contest with only one of its objects."""
        only = slice(number, number + 1)
        return replace(self, boxes_xyxy=self.boxes_xyxy[only], centred=self.centred[only])

    def limited_to(self, allowed: Planes) -> "AssignerInput":
        """Return the contest in which the other anchors score 0, and can be no object's."""
        before = self.scorer.taking_part
        taking_part = list(map(np.logical_and, allowed, before)) if before else allowed
        return replace(
            self,
            scorer=replace(self.scorer, taking_part=taking_part),
            excluded=self.excluded | ~self.grid.flatten(allowed),
        )


@dataclass(frozen=True)
class Match:
    """Positive (anchor, object) pairs, sorted. A rule may share an anchor, or repeat a pair."""

    anchors: Indices
    objects: Indices
    by_fallback: NDArray[np.bool_]  # for each pair
    ignored: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    scores: Floats | None = None  # per object, from a rule that does not go by IoU

    @classmethod
    def of(
        cls, claims: Iterable[tuple[Indices, int]], ranks: Iterable[Floats] | None = None
    ) -> "Match":
        """Gather each object's anchors.

        With `ranks`, one for each claimed anchor, a contested anchor goes to the highest rank, and
        to the earliest object on a tie. Without, it is shared.
        """
        listed = [(np.empty(0, np.intp), 0), *claims]
        anchors = np.concatenate([own for own, _ in listed])
        objects = np.concatenate([np.full(len(own), number) for own, number in listed])
        if ranks is None:
            order = np.lexsort((objects, anchors))
        else:
            order = np.lexsort((objects, -np.concatenate([np.empty(0), *ranks]), anchors))
            order = order[np.unique(anchors[order], return_index=True)[1]]
        return cls(anchors[order], objects[order], np.zeros(len(order), np.bool_))

    @property
    def passes_main_test(self) -> bool:
        """Whether any pair is positive without the fallback's help."""
        return not self.by_fallback.all()

    def without(self, barred: NDArray[np.bool_]) -> "Match":
        """Return the match without the pairs whose anchors are flagged."""
        keep = ~barred[self.anchors]
        return replace(
            self,
            anchors=self.anchors[keep],
            objects=self.objects[keep],
            by_fallback=self.by_fallback[keep],
        )
