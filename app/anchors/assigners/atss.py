"""ATSS: each object sets its own IoU threshold from the anchors nearest to it."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from ...geometry.iou import Floats, box_iou
from ...words import counted, score
from ..grid import Indices
from ..kernel import Kernel
from ..kernel.basics import (
    anchor_at,
    cells_centred,
    centre_at,
    compiled,
    corners,
    f32,
    fill_claim,
    i64,
    iou,
    to_float32,
)
from ..kernel.structs import BoxForms, Records, Work
from ..verdicts import Verdict
from .base import Assigner, AssignerInput, Match, ObjectMatch, Slider

_INSIDE_BY = 0.01  # pixels by which an anchor's centre must lie inside the box
_FARTHEST = 1e30  # past any real distance, and short of the excluded anchors' infinity
_HINT = "This many nearest anchors of each level set an object’s own IoU threshold."


class AtssAssigner(Assigner, frozen=True, tag="adaptive"):
    """The `topk` nearest anchors of each level set an object's threshold."""

    topk: Annotated[int, Meta(ge=1, le=1000)] = 9

    title = "ATSS"
    uses_iou = True
    controls = (Slider("Top k", "topk", 1, 30, 1, _HINT),)

    def assign(self, inputs: AssignerInput) -> Match:
        """Give each anchor to the object with the highest IoU, of those whose test it passes."""
        found = [_candidates(inputs, box, self.topk) for box in inputs.boxes_xyxy]
        return Match.of(
            [(each.anchors[each.passed], number) for number, each in enumerate(found)],
            ranks=[each.ious[each.passed] for each in found],
        )

    @property
    def candidates_per_level(self) -> int:
        return self.topk

    def describe(self, own: ObjectMatch, verdict: Verdict) -> str:
        found = _candidates(own.inputs, own.box_xyxy, self.topk)
        if not np.isfinite(found.threshold):
            return "It has fewer than two candidate anchors, too few to set a threshold."
        over = int((found.ious >= found.threshold).sum())
        return (
            f"Its {len(found.anchors)} nearest anchors set its own threshold at IoU "
            f"{score(found.threshold)}. That is reached by {over}, and {found.passed.sum()} of "
            f"those are centred inside the box. It owns {counted(own.positives, 'anchor')}."
        )

    @classmethod
    def kernel(cls) -> Kernel:
        return Kernel({"topk": "i4"}, claim=_claim)


@dataclass(frozen=True)
class _Candidates:
    """The anchors nearest to one object, and the threshold that their IoUs set."""

    anchors: Indices
    ious: Floats
    threshold: float
    inside: NDArray[np.bool_]  # whether the anchor's centre is in the box

    @property
    def passed(self) -> NDArray[np.bool_]:
        return (self.ious >= self.threshold) & self.inside


def _candidates(inputs: AssignerInput, box_xyxy: Floats, topk: int) -> _Candidates:
    """Find one object's candidates. Its threshold is the mean plus the deviation of their IoUs."""
    box = box_xyxy.astype(np.float32)
    anchors = nearest_anchors(inputs, (box[:2] + box[2:]) / 2, topk)
    boxes = inputs.grid.boxes(anchors)
    ious = box_iou(box, boxes, inputs.scorer.pixels)
    threshold = np.inf  # the deviation of one value is NaN upstream, which nothing reaches
    if len(ious) > 1:
        ious64 = ious.astype(np.float64)
        mean = ious64.cumsum()[-1] / len(ious64)  # summed in order, as the kernel sums them
        deviation = np.sqrt(((ious64 - mean) ** 2).cumsum()[-1] / (len(ious64) - 1))
        threshold = float(np.float32(mean) + np.float32(deviation))
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    inside = np.minimum(centres - box[:2], box[2:] - centres).min(axis=1) > _INSIDE_BY
    return _Candidates(anchors, ious, threshold, inside)


def nearest_anchors(inputs: AssignerInput, centre_xy: Floats, count: int) -> Indices:
    """Return the `count` nearest anchors of each level.

    Upstream breaks ties arbitrarily; here the lower index wins.
    """
    nearest = []
    for level in inputs.grid.levels:
        xs, ys = level.centres
        squares = ((xs - centre_xy[0]) ** 2)[:, None, :] + ((ys - centre_xy[1]) ** 2)[:, :, None]
        distances = level.flatten(np.sqrt(squares))
        distances[inputs.excluded[level.first : level.first + level.count]] = np.inf
        last = min(count, level.count) - 1
        close = np.flatnonzero(distances <= min(np.partition(distances, last)[last], _FARTHEST))
        nearest.append(level.first + close[np.argsort(distances[close], kind="stable")[:count]])
    return np.concatenate(nearest)


@compiled
def _claim(work: Work, forms: BoxForms, bordered: bool) -> int:
    """Fill `found` with the anchors that pass a box's test, and return their number."""
    settings, found = work.settings, work.found
    x1, y1, x2, y2 = box = to_float32(forms[0])
    count, first = i64(0), i64(0)
    while first < len(work.planes):
        count = _add_nearest(work, first, (x1 + x2) / f32(2), (y1 + y2) / f32(2), bordered, count)
        first += work.planes[first].shapes
    if count < 2:
        return 0

    total, squares = 0.0, 0.0
    for place in range(count):
        anchor = corners(found[place])
        found[place].score = iou(box, anchor, settings.add_to_overlaps, settings.add_to_sides)
        total += found[place].score
    for place in range(count):
        squares += (found[place].score - total / count) ** 2
    threshold = f32(total / count) + f32(math.sqrt(squares / (count - 1)))

    passed = 0
    for place in range(count):
        left, top, right, bottom = corners(found[place])
        x, y = (left + right) / f32(2), (top + bottom) / f32(2)
        inside = min(x - x1, y - y1, x2 - x, y2 - y) > f32(_INSIDE_BY)
        if inside and found[place].score >= threshold:
            found[passed] = found[place]
            passed += 1
    return passed


@compiled
def _add_nearest(work: Work, first: int, x: float, y: float, bordered: bool, start: int) -> int:
    """Add a level's nearest anchors to `found`, nearest first, and return its new length.

    The circle that is searched grows until it holds enough anchors, or the whole level.
    """
    wanted, shapes = work.settings.topk, work.planes[first].shapes
    across, down = work.xs[first], work.ys[first]
    # The first circle has about the area of the wanted cells. One of radius `whole` holds them all.
    radius = max(across.stride, down.stride) * (math.sqrt(wanted / (math.pi * shapes)) + 0.3)
    whole = abs(x) + abs(y) + abs(across.origin) + abs(down.origin) + across.length + down.length
    whole += across.stride * across.cells + down.stride * down.cells
    while True:
        end = start
        for number in range(first, first + shapes):
            end = _add_within(work, number, x, y, radius, bordered, end)
        if end - start >= wanted or radius > 2 * whole + 64:
            _sort_by_distance(work.found, start, end)
            return int(min(end, start + wanted))
        radius *= 1.5


@compiled
def _add_within(
    work: Work, number: int, x: float, y: float, radius: float, bordered: bool, end: int
) -> int:
    """Add a plane's anchors within the radius to `found`, with their distances as scores."""
    across, down, plane = work.xs[number], work.ys[number], work.planes[number]
    left, right = cells_centred(across, x - radius, x + radius)
    top, bottom = cells_centred(down, y - radius, y + radius)
    if bordered:
        left, right = max(left, plane.left), min(right, plane.right)
        top, bottom = max(top, plane.top), min(bottom, plane.bottom)
    for row in range(top, bottom):
        dy = centre_at(work.edges, down, row) - y
        for column in range(left, right):
            dx = centre_at(work.edges, across, column) - x
            distance = np.float64(np.sqrt(dx * dx + dy * dy))
            if distance <= radius:
                anchor = anchor_at(work.edges, across, down, row, column)
                fill_claim(work.found[end], plane, number, row, column, anchor, distance)
                end += 1
    return end


@compiled
def _sort_by_distance(found: Records, start: int, end: int) -> None:
    """Sort by score and then by anchor. A Shell sort needs only the one spare record at `end`."""
    gap = 1
    while gap < (end - start) // 9:
        gap = 3 * gap + 1
    while gap:
        for unsorted in range(start + gap, end):
            found[end] = found[unsorted]
            distance, index, place = found[end].score, found[end].anchor, unsorted
            while place - gap >= start:
                before = found[place - gap]
                if before.score < distance or (before.score == distance and before.anchor < index):
                    break
                found[place] = before
                place -= gap
            found[place] = found[end]
        gap //= 3
