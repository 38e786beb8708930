"""The task-aligned assigner's arithmetic, and a compiled search for each object's best points."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..grid import Grid

INSIDE_BY = 1e-9  # pixels
_EPSILON, _ZERO, _ONE, _FOUR = map(np.float32, (1e-7, 0, 1, 4))
_ANGLE_WEIGHT = np.float32(4 / math.pi**2)
_MARGIN = np.float32(0.999)  # keeps a bound valid under rounding


def plain_iou(box: Any, predicted: Any) -> Any:
    """Return the IoU as Ultralytics rounds it. A box is x1, y1, x2, y2, as numbers or as arrays."""
    (x1, y1, x2, y2), (u1, v1, u2, v2) = box, predicted
    across = np.maximum(np.minimum(x2, u2) - np.maximum(x1, u1), _ZERO)
    shared = across * np.maximum(np.minimum(y2, v2) - np.maximum(y1, v1), _ZERO)
    areas = (x2 - x1) * (y2 - y1 + _EPSILON) + (u2 - u1) * (v2 - v1 + _EPSILON)
    return shared / (areas - shared + _EPSILON)


def complete_iou(box: Any, predicted: Any) -> Any:
    """Return the CIoU, but at least 0: the IoU less penalties for distance and aspect ratio."""
    (x1, y1, x2, y2), (u1, v1, u2, v2) = box, predicted
    iou = plain_iou(box, predicted)
    width = np.maximum(x2, u2) - np.minimum(x1, u1)
    height = np.maximum(y2, v2) - np.minimum(y1, v1)
    dx, dy = u1 + u2 - x1 - x2, v1 + v2 - y1 - y2
    distance = (dx * dx + dy * dy) / _FOUR / (width * width + height * height + _EPSILON)
    angle = np.arctan((u2 - u1) / (v2 - v1 + _EPSILON))
    angle = angle - np.arctan((x2 - x1) / (y2 - y1 + _EPSILON))
    aspect = _ANGLE_WEIGHT * (angle * angle)
    return np.maximum(
        iou - (distance + aspect * (aspect / (_ONE - iou + aspect + _EPSILON))), _ZERO
    )


def cells_inside(grid: Grid, boxes_xyxy: NDArray[np.float32]) -> NDArray[np.intp]:
    """Return (boxes, planes, 5) rectangles of the points inside each box.

    Each is its first anchor, its rows and columns, and the steps to the next row and column.
    """
    planes = [(level, shape) for level in grid.levels for shape in range(level.dims[0])]
    rectangles = np.empty((len(planes), 5, len(boxes_xyxy)), np.intp)
    x1, y1, x2, y2 = boxes_xyxy.T
    for own, (level, shape) in zip(rectangles, planes, strict=True):
        xs, ys = (centres[shape] for centres in level.centres)
        left, top = xs.searchsorted(x1, "right"), ys.searchsorted(y1, "right")
        origin = level.index(shape, 0, 0)
        own[0] = level.index(shape, top, left)
        own[1], own[2] = ys.searchsorted(y2) - top, xs.searchsorted(x2) - left
        own[3], own[4] = level.index(shape, 1, 0) - origin, level.index(shape, 0, 1) - origin
    return np.ascontiguousarray(rectangles.transpose(2, 0, 1))


def _fill_best(
    boxes: Any,
    classes: Any,
    rectangles: Any,
    predicted: Any,
    scores: Any,
    powers: Any,
    best: Any,
) -> None:
    """Fill each row of `best` with the anchors of highest alignment above 0, the best first."""
    alpha, beta = powers
    count = best.shape[1]
    values = np.empty(count, np.float32)
    for number in range(len(boxes)):
        box = boxes[number, 0], boxes[number, 1], boxes[number, 2], boxes[number, 3]
        values[:], least_iou = 0, _ZERO
        # Coarse levels come first: they have few points, and soon raise the bar for the others.
        for plane in range(rectangles.shape[1] - 1, -1, -1):
            first, rows, columns, row_step, column_step = rectangles[number, plane]
            for row in range(rows):
                for column in range(columns):
                    at = first + row * row_step + column * column_step
                    own = predicted[at, 0], predicted[at, 1], predicted[at, 2], predicted[at, 3]
                    # A score is at most 1, and the CIoU at most the IoU.
                    if not plain_iou(box, own) >= least_iou:
                        continue
                    value = scores[at, classes[number]] ** alpha * complete_iou(box, own) ** beta
                    place = count
                    while place and (
                        value > values[place - 1]
                        or (value == values[place - 1] and at < best[number, place - 1])
                    ):
                        place -= 1
                    if place < count:
                        for later in range(count - 1, place, -1):
                            values[later] = values[later - 1]
                            best[number, later] = best[number, later - 1]
                        values[place], best[number, place] = value, at
                        least_iou = max(values[-1] ** (_ONE / beta) * _MARGIN, least_iou)


@cache
def fill_best() -> Callable[..., None]:
    """Return `_fill_best`, compiled. This takes seconds after an install, and is then cached."""
    import numba
    from numba.extending import register_jitable

    for function in (plain_iou, complete_iou):
        register_jitable(error_model="numpy", inline="always")(function)
    floats, integers = "Array(float32, 2, 'A', True)", "Array(intp, {}, 'C', True)"
    signature = (
        f"void({floats}, {integers.format(1)}, {integers.format(3)}, {floats}, {floats}, "
        "UniTuple(float32, 2), intp[:, ::1])"
    )
    compiled: Callable[..., None]
    compiled = numba.njit(signature, cache=True, nogil=True, error_model="numpy")(_fill_best)
    return compiled
