"""The IoU of objects with a grid's anchors, computed only where it can be above 0."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.iou import Floats, PixelRule, iou_of_areas, overlap, side
from .grid import Grid, Indices, Planes


@dataclass(frozen=True)
class Window:
    """One box's IoU with the block of a level's anchors that it touches."""

    level: int
    rows: slice
    columns: slice
    iou: Floats  # (shapes, rows, columns)

    def of(self, planes: Planes) -> NDArray[Any]:
        """Return a view of the same block in other planes."""
        return planes[self.level][:, self.rows, self.columns]


@dataclass(frozen=True)
class Scorer:
    """Computes boxes' IoUs with a grid's anchors, under a recipe's pixel rule and precision."""

    grid: Grid
    pixels: PixelRule
    precision: str
    taking_part: Planes | None = None  # the other anchors score 0

    @cached_property
    def _edges(self) -> list[tuple[Floats, Floats]]:
        return [
            (level.xs.astype(self.precision), level.ys.astype(self.precision))
            for level in self.grid.levels
        ]

    def windows(self, box_xyxy: Floats) -> Iterator[Window]:
        """Yield a window for each level on which the box, in input pixels, touches an anchor."""
        pixels = self.pixels
        x1, y1, x2, y2 = box_xyxy.astype(self.precision)
        area = side(x1, x2, pixels) * side(y1, y2, pixels)
        for level, (xs, ys) in enumerate(self._edges):
            shared_x = overlap(x1, x2, xs[0], xs[1], pixels)
            shared_y = overlap(y1, y2, ys[0], ys[1], pixels)
            columns, rows = _span(shared_x), _span(shared_y)
            if columns is None or rows is None:
                continue
            widths = side(xs[0, :, None, columns], xs[1, :, None, columns], pixels)
            heights = side(ys[0, :, rows, None], ys[1, :, rows, None], pixels)
            shared = shared_y[:, rows, None] * shared_x[:, None, columns]
            window = Window(level, rows, columns, iou_of_areas(shared, area, widths * heights))
            if self.taking_part:
                np.multiply(window.iou, window.of(self.taking_part), out=window.iou)
            yield window

    def anchors(self, window: Window, where: NDArray[np.bool_]) -> Indices:
        """Return the indices of the window's anchors that are in a mask."""
        shape, row, column = np.nonzero(where)
        level = self.grid.levels[window.level]
        return np.asarray(
            level.index(shape, row + window.rows.start, column + window.columns.start)
        )


def _span(shared: Floats) -> slice | None:
    """Return the run of cells in which any shape overlaps, from (shapes, cells) overlaps."""
    touched = np.flatnonzero(shared.any(axis=0))
    return slice(touched[0], touched[-1] + 1) if len(touched) else None


@dataclass(frozen=True)
class Overlaps:
    """Each anchor's best object, and each object's best anchors."""

    best: Planes  # each anchor's highest IoU
    owners: Planes  # the first object that reaches it
    object_best: Floats
    best_anchors: list[Indices]  # for each object, all that tie, ascending; none if its best is 0


def find_overlaps(scorer: Scorer, boxes_xyxy: Floats) -> Overlaps:
    """Score (N, 4) boxes against all anchors, and keep the best in both directions."""
    grid = scorer.grid
    best, owners = grid.planes(0, scorer.precision), grid.planes(0, np.int32)
    object_best = np.zeros(len(boxes_xyxy), scorer.precision)
    best_anchors = []
    for number, box in enumerate(boxes_xyxy):
        peaks = [(window, window.iou.max()) for window in scorer.windows(box)]
        top = object_best[number] = max((peak for _, peak in peaks), default=0)
        tied = [np.empty(0, np.intp)]
        for window, peak in peaks:
            so_far = window.of(best)
            np.putmask(window.of(owners), window.iou > so_far, number)
            np.maximum(so_far, window.iou, out=so_far)
            if peak == top > 0:
                tied.append(scorer.anchors(window, window.iou == top))
        best_anchors.append(np.sort(np.concatenate(tied)))
    return Overlaps(best, owners, object_best, best_anchors)
