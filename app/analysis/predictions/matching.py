"""Match predictions to objects as COCOeval does, at any IoU and score.

Overlaps are worked out once. An IoU then costs one pass over them, and a score none: the best
predictions choose first, so dropping the worst changes no other's match.
"""

from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from ...dataset import predictions as codes
from ...dataset.dataset import Dataset
from ...dataset.filters import LEAST_IOU, USUAL_IOU
from ...dataset.memory import remembered
from ...dataset.predictions import Judged, Predictions
from ...dataset.query import Query
from ...dataset.source import Progress, no_progress
from ...dataset.splits import Rows
from .shapes import Shapes, shapes_of

MAX_DETECTIONS = 100  # of one category in one image; COCOeval passes over the rest
COCO_IOUS = np.linspace(0.5, 0.95, 10)
_AT_ONCE = 1 << 22  # pairs


@dataclass(frozen=True, eq=False)
class Overlaps:
    """The pairs of a prediction and an object whose IoU is `LEAST_IOU` or more.

    They are sorted by the prediction's rank, then by prediction, and then by falling IoU.
    """

    shapes: Shapes
    ranks: Rows  # for each prediction, its place among those of its image and category
    predictions: Rows
    objects: Rows
    ious: NDArray[np.float64]

    @property
    def nbytes(self) -> int:
        return sum(a.nbytes for a in (self.ranks, self.predictions, self.objects, self.ious))


def overlaps_of(predictions: Predictions, by_mask: bool, progress: Progress) -> Overlaps:
    """Return the overlaps by box or by mask, from memory if they were worked out lately."""
    key = "overlaps", predictions.version, by_mask
    return remembered(key, partial(_overlaps, predictions, by_mask), progress)


def _overlaps(predictions: Predictions, by_mask: bool, progress: Progress) -> Overlaps:
    shapes = shapes_of(predictions, by_mask, progress)
    items = np.unique(predictions.items).tolist()
    parts: list[tuple[Rows, Rows, NDArray[np.float64]]] = [
        (np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    ]
    for done, item in enumerate(items):
        if not done % 256:
            progress("matching predictions", done / len(items))
        own, objects = predictions.of_item(item), shapes.objects_of(item)
        for rows in np.array_split(own, len(own) * len(objects) // _AT_ONCE + 1):
            table = shapes.against_truth(rows, objects)
            down, across = np.nonzero(table >= LEAST_IOU)
            parts.append((rows[down], objects[across], table[down, across]))
    rows, objects, ious = map(np.concatenate, zip(*parts, strict=True))
    ranks = _ranks(predictions)
    order = np.lexsort((-objects, -ious, rows, ranks[rows]))  # of equals, COCOeval takes the last
    return Overlaps(shapes, ranks, rows[order], objects[order], ious[order])


def _ranks(predictions: Predictions) -> Rows:
    groups = predictions.items * len(predictions.index.categories) + predictions.categories
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks


@lru_cache(maxsize=12)
def _matched(overlaps: Overlaps, iou: float) -> Judged:
    """Give every prediction its outcome at one IoU, whatever its score."""
    predictions = overlaps.shapes.predictions
    index, rows, objects = predictions.index, overlaps.predictions, overlaps.objects
    outcomes = np.full(len(predictions), codes.BACKGROUND, np.int8)
    partners = np.full(len(predictions), -1, np.int32)
    ious = np.zeros(len(predictions))
    outcomes[overlaps.ranks >= MAX_DETECTIONS] = codes.IGNORED

    def settle(pairs: Rows, outcome: int) -> Rows:
        """Give each prediction that is still open the first of its pairs; return their objects."""
        pairs = pairs[outcomes[rows[pairs]] == codes.BACKGROUND]
        pairs = pairs[np.diff(rows[pairs], prepend=-1) != 0]
        own = rows[pairs]
        outcomes[own], partners[own], ious[own] = outcome, objects[pairs], overlaps.ious[pairs]
        return np.asarray(objects[pairs])

    same = predictions.categories[rows] == index.object_categories[objects]
    close = overlaps.ious >= min(iou, 1 - 1e-10)  # COCOeval caps its threshold so
    crowd = index.crowd[objects]
    claims = np.flatnonzero(same & close & ~crowd)
    found = np.zeros(len(index.objects), np.bool_)
    # Predictions of one rank never want the same object, so they all choose at once.
    ends = np.searchsorted(overlaps.ranks[rows[claims]], np.arange(1, MAX_DETECTIONS + 1))
    for pairs in np.split(claims, ends)[:-1]:
        found[settle(pairs[~found[objects[pairs]]], codes.TRUE_POSITIVE)] = True
    settle(np.flatnonzero(same & close & crowd), codes.IGNORED)
    settle(claims, codes.DUPLICATE)
    settle(np.flatnonzero(~same & close & ~crowd), codes.WRONG_CLASS)
    settle(np.flatnonzero(same & ~crowd), codes.POOR_FIT)
    missed = overlaps.shapes.taking_part & ~index.crowd & ~found
    return Judged(predictions, outcomes, partners, ious, found, missed)


@lru_cache(maxsize=12)
def judge(overlaps: Overlaps, iou: float, score: float | None) -> Judged:
    """Give every prediction its outcome at an IoU. Those under the score take no part."""
    # COCOeval's own thresholds are used where they are meant: its 0.9 is 0.8999999999999999.
    threshold = next((float(own) for own in COCO_IOUS if abs(own - iou) < 1e-9), iou)
    whole = _matched(overlaps, threshold)
    if score is None:
        return whole
    under = whole.predictions.scores < score
    lost = whole.partners[under & (whole.outcomes == codes.TRUE_POSITIVE)]
    found, missed = whole.found.copy(), whole.missed.copy()
    found[lost], missed[lost] = False, True
    outcomes = np.where(under, np.int8(codes.UNDER_SCORE), whole.outcomes)
    return replace(whole, outcomes=outcomes, found=found, missed=missed)


def with_predictions(query: Query, data: Dataset, progress: Progress = no_progress) -> Query:
    """The query, with the dataset's predictions judged at its IoU and score."""
    if data.predictions is None:
        return query
    overlaps = overlaps_of(data.predictions, query.overlap == "mask", progress)
    return replace(query, judged=judge(overlaps, query.iou or USUAL_IOU, query.score))


def best_score(judged: Judged) -> float:
    """The least score that gives the highest F1, in 100 steps. `judged` counts every score."""
    true = judged.outcomes == codes.TRUE_POSITIVE
    scores = judged.predictions.scores
    limits = np.arange(100) * max(np.ceil(scores.max(initial=1)), 1) / 100
    hits, false = (
        len(own) - np.searchsorted(np.sort(own), limits)
        for own in (scores[true], scores[judged.false])
    )
    objects = np.count_nonzero(judged.found | judged.missed)
    # F1 is twice this ratio.
    return float(limits[np.argmax(hits / np.maximum(hits + false + objects, 1))])
