"""YOLOv5: an anchor of about the object's size is positive in its cell and the nearest two."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...geometry.iou import Floats
from ...words import counted, pixel_size, score
from ..grid import Level
from ..kernel import Kernel
from ..kernel.basics import clamped, compiled, f32, is_inside
from ..kernel.structs import BoxForms, Record, Work
from ..verdicts import Verdict
from .base import Assigner, AssignerInput, Match, ObjectMatch, Proposal, Slider

_AUTOANCHOR_RECALL = 0.98
_HINT = (
    "The factor by which an anchor’s sides may differ from the object’s. YOLOv5 calls it anchor_t."
)


class Yolov5Assigner(Assigner, frozen=True, tag="side-ratio"):
    """The shapes whose sides differ from an object's by a factor under `limit` are positive."""

    limit: Annotated[float, Meta(gt=1, le=1000)] = 4

    title = "Side ratio (YOLOv5)"
    controls = (Slider("Limit", "limit", 1.5, 10, 0.1, _HINT),)

    def assign(self, inputs: AssignerInput) -> Match:
        claims = []
        for level in inputs.grid.levels:
            _, rows, columns = level.dims
            ratios = _side_ratios(level, inputs.centred)
            for number, (x, y, _, _) in enumerate(level.in_cells(inputs.centred)):
                shapes = np.flatnonzero(ratios[number] < self.limit)
                points = [(x, y)]
                points += [(beside, y) for beside in _neighbours(x, columns)]
                points += [(x, beside) for beside in _neighbours(y, rows)]
                for point_x, point_y in points:
                    row = min(max(int(point_y), 0), rows - 1)
                    column = min(max(int(point_x), 0), columns - 1)
                    claims.append((level.index(shapes, row, column), number))
        return Match.of(claims)

    @property
    def side_ratio_limit(self) -> float:
        return self.limit

    def describe(self, own: ObjectMatch, verdict: Verdict) -> str:
        factor, stride, shape = nearest_shape(own)
        return (
            f"Its nearest shape (stride {stride}, {pixel_size(*shape)}) differs by a factor of "
            f"{score(factor, [self.limit])} in one side, "
            f"{'under' if factor < self.limit else 'not under'} the limit of {self.limit:g}, "
            f"so it has {counted(own.positives, 'positive')}."
        )

    def object_warnings(self, own: ObjectMatch) -> Iterator[str]:
        if repeats := int(own.pairs.sum()) - own.positives:
            yield (
                "Its centre lies exactly on a cell's edge, so the loss counts "
                f"{counted(repeats, 'positive')} twice."
            )

    def audit_notes(self, matched_share: float) -> Iterator[str]:
        if matched_share <= _AUTOANCHOR_RECALL:
            yield (
                f"These anchors match at most {_AUTOANCHOR_RECALL:.0%} of the dataset's objects, "
                "so YOLOv5 will try to replace them, unless you train with --noautoanchor."
            )

    def proposals(self, own: ObjectMatch) -> Iterator[Proposal]:
        if (factor := nearest_shape(own)[0]) < 2 * self.limit:
            limit = math.floor(10 * np.float32(factor) + 1) / 10
            title = f"Raise the side ratio limit from {self.limit:g} to {limit:g}"
            yield Proposal(title, {"matching.limit": limit})

    @classmethod
    def kernel(cls) -> Kernel:
        return Kernel({"limit": "f4"}, count=_count)


def nearest_shape(own: ObjectMatch) -> tuple[float, int, tuple[float, ...]]:
    """Return the side ratio, the stride and the size of the shape that suits an object best."""
    return min(
        (float(ratio), level.stride, tuple(level.base_wh[shape]))
        for level in own.inputs.grid.levels
        for shape, ratio in enumerate(_side_ratios(level, own.inputs.centred[[own.place]])[0])
    )


def _side_ratios(level: Level, centred: Floats) -> Floats:
    """Return (objects, shapes): the factor by which the worse side differs, 1 at best."""
    shapes = level.base_wh / np.array(level.stride_xy, np.float32)
    with np.errstate(divide="ignore"):
        ratios = level.in_cells(centred)[:, None, 2:] / shapes
        return np.asarray(np.maximum(ratios, 1 / ratios).max(axis=2))


def _neighbours(position: np.float32, cells: int) -> list[np.float32]:
    """Return a position in the nearer neighbouring cell along one axis, if there is one.

    A centre on a cell's edge passes both tests, and so names its own cell a second time.
    """
    half = np.float32(0.5)
    from_end = np.float32(cells) - position
    neighbours = []
    if position % 1 < half and position > 1:
        neighbours.append(position - half)
    if from_end % 1 < half and from_end > 1:
        neighbours.append(position + half)
    return neighbours


@compiled
def _count(work: Work, box: BoxForms, number: int, bordered: bool) -> int:
    """Count a plane's distinct positives."""
    centred = box[1]
    x, y, plane = work.xs[number], work.ys[number], work.planes[number]
    if not max(_side_ratio(x, centred[2]), _side_ratio(y, centred[3])) < work.settings.limit:
        return 0
    column, left, right = _own_and_beside(x, centred[0])
    row, above, below = _own_and_beside(y, centred[1])
    count = int(not bordered or is_inside(plane, row, column))
    for at_row, at_column in ((row, left), (row, right), (above, column), (below, column)):
        if at_row != row or at_column != column:
            count += not bordered or is_inside(plane, at_row, at_column)
    return count


@compiled
def _side_ratio(axis: Record, fraction: float) -> float:
    ratio = fraction * f32(axis.cells) / (f32(axis.side) / f32(axis.stride))
    return max(ratio, f32(1) / ratio)  # type: ignore[no-any-return]


@compiled
def _own_and_beside(axis: Record, fraction: float) -> tuple[int, int, int]:
    """Return the centre's cell and the two beside it. Its own stands for one that is not taken."""
    position = fraction * f32(axis.cells)
    half = f32(0.5)
    last = axis.cells - 1
    rest = f32(axis.cells) - position
    before = position - half if position % f32(1) < half and position > 1 else position
    after = position + half if rest % f32(1) < half and rest > 1 else position
    return clamped(position, last), clamped(before, last), clamped(after, last)
