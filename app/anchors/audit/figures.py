"""The few figures by which recipes are compared."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.splits import RowMask, Rows
from ..assigners.ranking import WEAK_TARGET
from ..verdicts import DROPPED, VERDICTS
from .runs import Audit

Tally = dict[str, int]
"""Objects by verdict. Every verdict is there."""

SIDE_EDGES = (2, 4, 8, 16, 32, 96)  # pixels
SIDE_RANGES = (
    f"..<{SIDE_EDGES[0]}",
    *(f"{low}..<{high}" for low, high in pairwise(SIDE_EDGES)),
    f"{SIDE_EDGES[-1]}..",
)
"""Bands of the short side in the plain input, as values of `input_side`."""


def named(counts: Rows) -> Tally:
    """Turn counts in the order of `VERDICTS` into a tally."""
    return dict(zip(map(str, VERDICTS), counts.tolist(), strict=True))


def tally(verdicts: Rows) -> Tally:
    """Count verdicts, given as indices in `VERDICTS`."""
    return named(np.bincount(verdicts, minlength=len(VERDICTS)))


def tallies(verdicts: Rows, groups: Rows, count: int) -> Rows:
    """Count verdicts as (groups, verdicts). Groups outside `range(count)` are left out."""
    cells = (groups.astype(np.intp).clip(-1, count) + 1) * len(VERDICTS) + verdicts
    return np.bincount(cells, minlength=(count + 2) * len(VERDICTS)).reshape(count + 2, -1)[1:-1]


@dataclass(frozen=True)
class Figures:
    """A summary of an audit, over some of its objects and images.

    Means are over the objects that are not dropped, and are None where there is none.
    """

    objects: int
    verdicts: Tally
    mean_positives: float | None
    mean_best_iou: float | None
    anchors_per_image: int
    pixels_per_image: int
    mean_target_score: float | None  # this and the next are None without a model
    weak_targets: int | None  # the objects that have positives, but a target score near 0

    @classmethod
    def of(cls, audit: Audit, objects: RowMask, images: RowMask) -> "Figures":
        per_object = audit.per_object
        trained = objects & (per_object.verdicts != DROPPED)

        def mean(values: NDArray[Any]) -> float | None:
            value = float(values[trained].mean()) if trained.any() else np.nan
            return None if np.isnan(value) else value

        targets = audit.target_scores
        return cls(
            objects=int(objects.sum()),
            verdicts=tally(per_object.verdicts[objects]),
            mean_positives=mean(per_object.positives),
            mean_best_iou=mean(per_object.best_ious),
            anchors_per_image=round(per_image(audit, images, audit.level_anchors).sum()),
            pixels_per_image=round(per_image(audit, images, audit.input_pixels)),
            mean_target_score=None if targets is None else mean(targets),
            weak_targets=None if targets is None else int((objects & weak_targets(audit)).sum()),
        )

    def share(self, verdict: str) -> float:
        """Return the fraction of all the objects, dropped ones too, that have the verdict."""
        return self.verdicts[verdict] / max(1, self.objects)


def weak_targets(audit: Audit) -> RowMask:
    """Return the objects that have positives but hardly train. There must be a model."""
    assert audit.target_scores is not None
    return np.asarray((audit.per_object.positives > 0) & (audit.target_scores < WEAK_TARGET))


def per_image(audit: Audit, images: RowMask, values: Rows) -> Any:
    """Average, over the images in a mask, a value that is known for each input transform."""
    counts = np.bincount(audit.transform_rows[images], minlength=len(values))
    return counts @ values / max(1, counts.sum())
