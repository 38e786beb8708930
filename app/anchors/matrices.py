"""IoU tables for one image: objects × anchor shapes, and objects × objects."""

from dataclasses import dataclass

import numpy as np

from ..core.index import Index
from ..core.splits import Rows
from ..geometry.boxes import MAX_BOX_VALUE, to_corners
from ..geometry.iou import Floats, box_iou
from ..geometry.masks import mask_iou
from .assignment import Assignment
from .grid import Indices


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
