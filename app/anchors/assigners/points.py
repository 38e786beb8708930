"""Rules that look only at an anchor's centre: FCOS, and the candidates of YOLOv8 and YOLO11."""

from collections.abc import Iterator

import numpy as np

from ...geometry.iou import Floats
from ..grid import Grid, Indices
from ..recipe import FcosAssigner
from .contest import AssignerInput, Match

# A level takes the objects whose farthest edge is between these many anchor sizes from the point.
REACH = (4, 8)
STRICTLY_INSIDE_BY = 1e-9


def match_by_centre(rule: FcosAssigner, contest: AssignerInput) -> Match:
    """FCOS: a point goes to the smallest of the objects for which it is eligible."""
    claims, ranks = [], []
    for number, box in enumerate(contest.boxes_xyxy.astype(np.float32)):
        area = (box[2] - box[0]) * (box[3] - box[1])
        for anchors in _eligible(rule, contest.grid, box):
            claims.append((anchors, number))
            # The smallest object wins, but float32 rounds this difference to multiples of 8.
            ranks.append(np.full(len(anchors), np.float32(1e8) - area))
    return Match.of(claims, ranks)


def _eligible(rule: FcosAssigner, grid: Grid, box: Floats) -> Iterator[Indices]:
    """Yield the points that are near the box's centre, on a level that suits their reach."""
    for number, level in enumerate(grid.levels):
        shapes = zip(level.base_wh[:, 0], *level.centres, strict=True)
        for shape, (size, xs, ys) in enumerate(shapes):
            columns, reach_x = _near_centre(xs, box[0], box[2], rule.radius * size)
            rows, reach_y = _near_centre(ys, box[1], box[3], rule.radius * size)
            reach = np.maximum(reach_y[:, None], reach_x)
            low = REACH[0] * size if number else 0
            high = REACH[1] * size if number < len(grid.levels) - 1 else np.inf
            row, column = np.nonzero((reach > low) & (reach < high))
            yield level.index(shape, rows[row], columns[column])


def _near_centre(points: Floats, start: float, end: float, radius: float) -> tuple[Indices, Floats]:
    """The points inside an interval and near its middle, with the distance to its farther end."""
    near = np.abs(points - (start + end) / 2) < radius
    cells = np.flatnonzero(near & (points - start > 0) & (end - points > 0))
    return cells, np.maximum(points[cells] - start, end - points[cells])


def match_inside_box(enlargement: tuple[float, float], contest: AssignerInput) -> Match:
    """YOLO11: every point inside a box is its candidate, and objects share points."""
    claims = []
    for number, (x1, y1, x2, y2) in enumerate(enlarged(enlargement, contest.boxes_xyxy)):
        for level in contest.grid.levels:
            xs, ys = level.centres
            in_x = np.minimum(xs - x1, x2 - xs) > STRICTLY_INSIDE_BY
            in_y = np.minimum(ys - y1, y2 - ys) > STRICTLY_INSIDE_BY
            claims.append((level.index(*np.nonzero(in_y[:, :, None] & in_x[:, None, :])), number))
    return Match.of(claims)


def enlarged(enlargement: tuple[float, float], boxes_xyxy: Floats) -> Floats:
    """Return the boxes as the rule tests them: in float32, with their short sides enlarged."""
    boxes = boxes_xyxy.astype(np.float32)
    under, to = enlargement
    if not under:
        return boxes
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    sides = boxes[:, 2:] - boxes[:, :2]
    sides[sides < under] = to
    return np.hstack([centres - sides / 2, centres + sides / 2])
