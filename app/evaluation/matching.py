"""Match predictions to objects under the dataset's protocol, at any IoU and score.

Overlaps are worked out once. An IoU then costs one pass over them, and a score none: the best
predictions choose first, so dropping the worst changes no other's match.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import predictions as codes
from ..core.predictions import Matches, Predictions
from ..core.splits import Finding, RowMask, Rows
from ..errors import QueryError
from ..geometry.boxes import to_polygon
from ..geometry.masks import Mask, MaskReading, coco_iou, read_mask
from ..progress import Progress, no_progress
from ..words import counted
from ..workspace import Workspace
from .protocols import Protocol, protocol_of

_EMPTY = {"size": [1, 1], "counts": "1"}  # an empty mask, which overlaps nothing


@dataclass(frozen=True, eq=False)
class Shapes:
    """Predictions and objects in the form that pycocotools takes: RLEs, or else xywh boxes."""

    predictions: Predictions
    taking_part: NDArray[np.bool_]  # the objects that are in a covered image, and with a box
    masks: tuple[dict[int, Mask], dict[int, Mask]] | None = None  # by prediction, and by object
    findings: tuple[Finding, ...] = ()

    @property
    def nbytes(self) -> int:
        return sum(len(mask.counts) + 200 for own in self.masks or () for mask in own.values())

    def objects_of(self, item: int) -> Rows:
        """The rows of an image's objects that take part."""
        rows = self.predictions.index.objects_of(item)
        return np.asarray(rows[self.taking_part[rows]])

    def of_predictions(self, rows: Rows) -> Any:
        return _rles(self.masks[0], rows) if self.masks else self.predictions.boxes_xywh[rows]

    def of_objects(self, rows: Rows) -> Any:
        index = self.predictions.index
        return _rles(self.masks[1], rows) if self.masks else index.boxes_xywh[rows]

    def against_ground_truth(self, rows: Rows, objects: Rows) -> NDArray[np.float64]:
        """Return (predictions, objects) IoUs. With a crowd, it is the prediction's share in it."""
        crowd = self.predictions.index.crowd[objects]
        return coco_iou(self.of_predictions(rows), self.of_objects(objects), crowd)

    def among(self, rows: Rows) -> NDArray[np.float64]:
        """Return the (N, N) IoUs of some predictions with each other."""
        own = self.of_predictions(rows)
        return coco_iou(own, own)


def _rles(masks: dict[int, Mask], rows: Rows) -> list[Any]:
    return [masks[row].rle if row in masks else _EMPTY for row in rows.tolist()]


def read_shapes(predictions: Predictions, by_mask: bool, progress: Progress) -> Shapes:
    """Return the boxes, or else read the masks."""
    index = predictions.index
    taking_part = predictions.covered[index.object_items] & ~np.isnan(index.boxes_xywh[:, 0])
    if not by_mask:
        return Shapes(predictions, taking_part)
    if len(predictions) and not predictions.has_masks:
        raise QueryError(f"{predictions.name} holds no masks. Compare by box instead.")
    objects = np.flatnonzero(taking_part)
    ground_truth = dict(_masks(objects, index.read_mask, "the dataset's", progress))
    if not ground_truth:
        raise QueryError("The dataset's objects have no masks. Compare by box instead.")
    rows = np.arange(len(predictions))
    own = dict(_masks(rows, partial(_mask_or_box, predictions), "the model's", progress))

    lacking = {"object": len(objects) - len(ground_truth), "prediction": len(rows) - len(own)}
    findings = tuple(
        Finding(
            "masks-lacking",
            "warning",
            f"{counted(count, noun)} without a valid mask can match nothing. Correct the masks.",
        )
        for noun, count in lacking.items()
        if count
    )
    # For mask AP, a prediction's size is its mask's area, as in detectron2 and MMDetection.
    areas = predictions.areas.copy()
    areas[list(own)] = [mask.area for mask in own.values()]
    return Shapes(replace(predictions, areas=areas), taking_part, (own, ground_truth), findings)


def _masks(
    rows: Rows, read: Callable[[int], MaskReading], whose: str, progress: Progress
) -> Iterator[tuple[int, Mask]]:
    for done, row in enumerate(rows.tolist()):
        if not done % 1024:
            progress(f"reading {whose} masks", done / len(rows))
        if mask := read(row).mask:
            yield row, mask


def _mask_or_box(predictions: Predictions, row: int) -> MaskReading:
    """COCOeval fills the box of a prediction that has no mask."""
    reading = predictions.read_mask(row)
    if reading.mask or reading.problems:
        return reading
    width, height = predictions.index.size_wh(int(predictions.items[row]))
    return read_mask([to_polygon(predictions.boxes_xywh[row])], height, width)


LEAST_IOU = 0.1
USUAL_IOU = 0.5
COCO_IOUS = np.linspace(0.5, 0.95, 10)
_AT_ONCE = 1 << 22  # pairs


@dataclass(frozen=True, eq=False)
class Overlaps:
    """The pairs of a prediction and an object whose IoU is `LEAST_IOU` or more.

    They are sorted by prediction, which is by falling score in an image, and then by falling IoU.
    """

    shapes: Shapes
    protocol: Protocol
    predictions: Rows
    objects: Rows
    ious: NDArray[np.float64]
    same_category: RowMask

    @property
    def nbytes(self) -> int:
        return 17 * len(self.ious) + self.protocol.nbytes + self.shapes.nbytes


def overlaps_of(workspace: Workspace, by_mask: bool, progress: Progress = no_progress) -> Overlaps:
    """Return the overlaps of the workspace's predictions, by box or by mask.

    Raises:
        QueryError: It has no predictions.
    """
    if (predictions := workspace.predictions) is None:
        raise QueryError(
            "This needs predictions. Give a model's results, as --predictions or predictions=."
        )
    key = "overlaps", predictions.version, by_mask
    return workspace.cache.get(key, partial(_overlaps, predictions, by_mask), progress)


def _overlaps(predictions: Predictions, by_mask: bool, progress: Progress) -> Overlaps:
    shapes = read_shapes(predictions, by_mask, progress)
    items = np.flatnonzero(np.bincount(predictions.items)).tolist()
    parts: list[tuple[Rows, Rows, NDArray[np.float64]]] = [
        (np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))
    ]
    for done, item in enumerate(items):
        if not done % 256:
            progress("matching predictions", done / len(items))
        own = predictions.of_item(item).astype(np.int32)
        objects = shapes.objects_of(item).astype(np.int32)
        for rows in np.array_split(own, len(own) * len(objects) // _AT_ONCE + 1):
            table = shapes.against_ground_truth(rows, objects)
            down, across = np.nonzero(table >= LEAST_IOU)
            ious = table[down, across]
            order = np.lexsort((-across, -ious, down))  # of equals, COCOeval takes the last
            parts.append((rows[down[order]], objects[across[order]], ious[order]))
    rows, objects, ious = map(np.concatenate, zip(*parts, strict=True))
    same = predictions.categories[rows] == predictions.index.object_categories[objects]
    return Overlaps(shapes, protocol_of(predictions), rows, objects, ious, same)


def candidates(overlaps: Overlaps, protocol: Protocol) -> Rows:
    """Return the pairs that can be matches under a protocol, in the order of choosing."""
    pairs = np.flatnonzero(overlaps.same_category & protocol.counted[overlaps.predictions])
    if not protocol.best_object_only:
        return pairs
    keys = overlaps.objects[pairs], -overlaps.ious[pairs], overlaps.predictions[pairs]
    return _first_of_each(overlaps, pairs[np.lexsort(keys)])  # of equals, VOC takes the first


def match(
    overlaps: Overlaps, protocol: Protocol, pairs: Rows, iou: float, wanted: RowMask
) -> tuple[Rows, Rows]:
    """Return the pairs that are true positives, and those whose prediction is ignored.

    Args:
        pairs: From `candidates`.
        wanted: The objects that count. A prediction takes another only if none of these is left.
    """
    pairs = pairs[overlaps.ious[pairs] >= min(iou, 1 - 1e-10)]  # COCOeval caps its threshold so
    is_wanted = wanted[overlaps.objects[pairs]]
    true = _choose(overlaps, pairs[is_wanted], protocol.ignored_objects)
    others = pairs[~is_wanted]
    others = others[~np.isin(overlaps.predictions[others], overlaps.predictions[true])]
    return true, _choose(overlaps, others, protocol.ignored_objects)


def _choose(overlaps: Overlaps, pairs: Rows, shared: RowMask) -> Rows:
    """Let each prediction in turn take its first object that is free, or is `shared`."""
    objects = overlaps.objects[pairs]
    columns = overlaps.predictions[pairs].tolist(), objects.tolist(), shared[objects].tolist()
    chosen: list[int] = []
    taken: set[int] = set()
    satisfied = -1
    for position, (prediction, target, is_shared) in enumerate(zip(*columns, strict=True)):
        if prediction != satisfied and (is_shared or target not in taken):
            satisfied = prediction
            taken.add(target)
            chosen.append(position)
    return pairs[chosen]


def _first_of_each(overlaps: Overlaps, pairs: Rows) -> Rows:
    return np.asarray(pairs[np.diff(overlaps.predictions[pairs], prepend=-1) != 0])


def _matched(overlaps: Overlaps, iou: float) -> Matches:
    """Give every prediction its outcome at one IoU, whatever its score."""
    predictions = overlaps.shapes.predictions
    protocol = overlaps.protocol
    rows, objects = overlaps.predictions, overlaps.objects
    outcomes = np.full(len(predictions), codes.BACKGROUND, np.int8)
    matched_objects = np.full(len(predictions), -1, np.int32)
    ious = np.zeros(len(predictions))

    def settle(pairs: Rows, outcome: int) -> None:
        """Give each prediction that is still open the first of its pairs."""
        pairs = _first_of_each(overlaps, pairs[outcomes[rows[pairs]] == codes.BACKGROUND])
        own = rows[pairs]
        outcomes[own], matched_objects[own], ious[own] = (
            outcome,
            objects[pairs],
            overlaps.ious[pairs],
        )

    wanted = overlaps.shapes.taking_part & ~protocol.ignored_objects
    true, ignored = match(overlaps, protocol, candidates(overlaps, protocol), iou, wanted)
    settle(true, codes.TRUE_POSITIVE)
    settle(ignored, codes.IGNORED)
    outcomes[protocol.excused & (outcomes == codes.BACKGROUND)] = codes.IGNORED
    same, close = overlaps.same_category, overlaps.ious >= min(iou, 1 - 1e-10)
    single = ~predictions.index.crowd[objects]
    settle(np.flatnonzero(same & close & single), codes.DUPLICATE)
    settle(np.flatnonzero(~same & close & single), codes.WRONG_CLASS)
    settle(np.flatnonzero(same & single), codes.POOR_FIT)
    found = np.zeros(len(wanted), np.bool_)
    found[objects[true]] = True
    return Matches(predictions, outcomes, matched_objects, ious, found, wanted & ~found)


def matches_at(
    workspace: Workspace,
    by_mask: bool = False,
    iou: float = USUAL_IOU,
    score: float | None = None,
    max_dets: int | None = None,
    progress: Progress = no_progress,
) -> Matches:
    """Give every prediction its outcome at an IoU.

    Those under the score take no part, nor do those past `max_dets` in their image and category.
    """
    overlaps = overlaps_of(workspace, by_mask, progress)
    # COCOeval's own thresholds are used where they are meant: its 0.9 is 0.8999999999999999.
    iou = next((float(own) for own in COCO_IOUS if abs(own - iou) < 1e-9), iou)
    key = "matches", overlaps.shapes.predictions.version, by_mask, iou
    whole = workspace.cache.get(key, lambda _: _matched(overlaps, iou))
    if score is None and max_dets is None:
        return whole
    return workspace.cache.get((key, score, max_dets), lambda _: _cut(whole, score, max_dets))


def _cut(whole: Matches, score: float | None, max_dets: int | None) -> Matches:
    under = whole.predictions.scores < (-np.inf if score is None else score)
    if max_dets is not None:
        under |= whole.predictions.ranks >= max_dets
    lost = whole.matched_objects[under & (whole.outcomes == codes.TRUE_POSITIVE)]
    found, missed = whole.found.copy(), whole.missed.copy()
    found[lost], missed[lost] = False, True
    outcomes = np.where(under, np.int8(codes.UNDER_SCORE), whole.outcomes)
    return replace(whole, outcomes=outcomes, found=found, missed=missed)


def best_score(
    matches: Matches, chosen: RowMask | bool = True, objects: RowMask | bool = True
) -> float:
    """Return the least score that gives the highest F1, in 100 steps.

    `matches` counts every score. F1 is that of the `chosen` predictions and `objects`.
    """
    true = matches.outcomes == codes.TRUE_POSITIVE
    scores = matches.predictions.scores
    limits = np.arange(100) * max(np.ceil(scores.max(initial=1)), 1) / 100
    hits, false = (
        len(own) - np.searchsorted(np.sort(own), limits)
        for own in (scores[true & chosen], scores[matches.false & chosen])
    )
    total = np.count_nonzero((matches.found | matches.missed) & objects)
    # F1 is twice this ratio.
    return float(limits[np.argmax(hits / np.maximum(hits + false + total, 1))])
