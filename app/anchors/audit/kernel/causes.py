"""The twin of `why/causes.py`."""

import math

import numpy as np

from ...why.causes import Cause
from ..structs import CAUSES, OFF, OUTBID, Box, Record, Workspace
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
def cause_of(work: Workspace, image: Record, own: Record, any_outside: bool) -> int:
    """Return the place in `CAUSES` for an object that is kept but not matched."""
    border, unbordered = i64(work.settings.border), i64(OFF)
    box, centred = corners(own), centred_of(own)
    if passes_alone(work, box, centred, border):
        return _RIVAL
    if own.best == 0 and any_outside:
        return _IMAGE_BORDER
    if own.verdict == OUTBID:
        return _RIVAL
    if border != OFF and passes_alone(work, box, centred, unbordered):
        return _IMAGE_BORDER
    for number in range(len(work.planes)):
        if work.planes[number].shape == 0:
            moved, moved_centred = _on_grid_point(work, image, number, box, centred)
            if passes_alone(work, moved, moved_centred, unbordered):
                enough = border == OFF or passes_alone(work, moved, moved_centred, border)
                return _BETWEEN_GRID_POINTS if enough else _IMAGE_BORDER
    return _size_or_ratio(work, box)


@compiled
def _to_nearest_centre(work: Workspace, axis: Record, start: float, end: float) -> float:
    """Return the shift that takes an interval's middle to the nearest grid point."""
    is_float64 = work.settings.float64_boxes
    middle = rounded(start + end, is_float64) / 2
    near, least = nearest_cell(axis, middle), np.inf
    for cell in range(max(0, near - 1), min(axis.cells, near + 2)):
        shift = rounded(centre_at(work.edges, axis, cell) - middle, is_float64)
        if abs(shift) < abs(least):
            least = shift
    return least


@compiled
def _on_grid_point(
    work: Workspace, image: Record, plane: int, box: Box, centred: Box
) -> tuple[Box, Box]:
    """Move a box onto a plane's nearest grid point, as corners and as fractions of the input."""
    is_float64 = work.settings.float64_boxes
    x = _to_nearest_centre(work, work.xs[plane], box[0], box[2])
    y = _to_nearest_centre(work, work.ys[plane], box[1], box[3])
    if x == 0 and y == 0:
        return box, centred
    moved = rounded_box((box[0] + x, box[1] + y, box[2] + x, box[3] + y), is_float64)
    x1, y1, x2, y2 = moved
    return moved, (
        f32(rounded(x1 + x2, is_float64) / 2 / image.padded_w),
        f32(rounded(y1 + y2, is_float64) / 2 / image.padded_h),
        f32(rounded(x2 - x1, is_float64) / image.padded_w),
        f32(rounded(y2 - y1, is_float64) / image.padded_h),
    )


@compiled
def _size_or_ratio(work: Workspace, box: Box) -> int:
    """Tell whether the box's size or its ratio suits the anchors worse, as `ShapeFit` does."""
    width = max(box[2] - box[0] + work.settings.add_to_sides, 1e-6)
    height = max(box[3] - box[1] + work.settings.add_to_sides, 1e-6)
    area, ratio = width * height, height / width
    by_size, by_ratio = 0.0, 0.0
    least, most = np.inf, 0.0  # of the anchors' areas
    for number in range(len(work.planes)):
        across, down = work.xs[number].side, work.ys[number].side
        by_size = max(by_size, min(across * down, area) / max(across * down, area))
        by_ratio = max(by_ratio, min(down / across, ratio) / max(down / across, ratio))
        least, most = min(least, across * down), max(most, across * down)
    shared = math.sqrt(by_ratio)
    if shared / (2 - shared) < by_size:
        return _ASPECT_RATIO
    if math.sqrt(area) <= math.sqrt(least):
        return _TOO_SMALL
    return _TOO_LARGE if math.sqrt(area) >= math.sqrt(most) else _BETWEEN_SIZES
