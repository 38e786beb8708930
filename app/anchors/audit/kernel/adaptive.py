"""The twin of `rules/adaptive.py`."""

import math

import numpy as np

from ..records import Box, Desk
from .basics import anchor_at, cells_centred, centre_at, compiled, corners, describe, f32, i64, iou


@compiled
def claim_adaptively(desk: Desk, box: Box, bordered: bool) -> int:
    """`box` is in float32."""
    settings, found = desk.settings, desk.found
    x1, y1, x2, y2 = box
    count, first = i64(0), i64(0)
    while first < len(desk.planes):
        count = _add_nearest(desk, first, (x1 + x2) / f32(2), (y1 + y2) / f32(2), bordered, count)
        first += desk.planes[first].shapes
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
        inside = min(x - x1, y - y1, x2 - x, y2 - y) > settings.inside_by
        if inside and found[place].score >= threshold:
            found[passed] = found[place]
            passed += 1
    return passed


@compiled
def _add_nearest(desk: Desk, first: int, x: float, y: float, bordered: bool, start: int) -> int:
    """Add a level's nearest anchors to `found`, nearest first, and return its new length.

    The circle that is searched grows until it holds enough anchors, or the whole level.
    """
    wanted, shapes = desk.settings.topk, desk.planes[first].shapes
    across, down = desk.xs[first], desk.ys[first]
    radius = max(across.stride, down.stride) * (math.sqrt(wanted / (math.pi * shapes)) + 0.3)
    whole = abs(x) + abs(y) + abs(across.origin) + abs(down.origin) + across.length + down.length
    whole += across.stride * across.cells + down.stride * down.cells
    while True:
        end = start
        for number in range(first, first + shapes):
            end = _add_within(desk, number, x, y, radius, bordered, start, end)
        if end - start == wanted or radius > 2 * whole + 64:
            return end
        radius *= 1.5


@compiled
def _add_within(
    desk: Desk, number: int, x: float, y: float, radius: float, bordered: bool, start: int, end: int
) -> int:
    """Insert a plane's anchors into `found[start:end]`, which is sorted and keeps `topk`."""
    across, down, plane, found = desk.xs[number], desk.ys[number], desk.planes[number], desk.found
    left, right = cells_centred(across, x - radius, x + radius)
    top, bottom = cells_centred(down, y - radius, y + radius)
    if bordered:
        left, right = max(left, plane.left), min(right, plane.right)
        top, bottom = max(top, plane.top), min(bottom, plane.bottom)
    for row in range(top, bottom):
        dy = centre_at(desk.edges, down, row) - y
        for column in range(left, right):
            dx = centre_at(desk.edges, across, column) - x
            distance = np.sqrt(dx * dx + dy * dy)
            if distance > radius:
                continue
            index, place = plane.first + row * plane.row_step + column * plane.column_step, end
            while place > start:
                before = found[place - 1]
                if before.score < distance or (before.score == distance and before.anchor < index):
                    break
                found[place] = before
                place -= 1
            anchor = anchor_at(desk.edges, across, down, row, column)
            describe(found[place], plane, number, row, column, anchor, np.float64(distance))
            end = min(end + 1, start + desk.settings.topk)
    return end
