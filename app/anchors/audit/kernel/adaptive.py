"""The twin of `rules/adaptive.py`."""

import math

import numpy as np

from ..structs import Box, Records, Workspace
from .basics import (
    anchor_at,
    cells_centred,
    centre_at,
    compiled,
    corners,
    f32,
    fill_claim,
    i64,
    iou,
)


@compiled
def claim_adaptively(work: Workspace, box: Box, bordered: bool) -> int:
    """Fill `found` with the anchors that pass a float32 box's test, and return their number."""
    settings, found = work.settings, work.found
    x1, y1, x2, y2 = box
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
        inside = min(x - x1, y - y1, x2 - x, y2 - y) > settings.inside_by
        if inside and found[place].score >= threshold:
            found[passed] = found[place]
            passed += 1
    return passed


@compiled
def _add_nearest(
    work: Workspace, first: int, x: float, y: float, bordered: bool, start: int
) -> int:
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
    work: Workspace, number: int, x: float, y: float, radius: float, bordered: bool, end: int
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
