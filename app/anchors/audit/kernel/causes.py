"""The twin of `why/causes.py`."""

import math

import numpy as np

from ...why.causes import Cause
from ..records import CAUSES, OFF, OUTBID, Box, Desk, Record
from .basics import centre_at, compiled, corners, f32, i64, nearest_cell, rounded, rounded_box
from .contest import centred_of, passes_alone

_RIVAL = CAUSES.index(Cause.RIVAL)
_IMAGE_BORDER = CAUSES.index(Cause.IMAGE_BORDER)
_BETWEEN_GRID_POINTS = CAUSES.index(Cause.BETWEEN_GRID_POINTS)
_ASPECT_RATIO = CAUSES.index(Cause.ASPECT_RATIO)
_TOO_SMALL = CAUSES.index(Cause.TOO_SMALL)
_TOO_LARGE = CAUSES.index(Cause.TOO_LARGE)
_BETWEEN_SIZES = CAUSES.index(Cause.BETWEEN_SIZES)


@compiled
def cause_of(desk: Desk, image: Record, own: Record, any_outside: bool) -> int:
    """For an object that is kept, and not matched."""
    border, unbordered = i64(desk.settings.border), i64(OFF)
    box, centred = corners(own), centred_of(own)
    if passes_alone(desk, box, centred, border):
        return _RIVAL
    if own.best == 0 and any_outside:
        return _IMAGE_BORDER
    if own.verdict == OUTBID:
        return _RIVAL
    if border != OFF and passes_alone(desk, box, centred, unbordered):
        return _IMAGE_BORDER
    for number in range(len(desk.planes)):
        if desk.planes[number].shape == 0:
            moved, moved_centred = _on_grid_point(desk, image, number, box, centred)
            if passes_alone(desk, moved, moved_centred, unbordered):
                enough = border == OFF or passes_alone(desk, moved, moved_centred, border)
                return _BETWEEN_GRID_POINTS if enough else _IMAGE_BORDER
    return _misfit(desk, box)


@compiled
def _to_nearest_centre(desk: Desk, ruler: Record, start: float, end: float) -> float:
    wide = desk.settings.wide_boxes
    middle = rounded(start + end, wide) / 2
    near, least = nearest_cell(ruler, middle), np.inf
    for cell in range(max(0, near - 1), min(ruler.cells, near + 2)):
        shift = rounded(centre_at(desk.edges, ruler, cell) - middle, wide)
        if abs(shift) < abs(least):
            least = shift
    return least


@compiled
def _on_grid_point(
    desk: Desk, image: Record, plane: int, box: Box, centred: Box
) -> tuple[Box, Box]:
    wide = desk.settings.wide_boxes
    x = _to_nearest_centre(desk, desk.xs[plane], box[0], box[2])
    y = _to_nearest_centre(desk, desk.ys[plane], box[1], box[3])
    if x == 0 and y == 0:
        return box, centred
    x1, y1, x2, y2 = moved = rounded_box((box[0] + x, box[1] + y, box[2] + x, box[3] + y), wide)
    return moved, (
        f32(rounded(x1 + x2, wide) / 2 / image.padded_w),
        f32(rounded(y1 + y2, wide) / 2 / image.padded_h),
        f32(rounded(x2 - x1, wide) / image.padded_w),
        f32(rounded(y2 - y1, wide) / image.padded_h),
    )


@compiled
def _misfit(desk: Desk, box: Box) -> int:
    width = max(box[2] - box[0] + desk.settings.add_to_sides, 1e-6)
    height = max(box[3] - box[1] + desk.settings.add_to_sides, 1e-6)
    area, ratio = width * height, height / width
    by_size, by_ratio, least, most = 0.0, 0.0, np.inf, 0.0
    for number in range(len(desk.planes)):
        across, down = desk.xs[number].side, desk.ys[number].side
        by_size = max(by_size, min(across * down, area) / max(across * down, area))
        by_ratio = max(by_ratio, min(down / across, ratio) / max(down / across, ratio))
        least, most = min(least, across * down), max(most, across * down)
    shared = math.sqrt(by_ratio)
    if shared / (2 - shared) < by_size:
        return _ASPECT_RATIO
    if math.sqrt(area) <= math.sqrt(least):
        return _TOO_SMALL
    return _TOO_LARGE if math.sqrt(area) >= math.sqrt(most) else _BETWEEN_SIZES
