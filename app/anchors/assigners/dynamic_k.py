"""YOLOX's SimOTA, and RTMDet's variant. Each object takes its k cheapest points.

k is the sum of the object's highest IoUs with predicted boxes, and at least 1.
"""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from ...geometry.iou import Floats
from ...words import counted
from ..grid import Grid, Indices
from ..kernel import Kernel
from ..kernel.basics import cell_count, cells_centred, centre_at, compiled, f32, to_float32
from ..kernel.structs import BoxForms, Record, Work
from .base import AssignerInput, Match, ObjectMatch, Slider
from .ranking import (
    Names,
    RankingAssigner,
    Terms,
    contested,
    in_blocks,
    pair_inputs,
    picks,
    shared_and_union,
)

TopK = Annotated[int, Meta(ge=1, le=1000)]
Weight = Annotated[float, Meta(ge=0, le=1000)]

_TOPK = Slider(
    "Top k", "topk", 1, 30, 1, "An object takes as many points as its best k IoUs sum to."
)
_LEAST_LOG = -100  # to which PyTorch limits the logarithms of a cross-entropy


class DynamicKAssigner(RankingAssigner, frozen=True):
    """A subclass gives the cost, and the points for which it is computed."""

    topk: TopK = 10
    iou_weight: Weight = 3

    names = Names("point", "IoU", "cost")

    def pool(self, inputs: AssignerInput) -> Indices:
        """Return the points from which all the image's objects choose."""
        return np.unique(self.candidates(inputs).anchors)

    def choose(self, inputs: AssignerInput) -> Match:
        pool, everyone = self.pool(inputs), np.arange(len(inputs.boxes_xyxy))
        most = min(self.topk, len(pool))
        chosen = [(pool[:0], pool[:0])]
        least, winners = np.full(len(pool), np.inf), np.zeros(len(pool), np.intp)
        for objects in in_blocks(everyone, len(pool)) if most else ():
            _, ious, costs = self.terms(inputs, objects, pool)
            best = -np.sort(np.partition(-ious, most - 1, axis=1)[:, :most], axis=1)
            quotas = np.nan_to_num(best.sum(axis=1)).astype(np.intp).clip(1)
            cheapest = np.argsort(costs, axis=1, kind="stable")[:, :most]
            rows, ranks = np.nonzero(np.arange(most) < quotas[:, None])
            chosen.append((pool[cheapest[rows, ranks]], objects[rows, 0]))
            better = costs.min(axis=0) < least
            least[better] = costs.min(axis=0)[better]
            winners[better] = objects[costs.argmin(axis=0)[better], 0]

        picked = picks(*map(np.concatenate, zip(*chosen, strict=True)))
        anchors, owners, shared = contested(picked)
        # A point that several pick goes to its cheapest object, even one that did not pick it.
        owners[shared] = winners[np.searchsorted(pool, anchors[shared])]
        ious = self.terms(inputs, owners, anchors).overlaps
        return replace(picks(anchors, owners), picked=picked, target_scores=ious)

    @classmethod
    def kernel(cls) -> Kernel:
        return Kernel({"radius": "f4", "inside_box": "?"}, count=_count)

    def kernel_settings(self, strides: Any, precision: str) -> dict[str, Any]:
        return dict(zip(("radius", "inside_box"), self.region, strict=True))

    @property
    def region(self) -> tuple[float, bool]:
        """How many strides from an object's centre its candidates lie, and whether inside it."""
        raise NotImplementedError

    def candidates(self, inputs: AssignerInput) -> Match:
        return _points_in(inputs, *self.region)

    def describe_candidates(self, own: ObjectMatch) -> str:
        radius, inside_box = self.region
        places = ["inside its box"] * inside_box
        places += [f"within {radius:g} strides of its centre"] * (radius < np.inf)
        text = f"It has {counted(own.positives, 'candidate')}: the points {' and '.join(places)}."
        borrowed = " In training it still picks one point, from among other objects' candidates."
        return text if own.positives or len(own.inputs.boxes_xyxy) == 1 else text + borrowed


class SimOtaAssigner(DynamicKAssigner, frozen=True, tag="simota"):
    """`inside_box` with a radius of 2.5 is the form of MMDetection, and of YOLOX up to 0.3.0."""

    radius: Annotated[float, Meta(gt=0, le=1000)] = 1.5
    inside_box: bool = False

    title = "SimOTA (YOLOX)"
    controls = (
        Slider("Radius", "radius", 0.5, 5, 0.1, "How far from the centre, in strides."),
        _TOPK,
    )

    @property
    def region(self) -> tuple[float, bool]:
        return self.radius, self.inside_box

    def pool(self, inputs: AssignerInput) -> Indices:
        near = _points_in(inputs, self.radius, False).anchors
        inside = _points_in(inputs, np.inf, True).anchors if self.inside_box else near
        return np.union1d(near, inside)

    def terms(self, inputs: AssignerInput, objects: Indices, anchors: Indices) -> Terms:
        assert inputs.outputs is not None
        boxes, predicted, scores = pair_inputs(inputs, objects, anchors)
        shared, union = shared_and_union(boxes, predicted)
        ious = shared / np.maximum(union, np.float32(1e-12))
        # The cross-entropy over all classes is that with no object, corrected for the object's.
        roots = np.sqrt(scores)
        background = -_log(1 - np.sqrt(inputs.outputs.scores[anchors])).sum(axis=-1)
        costs = background + _log(1 - roots) - _log(roots)
        epsilon, penalty = (1e-7, 1e5) if self.inside_box else (1e-8, 1e6)
        costs -= self.iou_weight * np.log(ious + epsilon)
        x, y, strides = _points(inputs.grid)[:, anchors]
        allowed = _allows(x, boxes[0], boxes[2], self.radius * strides, self.inside_box)
        allowed &= _allows(y, boxes[1], boxes[3], self.radius * strides, self.inside_box)
        return Terms(scores, ious, costs + np.float32(penalty) * ~allowed)


class SoftLabelAssigner(DynamicKAssigner, frozen=True, tag="soft-label"):
    """RTMDet's. Its cost grows tenfold with each stride of distance from an object's centre."""

    topk: TopK = 13
    soft_radius: Weight = 3  # the distance in strides at which that part of the cost is 1

    title = "Dynamic soft label (RTMDet)"
    controls = (
        Slider("Soft radius", "soft_radius", 0, 6, 0.1, "Farther points cost much more."),
        _TOPK,
    )

    @property
    def region(self) -> tuple[float, bool]:
        return np.inf, True

    def terms(self, inputs: AssignerInput, objects: Indices, anchors: Indices) -> Terms:
        assert inputs.outputs is not None
        boxes, predicted, scores = pair_inputs(inputs, objects, anchors)
        shared, union = shared_and_union(boxes, predicted)
        ious = shared / np.maximum(union, np.float32(1e-6))
        background = _quality_focal(inputs.outputs.scores[anchors], 0).sum(axis=-1)
        costs = background - _quality_focal(scores, 0) + _quality_focal(scores, ious)
        costs -= self.iou_weight * np.log(ious + 1e-7)
        x, y, strides = _points(inputs.grid)[:, anchors]
        distances = np.hypot(x - (boxes[0] + boxes[2]) / 2, y - (boxes[1] + boxes[3]) / 2)
        with np.errstate(over="ignore"):
            return Terms(scores, ious, costs + 10 ** (distances / strides - self.soft_radius))


def _log(values: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.maximum(np.log(values), _LEAST_LOG))


def _quality_focal(scores: Floats, targets: Floats | float) -> Floats:
    entropies = -(targets * _log(scores) + (1 - targets) * _log(1 - scores))
    return np.asarray(entropies * (targets - scores) ** 2)


def _points(grid: Grid) -> Floats:
    """Return (3, A): each point's x, y and stride."""
    strides = np.repeat(grid.strides, [level.count for level in grid.levels])
    return np.vstack([grid.points, strides], dtype=np.float32)


def _allows(points: Any, start: Any, end: Any, reach: Any, inside_box: bool) -> Any:
    """Test points along one axis."""
    centre = (start + end) / 2
    near = (points > centre - reach) & (points < centre + reach)
    return near & (points > start) & (points < end) if inside_box else near


def _points_in(inputs: AssignerInput, radius: float, inside_box: bool) -> Match:
    claims = []
    for number, (x1, y1, x2, y2) in enumerate(inputs.boxes_xyxy.astype(np.float32)):
        for level in inputs.grid.levels:
            (xs, ys), reach = level.centres, np.float32(radius) * np.float32(level.stride)
            in_x, in_y = (
                _allows(xs, x1, x2, reach, inside_box),
                _allows(ys, y1, y2, reach, inside_box),
            )
            claims.append((level.index(*np.nonzero(in_y[:, :, None] & in_x[:, None, :])), number))
    return Match.of(claims)


@compiled
def _count(work: Work, box: BoxForms, number: int, bordered: bool) -> int:
    """A plane's candidates are a rectangle that objects share, so they are only counted."""
    x1, y1, x2, y2 = to_float32(box[0])
    columns = _cells_allowed(work, work.xs[number], x1, x2)
    rows = _cells_allowed(work, work.ys[number], y1, y2)
    return cell_count(work.planes[number], columns, rows, bordered)


@compiled
def _cells_allowed(work: Work, axis: Record, start: float, end: float) -> tuple[int, int]:
    centre, reach = (start + end) / f32(2), work.settings.radius * f32(axis.stride)
    low, high = centre - reach, centre + reach
    if work.settings.inside_box:
        low, high = max(low, start), min(high, end)
    first, stop = cells_centred(axis, np.float64(low), np.float64(high))
    while first < stop and not centre_at(work.edges, axis, first) > low:
        first += 1
    while first < stop and not centre_at(work.edges, axis, stop - 1) < high:
        stop -= 1
    return first, stop
