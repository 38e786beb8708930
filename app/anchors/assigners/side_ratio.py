"""YOLOv5: a shape of about the object's size is positive in its cell and the nearest two."""

from dataclasses import replace

import numpy as np

from ...geometry.iou import Floats
from ..grid import Level
from ..recipe import Yolov5Assigner
from .contest import AssignerInput, Match


def in_cells(level: Level, centred: Floats) -> Floats:
    """Convert (N, 4) cx, cy, w, h from fractions of the input to cells of the level."""
    _, rows, columns = level.dims
    return centred.astype(np.float32) * np.array([columns, rows] * 2, np.float32)


def side_ratios(level: Level, centred: Floats) -> Floats:
    """(objects, shapes): the factor by which the worse side differs, 1 at best."""
    shapes = level.base_wh / np.array(level.stride_xy, np.float32)
    with np.errstate(divide="ignore"):
        ratios = in_cells(level, centred)[:, None, 2:] / shapes
        return np.asarray(np.maximum(ratios, 1 / ratios).max(axis=2))


def match_by_side_ratio(rule: Yolov5Assigner, contest: AssignerInput) -> Match:
    """Match every shape within the limit. An object's score is its best shape's side ratio."""
    claims = []
    scores = np.full(len(contest.centred), np.inf, np.float32)
    for level in contest.grid.levels:
        _, rows, columns = level.dims
        ratios = side_ratios(level, contest.centred)
        scores = np.minimum(scores, ratios.min(axis=1))
        for number, (x, y, _, _) in enumerate(in_cells(level, contest.centred)):
            shapes = np.flatnonzero(ratios[number] < rule.limit)
            points = [(x, y)]
            points += [(beside, y) for beside in _neighbours(x, columns)]
            points += [(x, beside) for beside in _neighbours(y, rows)]
            for point_x, point_y in points:
                row = min(max(int(point_y), 0), rows - 1)
                column = min(max(int(point_x), 0), columns - 1)
                claims.append((level.index(shapes, row, column), number))
    return replace(Match.of(claims), scores=scores)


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
