"""The anchors that overlap a box well, found without looking at the others.

IoU t needs a shared area of t (A + B) / (1 + t). That rules most shapes out at once, and leaves a
small rectangle of cells for each of the rest. Only those are scored, exactly.
"""

import numpy as np

from .basics import (
    anchor_at,
    cells_starting,
    compiled,
    f32,
    fill_claim,
    i64,
    is_inside,
    nearest_cell,
    rounded_box,
    score_of,
)
from .structs import Box, Record, Work

_WIDEN = 1 - 1e-4  # lowers the needed area by far more than rounding can add to an IoU


@compiled
def lies_on_crowd(work: Work, crowds: int, anchor: Box) -> bool:
    left, top, right, bottom = anchor
    for number in range(crowds):
        across = min(work.crowds[number, 2], right) - max(work.crowds[number, 0], left)
        down = min(work.crowds[number, 3], bottom) - max(work.crowds[number, 1], top)
        shared = max(across, f32(0)) * max(down, f32(0))
        if shared / ((right - left) * (bottom - top)) > work.settings.crowd_limit:
            return True
    return False


@compiled
def _most_shared(axis: Record, length: float, add: float) -> float:
    return min(length, axis.length) + add + axis.slack  # type: ignore[no-any-return]


@compiled
def fit_needed(floor: float) -> float:
    """Return the least `shape_fit` with which a plane could reach an IoU."""
    return _WIDEN * floor / (1 + floor)


@compiled
def shape_bounds(work: Work, box: Box) -> tuple[float, float, float]:
    """Return the most that a box's sides can come to wherever it lies, and the least area."""
    add, spare = work.settings.add_to_sides, work.planes[0].spare
    width, height = box[2] - box[0] + add, box[3] - box[1] + add
    return width + spare, height + spare, max(width - spare, 0.0) * max(height - spare, 0.0)


@compiled
def shape_fit(plane: Record, bounds: tuple[float, float, float]) -> float:
    """Return the most area that a box could share with a plane's anchor, over their two areas."""
    shared: float = min(bounds[0], plane.wide) * min(bounds[1], plane.tall)
    return shared / (bounds[2] + float(plane.least_area))


@compiled
def may_reach(box: Box, region: Box, floor: float) -> bool:
    """Return False if the box's IoU is under `floor` with every anchor inside a region."""
    # The 2 px allow for inclusive pixels and for rounding.
    across = max(min(box[2], region[2]) - max(box[0], region[0]) + 2, 0.0)
    down = max(min(box[3], region[3]) - max(box[1], region[1]) + 2, 0.0)
    return across * down >= _WIDEN * floor * (box[2] - box[0]) * (box[3] - box[1])


@compiled
def likely_best(work: Work, box: Box, bordered: bool, crowds: int) -> tuple[float, float]:
    """Return a lower bound of the best IoU, and the best of the planes' `fit`, which it sets."""
    bounds = shape_bounds(work, box)
    best, choice = 0.0, i64(0)
    for number in range(len(work.planes)):
        work.planes[number].fit = fit = shape_fit(work.planes[number], bounds)
        choice, best = number if fit > best else choice, max(best, fit)
    return nearest_score(work, box, choice, bordered, crowds), best


@compiled
def nearest_score(work: Work, box: Box, number: int, bordered: bool, crowds: int) -> float:
    """Return the IoU of a plane's nearest anchor. Unless it is 0, that is left first in `found`."""
    x, y, plane = work.xs[number], work.ys[number], work.planes[number]
    column, row = nearest_cell(x, (box[0] + box[2]) / 2), nearest_cell(y, (box[1] + box[3]) / 2)
    if bordered:
        column = max(0, min(max(column, plane.left), plane.right - 1))
        row = max(0, min(max(row, plane.top), plane.bottom - 1))
        if not is_inside(plane, row, column):
            return 0.0
    anchor = anchor_at(work.edges, x, y, row, column)
    score = 0.0 if lies_on_crowd(work, crowds, anchor) else score_of(work.settings, box, anchor)
    fill_claim(work.found[0], plane, number, row, column, anchor, score)
    return score


@compiled
def gather_overlapping(
    work: Work, box: Box, bordered: bool, crowds: int, floor: float, enough: float
) -> tuple[int, float]:
    """Fill `found` with overlapping anchors. Return their number, and the best IoU among them.

    It holds every anchor that reaches `enough`, and all that tie for best if they reach `floor`.
    """
    return gather_on(work, (i64(0), len(work.planes)), box, bordered, crowds, floor, enough)


@compiled
def gather_on(
    work: Work,
    planes: tuple[int, int],
    box: Box,
    bordered: bool,
    crowds: int,
    floor: float,
    enough: float,
) -> tuple[int, float]:
    """Do as `gather_overlapping` does, on a range of the planes."""
    settings = work.settings
    box = rounded_box(box, settings.float64_iou)
    x1, y1, x2, y2 = box
    width, height = x2 - x1, y2 - y1
    add = np.float64(settings.add_to_overlaps)
    count, best = 0, 0.0
    if width + add <= 0 or height + add <= 0:
        return count, best
    area = (width + settings.add_to_sides) * (height + settings.add_to_sides)
    share = fit_needed(floor)
    for number in range(planes[0], planes[1]):
        x, y = work.xs[number], work.ys[number]
        across, down = _most_shared(x, width, add), _most_shared(y, height, add)
        needed = share * (area + (x.side - x.slack) * (y.side - y.slack))
        if across * down < needed:
            continue
        # Even at the most overlap along the other axis, an anchor needs this much along each.
        least_x, least_y = needed / down - add - x.slack, needed / across - add - y.slack
        left, right = cells_starting(x, x1 + least_x - x.length, x2 - least_x)
        top, bottom = cells_starting(y, y1 + least_y - y.length, y2 - least_y)
        plane = work.planes[number]
        if bordered:
            left, right = max(left, plane.left), min(right, plane.right)
            top, bottom = max(top, plane.top), min(bottom, plane.bottom)
        for row in range(top, bottom):
            for column in range(left, right):
                anchor = anchor_at(work.edges, x, y, row, column)
                score = score_of(settings, box, anchor)
                if score < floor or not score > 0:
                    continue
                if crowds and lies_on_crowd(work, crowds, anchor):
                    continue
                fill_claim(work.found[count], plane, number, row, column, anchor, score)
                count, best = count + 1, max(best, score)
                floor = min(best, enough)
        share = fit_needed(floor)
    return count, best
