"""The twins of `rules/points.py` and `rules/side_ratio.py`. Boxes are in float32."""

import numpy as np

from ..structs import Box, Record, Workspace
from .basics import cells_centred, centre_at, clamped, compiled, f32, is_inside, place_claim


@compiled
def _reach(point: float, start: float, end: float, radius: float) -> float:
    """The distance to the farther end, or -1 unless the point is inside and near the middle."""
    if abs(point - (start + end) / f32(2)) < radius and point - start > 0 and end - point > 0:
        return max(point - start, end - point)
    return f32(-1)  # type: ignore[no-any-return]


@compiled
def claim_by_centre(work: Workspace, box: Box) -> int:
    """Fill `found` with the points that FCOS allows the box, and return their number."""
    settings = work.settings
    count = 0
    x1, y1, x2, y2 = box
    cx, cy = (x1 + x2) / 2, (y1 + y2) / 2
    rank = f32(1e8) - (x2 - x1) * (y2 - y1)  # the smallest object wins
    last_level = work.planes[len(work.planes) - 1].level
    for number in range(len(work.planes)):
        x, y, plane = work.xs[number], work.ys[number], work.planes[number]
        radius = settings.radius * f32(x.side)
        low = settings.reach_low * f32(x.side) if plane.level else f32(0)
        high = settings.reach_high * f32(x.side) if plane.level < last_level else f32(np.inf)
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
def _enlarged(settings: Record, start: float, end: float) -> tuple[float, float]:
    if not settings.enlarges:
        return start, end
    centre, side = (start + end) / f32(2), end - start
    half = (settings.enlarge_to if side < settings.enlarge_under else side) / f32(2)
    return centre - half, centre + half


@compiled
def _cells_inside(work: Workspace, axis: Record, start: float, end: float) -> tuple[int, int]:
    first, stop = cells_centred(axis, np.float64(start), np.float64(end))
    by = work.settings.inside_by
    while first < stop and not centre_at(work.edges, axis, first) - start > by:
        first += 1
    while first < stop and not end - centre_at(work.edges, axis, stop - 1) > by:
        stop -= 1
    return first, stop


@compiled
def count_inside_box(work: Workspace, box: Box, number: int, bordered: bool) -> int:
    """A plane's positives are a rectangle that nobody can take away, so they are only counted."""
    x1, x2 = _enlarged(work.settings, box[0], box[2])
    y1, y2 = _enlarged(work.settings, box[1], box[3])
    left, right = _cells_inside(work, work.xs[number], x1, x2)
    top, bottom = _cells_inside(work, work.ys[number], y1, y2)
    if bordered:
        plane = work.planes[number]
        left, right = max(left, plane.left), min(right, plane.right)
        top, bottom = max(top, plane.top), min(bottom, plane.bottom)
    return max(0, right - left) * max(0, bottom - top)


@compiled
def _side_ratio(axis: Record, fraction: float) -> float:
    ratio = fraction * f32(axis.cells) / (f32(axis.side) / f32(axis.stride))
    return max(ratio, f32(1) / ratio)  # type: ignore[no-any-return]


@compiled
def _own_and_beside(axis: Record, fraction: float) -> tuple[int, int, int]:
    """The centre's cell, and those before and after it; its own again for one that is not taken."""
    position = fraction * f32(axis.cells)
    half = f32(0.5)
    last = axis.cells - 1
    rest = f32(axis.cells) - position
    before = position - half if position % f32(1) < half and position > 1 else position
    after = position + half if rest % f32(1) < half and rest > 1 else position
    return clamped(position, last), clamped(before, last), clamped(after, last)


@compiled
def count_by_side_ratio(work: Workspace, centred: Box, number: int, bordered: bool) -> int:
    """Count a plane's distinct positives under YOLOv5's rule, for cx, cy, w, h in fractions."""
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
