"""FCOS: the points near an object's centre are positive, on the level that suits its size."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from msgspec import Meta

from ...geometry.iou import Floats
from ...words import counted
from ..grid import Grid, Indices
from ..kernel import Kernel
from ..kernel.basics import cells_centred, centre_at, compiled, f32, place_claim, to_float32
from ..kernel.structs import BoxForms, Work
from ..verdicts import Verdict
from .base import Assigner, AssignerInput, Match, ObjectMatch, Slider

# A level takes the objects whose farthest edge is between these many anchor sizes from the point.
_REACH = (4, 8)
_HINT = "How far from an object’s centre a point may be, in anchor sizes."


class FcosAssigner(Assigner, frozen=True, tag="centre-sampling"):
    """The points within `radius` anchor sizes of an object's centre are positive."""

    radius: Annotated[float, Meta(gt=0, le=1000)] = 1.5

    title = "FCOS"
    uses_shapes = False
    controls = (Slider("Radius", "radius", 0.5, 5, 0.1, _HINT),)

    def assign(self, inputs: AssignerInput) -> Match:
        """Give each point to the smallest of the objects for which it is eligible."""
        claims, ranks = [], []
        for number, box in enumerate(inputs.boxes_xyxy.astype(np.float32)):
            for anchors in _eligible(inputs.grid, box, self.radius):
                claims.append((anchors, number))
                # The smallest object wins, but float32 rounds this difference to multiples of 8.
                ranks.append(np.full(len(anchors), np.float32(1e8) - _area(box)))
        return Match.of(claims, ranks)

    def describe(self, own: ObjectMatch, verdict: Verdict) -> str:
        eligible = len(self.match(own.inputs.alone(own.place)).anchors)
        return (
            f"A point must lie inside the box, within {self.radius:g} anchor sizes of its "
            f"centre, and on the level that suits its reach: {eligible or 'none'} "
            f"{'do' if eligible > 1 else 'does'}. It owns {counted(own.positives, 'point')}."
        )

    def why_rival_wins(self, box_xyxy: Floats, rival_xyxy: Floats) -> str:
        is_smaller = _area(rival_xyxy) < _area(box_xyxy)
        return "is smaller" if is_smaller else "is as small, once rounded, and comes first"

    @classmethod
    def kernel(cls) -> Kernel:
        return Kernel({"radius": "f4"}, claim=_claim)


def _area(box: Floats) -> Floats:
    return np.asarray((box[2] - box[0]) * (box[3] - box[1]))


def _eligible(grid: Grid, box: Floats, radius: float) -> Iterator[Indices]:
    """Yield the points that are near the box's centre, on a level that suits their reach."""
    for number, level in enumerate(grid.levels):
        shapes = zip(level.base_wh[:, 0], *level.centres, strict=True)
        for shape, (size, xs, ys) in enumerate(shapes):
            columns, reach_x = _near_centre(xs, box[0], box[2], radius * size)
            rows, reach_y = _near_centre(ys, box[1], box[3], radius * size)
            reach = np.maximum(reach_y[:, None], reach_x)
            low = _REACH[0] * size if number else 0
            high = _REACH[1] * size if number < len(grid.levels) - 1 else np.inf
            row, column = np.nonzero((reach > low) & (reach < high))
            yield level.index(shape, rows[row], columns[column])


def _near_centre(points: Floats, start: float, end: float, radius: float) -> tuple[Indices, Floats]:
    """Return the points in an interval and near its middle, and their distances to its far end."""
    near = np.abs(points - (start + end) / 2) < radius
    cells = np.flatnonzero(near & (points - start > 0) & (end - points > 0))
    return cells, np.maximum(points[cells] - start, end - points[cells])


@compiled
def _claim(work: Work, box: BoxForms, bordered: bool) -> int:
    """Fill `found` with the points that FCOS allows the box, and return their number."""
    count = 0
    x1, y1, x2, y2 = to_float32(box[0])
    cx, cy = (x1 + x2) / 2, (y1 + y2) / 2
    rank = f32(1e8) - (x2 - x1) * (y2 - y1)  # the smallest object wins
    last_level = work.planes[len(work.planes) - 1].level
    for number in range(len(work.planes)):
        x, y, plane = work.xs[number], work.ys[number], work.planes[number]
        radius = work.settings.radius * f32(x.side)
        low = f32(_REACH[0]) * f32(x.side) if plane.level else f32(0)
        high = f32(_REACH[1]) * f32(x.side) if plane.level < last_level else f32(np.inf)
        left, right = cells_centred(x, max(x1, cx - radius), min(x2, cx + radius))
        top, bottom = cells_centred(y, max(y1, cy - radius), min(y2, cy + radius))
        for row in range(top, bottom):
            down = _reach(centre_at(work.edges, y, row), y1, y2, radius)
            for column in range(left, right if down > 0 else left):
                across = _reach(centre_at(work.edges, x, column), x1, x2, radius)
                if across > 0 and low < max(across, down) < high:
                    place_claim(work.found[count], plane, number, row, column, rank)
                    count += 1
    return count


@compiled
def _reach(point: float, start: float, end: float, radius: float) -> float:
    """Return the distance to the far end, or -1 unless the point is inside and near the middle."""
    if abs(point - (start + end) / f32(2)) < radius and point - start > 0 and end - point > 0:
        return max(point - start, end - point)
    return f32(-1)  # type: ignore[no-any-return]
