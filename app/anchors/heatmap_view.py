"""The lab's other heatmaps: levels side by side, objects × shapes and objects × objects."""

from dataclasses import dataclass

import numpy as np

from ..core.index import Index
from ..core.packing import finite
from ..core.splits import Rows
from ..geometry.boxes import MAX_BOX_VALUE, to_corners
from ..geometry.iou import Floats, box_iou
from ..geometry.masks import mask_iou
from .assignment import Assignment
from .grid import Indices
from .heatmap import Scope, best_planes, heatmap
from .image_view import HeatmapView, heatmap_view


@dataclass(frozen=True)
class ShapeTable:
    """How each object fares with each anchor shape.

    Each array is (objects, shapes), with the shapes of all levels in order.
    """

    best_ious: Floats
    best_anchors: Indices  # the first that reaches it, or -1
    positives: Indices


def objects_by_shapes(assignment: Assignment, numbers: Indices) -> ShapeTable:
    """Make the table for the kept objects with the given numbers."""
    grid = assignment.grid
    firsts = np.cumsum([0, *(level.dims[0] for level in grid.levels)])
    size = (len(numbers), firsts[-1])
    table = ShapeTable(np.zeros(size), np.full(size, -1), np.zeros(size, np.intp))
    for row, number in enumerate(numbers):
        for window in assignment.contest.scorer.windows(assignment.loaded.boxes[number]):
            shapes, _, width = window.iou.shape
            flat = window.iou.reshape(shapes, -1)
            own = slice(firsts[window.level], firsts[window.level + 1])
            rows, columns = np.divmod(flat.argmax(axis=1), width)
            table.best_ious[row, own] = flat.max(axis=1)
            table.best_anchors[row, own] = grid.levels[window.level].index(
                np.arange(shapes), rows + window.rows.start, columns + window.columns.start
            )
        anchors = np.unique(assignment.match.anchors[assignment.owners == number])
        levels, shape, _, _ = grid.locate(anchors)
        table.positives[row] = np.bincount(firsts[levels] + shape, minlength=size[1])
    table.best_anchors[table.best_ious == 0] = -1
    return table


def objects_by_objects(index: Index, rows: Rows, by_mask: bool) -> Floats:
    """Return (N, N) IoUs in the image's own pixels, NaN for an object without its box or mask."""
    if by_mask:
        return mask_iou([index.read_mask(row).mask for row in rows.tolist()])
    boxes = to_corners(index.boxes_xywh[rows].clip(-MAX_BOX_VALUE, MAX_BOX_VALUE))
    ious = box_iou(boxes[:, None], boxes)
    absent = np.isnan(boxes[:, 0])
    ious[absent], ious[:, absent] = np.nan, np.nan
    return ious


# A table of more objects than these cannot be read; the chosen object is always among them.
MAX_SHAPE_ROWS = 200
MAX_OVERLAP_ROWS = 80


@dataclass(frozen=True)
class Facet:
    level: int
    shape: int | None
    heatmap: HeatmapView


def side_by_side(assignment: Assignment, chosen: int | None, scope: Scope) -> list[Facet]:
    """A heatmap for each level, or for each shape of the level in scope."""
    grid, planes = assignment.grid, best_planes(assignment, chosen)
    scope.check(grid)
    if scope.level is None:
        scopes = [(level, scope.shape) for level in range(len(grid.levels))]
    else:
        scopes = [(scope.level, shape) for shape in range(grid.levels[scope.level].dims[0])]
    return [
        Facet(*each, heatmap_view(heatmap(assignment, planes, Scope(*each)))) for each in scopes
    ]


@dataclass(frozen=True)
class ShapeMatrix:
    """A row for each of `objects`, and a column for each shape of each level."""

    objects: list[int]  # places among the image's objects
    left_out: int
    ious: list[list[float]]
    anchors: list[list[int]]  # the best anchor of each cell, or -1
    positives: list[list[int]]


def shape_matrix(assignment: Assignment, chosen: int | None) -> ShapeMatrix:
    kept = assignment.kept
    numbers = _most_important(kept, kept == chosen, MAX_SHAPE_ROWS)
    table = objects_by_shapes(assignment, numbers)
    return ShapeMatrix(
        objects=numbers.tolist(),
        left_out=len(kept) - len(numbers),
        ious=table.best_ious.round(6).tolist(),
        anchors=table.best_anchors.tolist(),
        positives=table.positives.tolist(),
    )


@dataclass(frozen=True)
class OverlapMatrix:
    objects: list[int]
    left_out: int
    ious: list[list[float | None]]  # null where an object lacks its box or mask


def overlap_matrix(index: Index, item: int, chosen: int | None, by_mask: bool) -> OverlapMatrix:
    """Return the IoUs of an image's objects. Of too many, those nearest the chosen one stay."""
    rows = index.objects_of(item)
    numbers = np.arange(len(rows))
    if len(rows) > MAX_OVERLAP_ROWS:
        start, sides = np.hsplit(np.nan_to_num(index.boxes_xywh[rows]).clip(-1e9, 1e9), 2)
        centres = start + sides / 2
        distances = np.hypot(*(centres - centres[chosen or 0]).T)
        distances[chosen or 0] = -1
        numbers = _most_important(numbers, -distances, MAX_OVERLAP_ROWS)
    ious = objects_by_objects(index, rows[numbers], by_mask).round(6).tolist()
    return OverlapMatrix(
        numbers.tolist(), len(rows) - len(numbers), [list(map(finite, row)) for row in ious]
    )


def _most_important(numbers: Indices, priority: np.ndarray, count: int) -> Indices:
    """Return the `count` numbers of highest priority, in file order."""
    return np.sort(numbers[np.argsort(-priority.astype(np.float64), kind="stable")[:count]])
