"""Match predictions to objects under the dataset's protocol, at any IoU and score.

Overlaps are worked out once. An IoU then costs one pass over them, and a score none: the best
predictions choose first, so dropping the worst changes no other's match.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..anchors.attached import Models
from ..core import predictions as codes
from ..core.fields import Context
from ..core.index import Index
from ..core.predictions import Matches, Predictions
from ..core.splits import Finding, RowMask, Rows
from ..errors import QueryError
from ..geometry.boxes import to_corners, to_polygon
from ..geometry.masks import Mask, MaskReading, coco_iou, read_mask
from ..geometry.rotated import outlines, rotated_iou
from ..progress import Progress, tracked
from ..words import counted
from .keypoints import Poses
from .protocols import Protocol, keypoint_protocol, protocol_of

MIN_IOU = 0.1
DEFAULT_IOU = 0.5
COCO_IOUS = np.linspace(0.5, 0.95, 10)
_IN_REGION = 0.5  # of a prediction's area, as in VisDrone's toolkit
_MAX_IOU = 1 - 1e-10  # COCOeval caps its threshold at this
_PAIRS_AT_ONCE = 1 << 22
_FEW_PAIRS = 1 << 15  # up to this many, all of an image's pairs are compared
_NO_MASK = Mask(1, 1, "1")  # it is empty, and so overlaps nothing


class Overlaps:
    """The pairs of a prediction and an object whose IoU is `MIN_IOU` or more, by box or by mask.

    Where keypoints are compared, OKS stands for the IoU.

    A pair is an index into `prediction_rows`, `object_rows` and `ious`. Pairs are sorted by
    prediction, which is by falling score in an image, and then by falling IoU.
    """

    def __init__(self, predictions: Predictions, overlap: str, progress: Progress) -> None:
        self.key, self.overlap = (predictions.version, overlap), overlap
        self.predictions, self.index = predictions, predictions.index
        self.protocol = protocol_of(predictions)
        has_box = ~np.isnan(self.index.boxes_xywh[:, 0])
        self.evaluated_objects: RowMask = predictions.covered[self.index.object_items] & has_box
        self.findings: list[Finding] = []
        self.nbytes = self.protocol.nbytes
        # (N, 4) boxes as xywh, (N, 4, 2) corners, or (N,) `Mask`s.
        self._predicted: NDArray[Any] = predictions.boxes_xywh
        self._ground_truth: NDArray[Any] = self.index.boxes_xywh
        self._poses: Poses | None = None
        if overlap == "mask":
            self._use_masks(progress)
        elif overlap == "keypoints":
            self._use_keypoints(progress)
        elif predictions.corners is not None and self.index.has_rotated_boxes:
            self._predicted = outlines(predictions.boxes_xywh, predictions.corners)
            self._ground_truth = outlines(self.index.boxes_xywh, self.index.corners)
            self.nbytes += self._predicted.nbytes + self._ground_truth.nbytes
        self.prediction_rows, self.object_rows, self.ious = self._find_pairs(progress)
        categories = self.index.object_categories[self.object_rows]
        self.same_category = predictions.categories[self.prediction_rows] == categories
        self.nbytes += 17 * len(self.ious) + 16 * len(predictions)
        if not self._poses and self.index.region_categories.any():
            self._ignore_regions(self.index.region_categories[categories])

    def _ignore_regions(self, is_region: RowMask) -> None:
        """Let no prediction of any class be false that lies mostly in an ignored region."""
        inside = np.zeros(len(self.predictions), np.bool_)
        inside[self.prediction_rows[is_region & (self.ious >= _IN_REGION)]] = True
        own, official = self.protocol, self.protocol.official
        self.protocol = replace(
            own,
            summary=f"{own.summary} A prediction that lies half in an ignored region is not false.",
            never_false=inside,
            official=official and replace(official, never_false=inside),
        )

    def _use_masks(self, progress: Progress) -> None:
        predictions = self.predictions
        if len(predictions) and not predictions.has_masks:
            raise QueryError(f"{predictions.name} holds no masks. Compare by box instead.")

        def read_all(noun: str, wanted: RowMask, read: Callable[[int], MaskReading]) -> Any:
            masks = np.full(len(wanted), None, object)
            for row in tracked(wanted.nonzero()[0], progress, f"reading the {noun}s' masks", 1024):
                masks[row] = read(int(row)).mask
            self.nbytes += sum(len(mask.counts) + 200 for mask in masks if mask)
            if count := int(np.count_nonzero(wanted & ~masks.astype(np.bool_))):
                lacking = f"{counted(count, noun)} without a valid mask"
                message = f"{lacking} can match nothing. Correct the masks."
                self.findings.append(Finding("masks-lacking", "warning", message))
            return masks

        self._ground_truth = read_all("object", self.evaluated_objects, self.index.read_mask)
        if not any(self._ground_truth):
            raise QueryError("The dataset's objects have no masks. Compare by box instead.")
        every = np.ones(len(predictions), np.bool_)
        self._predicted = read_all("prediction", every, partial(_mask_or_box, predictions))
        # For mask AP, a prediction's size is its mask's area, as in detectron2 and MMDetection.
        pairs = zip(self._predicted, predictions.areas, strict=True)
        areas = np.fromiter((mask.area if mask else area for mask, area in pairs), np.float64)
        self.predictions = replace(predictions, areas=areas)

    def _use_keypoints(self, progress: Progress) -> None:
        self._poses = poses = Poses(self.predictions, self.evaluated_objects, progress)
        self.protocol = keypoint_protocol(self.predictions, poses.has_points)
        self.findings += poses.findings
        self.nbytes += poses.nbytes

    @property
    def is_rotated(self) -> bool:
        """Whether rotated boxes are compared."""
        return self._predicted.ndim == 3

    @cached_property
    def score_ranks(self) -> Rows:
        """For each prediction, its rank among all by falling score. Ties go as in COCOeval."""
        own = self.predictions
        ranks = np.empty(len(own), np.int64)
        ranks[np.lexsort((_image_order(own.index)[own.items], -own.scores))] = np.arange(len(own))
        return ranks

    @cached_property
    def by_category(self) -> Rows:
        """The predictions' rows, by category and then by falling score."""
        return np.argsort(self.sort_keys(slice(None), self.predictions.categories))

    def sort_keys(self, rows: Rows | slice, categories: Rows) -> Rows:
        """Return numbers that rise in the order of `by_category`, for rows of these categories."""
        return np.asarray(categories * np.int64(len(self.predictions)) + self.score_ranks[rows])

    def _find_pairs(self, progress: Progress) -> tuple[NDArray[Any], ...]:
        parts: list[Any] = [(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0))]
        items = np.flatnonzero(np.bincount(self.predictions.items)).tolist()
        for item in tracked(items, progress, "matching predictions", 256):
            own = self.predictions.of_item(item).astype(np.int32)
            objects = self.objects_of(item).astype(np.int32)
            found = []
            for rows, near in self._blocks(own, objects):
                table = self.ious_with_objects(rows, near)
                down, across = np.nonzero(table >= MIN_IOU)
                found.append((rows[down], near[across], table[down, across]))
            rows, near, ious = map(np.concatenate, zip(*found, strict=True))
            order = np.lexsort((-near, -ious, rows))  # of equals, COCOeval takes the last
            parts.append((rows[order], near[order], ious[order]))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def _blocks(self, rows: Rows, objects: Rows) -> Iterator[tuple[Rows, Rows]]:
        """Yield an image's predictions in groups, each with all the objects that it may overlap."""
        if self._poses or len(rows) * len(objects) <= _FEW_PAIRS:
            for own in np.array_split(rows, len(rows) * len(objects) // _PAIRS_AT_ONCE + 1):
                yield own, objects
            return
        bounds, others = _bounds(self._predicted[rows]), _bounds(self._ground_truth[objects])
        waiting = [(np.arange(len(rows)), np.arange(len(objects)))]
        while waiting:  # halve each group along its longer side, as a k-d tree does
            own, near = waiting.pop()
            start, end = bounds[own, :2].min(axis=0), bounds[own, 2:].max(axis=0)
            near = near[~((others[near, :2] > end) | (others[near, 2:] < start)).any(axis=1)]
            if len(own) == 1 or len(own) * len(near) <= _FEW_PAIRS:
                yield rows[own], objects[near]
            else:
                ordered = own[np.argsort(bounds[own, (end - start).argmax()])]
                waiting += [(half, near) for half in np.array_split(ordered, 2)]

    def objects_of(self, item: int) -> Rows:
        """Return the rows of an image's objects that are evaluated."""
        rows = self.index.objects_of(item)
        return np.asarray(rows[self.evaluated_objects[rows]])

    def ious_with_objects(self, rows: Rows, objects: Rows) -> NDArray[np.float64]:
        """Return (predictions, objects) IoUs. With a crowd, it is the prediction's share in it."""
        if self._poses:
            return self._poses.oks(rows, objects)
        return _ious(self._predicted[rows], self._ground_truth[objects], self.index.crowd[objects])

    def ious_among(self, rows: Rows) -> NDArray[np.float64]:
        """Return the (N, N) IoUs of some predictions with each other."""
        shapes = self._predicted[rows]
        return _ious(shapes, shapes, np.zeros(len(rows), np.bool_))

    def candidates(self, protocol: Protocol) -> Rows:
        """Return the pairs that can be matches under a protocol, in the order of choosing."""
        pairs = np.flatnonzero(self.same_category & protocol.counted[self.prediction_rows])
        if not protocol.best_object_only:
            return pairs
        keys = self.object_rows[pairs], -self.ious[pairs], self.prediction_rows[pairs]
        return self.first_of_each(pairs[np.lexsort(keys)])  # of equals, VOC takes the first

    def match(self, protocol: Protocol, pairs: Rows, iou: float, wanted: RowMask) -> list[Rows]:
        """Return the pairs that are true positives, and those whose prediction is ignored.

        Args:
            pairs: From `candidates`.
            wanted: The objects that count. A prediction takes another only if none is left.
        """
        pairs = pairs[self.ious[pairs] >= min(iou, _MAX_IOU)]
        is_wanted = wanted[self.object_rows[pairs]]
        shared = protocol.shared_objects
        shared = protocol.ignored_objects if shared is None else shared
        true, others = self._choose(pairs[is_wanted], shared), pairs[~is_wanted]
        others = others[~np.isin(self.prediction_rows[others], self.prediction_rows[true])]
        return [true, self._choose(others, shared)]

    def _choose(self, pairs: Rows, shared: RowMask) -> Rows:
        """Let each prediction in turn take its first object that is free, or is `shared`."""
        objects = self.object_rows[pairs]
        columns = self.prediction_rows[pairs].tolist(), objects.tolist(), shared[objects].tolist()
        chosen: list[int] = []
        taken: set[int] = set()
        satisfied = -1
        for position, (prediction, target, is_shared) in enumerate(zip(*columns, strict=True)):
            if prediction != satisfied and (is_shared or target not in taken):
                satisfied = prediction
                taken.add(target)
                chosen.append(position)
        return pairs[chosen]

    def first_of_each(self, pairs: Rows) -> Rows:
        """Return each prediction's first pair among some."""
        return np.asarray(pairs[np.diff(self.prediction_rows[pairs], prepend=-1) != 0])

    def outcomes_at(self, iou: float) -> Matches:
        """Give every prediction its outcome at one IoU, whatever its score."""
        protocol, count = self.protocol, len(self.predictions)
        outcomes = np.full(count, codes.BACKGROUND, np.int8)
        objects, ious = np.full(count, -1, np.int32), np.zeros(count)

        def settle(pairs: Rows, outcome: int) -> None:
            """Give each prediction that has no outcome yet the first of its pairs."""
            is_open = outcomes[self.prediction_rows[pairs]] == codes.BACKGROUND
            pairs = self.first_of_each(pairs[is_open])
            rows = self.prediction_rows[pairs]
            outcomes[rows] = outcome
            objects[rows], ious[rows] = self.object_rows[pairs], self.ious[pairs]

        wanted = self.evaluated_objects & ~protocol.ignored_objects
        true, ignored = self.match(protocol, self.candidates(protocol), iou, wanted)
        settle(true, codes.TRUE_POSITIVE)
        settle(ignored, codes.IGNORED)
        in_region = self.index.region_categories[self.index.object_categories[self.object_rows]]
        settle(
            np.flatnonzero(in_region & protocol.never_false[self.prediction_rows]), codes.IGNORED
        )
        outcomes[protocol.never_false & (outcomes == codes.BACKGROUND)] = codes.IGNORED
        same, close = self.same_category, self.ious >= min(iou, _MAX_IOU)
        single = ~self.index.crowd[self.object_rows]
        settle(np.flatnonzero(same & close & single), codes.DUPLICATE)
        settle(np.flatnonzero(~same & close & single), codes.WRONG_CLASS)
        settle(np.flatnonzero(same & single), codes.POOR_FIT)
        found = np.bincount(self.object_rows[true], minlength=len(wanted)) > 0
        return Matches(self.predictions, outcomes, objects, ious, found, wanted & ~found)


def _image_order(index: Index) -> Rows:
    """Number the images in the order of their IDs, by which COCOeval breaks ties of score."""
    ids = [own or "" for own in index.items["source_id"].to_pylist()]
    if all(own.isdecimal() for own in ids):
        width = max(map(len, ids))
        ids = [own.zfill(width) for own in ids]
    return np.argsort(sorted(range(len(ids)), key=ids.__getitem__))


def _ious(shapes: NDArray[Any], others: NDArray[Any], crowd: RowMask) -> NDArray[np.float64]:
    if shapes.ndim == 3:
        return rotated_iou(shapes[:, None], others, crowd)
    return coco_iou(_for_pycocotools(shapes), _for_pycocotools(others), crowd)


def _bounds(shapes: NDArray[Any]) -> NDArray[np.float64]:
    """Return (N, 4) xyxy around boxes, corners or masks."""
    if shapes.ndim == 1:
        shapes = np.array([(mask or _NO_MASK).box_xywh for mask in shapes])
    points = shapes if shapes.ndim == 3 else to_corners(shapes).reshape(-1, 2, 2)
    return np.hstack([points.min(axis=1), points.max(axis=1)])


def _for_pycocotools(shapes: NDArray[Any]) -> Any:
    return shapes if shapes.ndim == 2 else [(mask or _NO_MASK).rle for mask in shapes]


def _mask_or_box(predictions: Predictions, row: int) -> MaskReading:
    """COCOeval fills the box of a prediction that has no mask."""
    reading = predictions.read_mask(row)
    if reading.mask or reading.problems:
        return reading
    width, height = predictions.index.size_wh(int(predictions.items[row]))
    return read_mask([to_polygon(predictions.boxes_xywh[row])], height, width)


def chosen_overlap(masks: bool, keypoints: bool) -> str | None:
    """Return the value of `overlap` that two switches ask for, if any."""
    if masks and keypoints:
        raise QueryError("Compare masks or keypoints, one at a time.")
    return "mask" if masks else "keypoints" if keypoints else None


def overlaps_of(context: Context) -> Overlaps:
    """Return the overlaps of the workspace's predictions, compared as the query says."""
    predictions, models = context.workspace.predictions, context.workspace.attached(Models)
    if predictions is None and models:
        predictions = models.model.predictions(context.workspace, context.progress)
    if predictions is None:
        raise QueryError(
            "This needs predictions. Give a model's results, as --predictions or predictions=, or "
            "the model itself, as --model or model=."
        )
    overlap = context.settings.get("overlap", "keypoints" if predictions.only_keypoints else "box")
    key, cache = ("overlaps", predictions.version, overlap), context.workspace.cache
    return cache.get(key, partial(Overlaps, predictions, overlap), context.progress)


def matches_at(context: Context, iou: float = DEFAULT_IOU) -> Matches:
    """Return every prediction's outcome at an IoU, whatever its score."""
    overlaps = overlaps_of(context)
    # COCOeval's own thresholds are used where they are meant: its 0.9 is 0.8999999999999999.
    iou = next((float(own) for own in COCO_IOUS if abs(own - iou) < 1e-9), iou)
    return context.workspace.cache.get((overlaps.key, iou), lambda _: overlaps.outcomes_at(iou))


def matches_of(context: Context) -> Matches:
    """Return the outcomes under the query's `iou`, `score` and `max_dets`."""
    iou = context.settings.get("iou", DEFAULT_IOU)
    score, max_dets = context.settings.get("score"), context.settings.get("max_dets")
    whole = matches_at(context, iou)
    if score is None and max_dets is None:
        return whole

    def cut(_: Progress) -> Matches:
        dropped = whole.predictions.scores < (-np.inf if score is None else score)
        if max_dets is not None:
            dropped |= whole.predictions.ranks >= max_dets
        lost = whole.matched_objects[dropped & (whole.outcomes == codes.TRUE_POSITIVE)]
        found, missed = whole.found.copy(), whole.missed.copy()
        found[lost], missed[lost] = False, True
        outcomes = np.where(dropped, np.int8(codes.UNDER_SCORE), whole.outcomes)
        return replace(whole, outcomes=outcomes, found=found, missed=missed)

    return context.workspace.cache.get((overlaps_of(context).key, iou, score, max_dets), cut)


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
