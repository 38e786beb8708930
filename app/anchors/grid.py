"""The anchors on the network's input, and their IoU with boxes.

An anchor's x extent depends only on its shape and column, and its y extent on its shape and row,
so a level keeps those two small tables. Values per anchor are held as *planes*: one (shapes, rows,
columns) array for each level. `Grid.flatten` puts them in the framework's order. A box's IoU is
computed only in the block of anchors that it touches.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.iou import Floats, PixelRule, iou_of_areas, overlap, side

Planes = list[NDArray[Any]]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Level:
    """The anchors of one feature map, in input pixels."""

    stride: int  # as the recipe names it
    stride_xy: tuple[float, float]  # as the anchors are really spaced
    xs: NDArray[np.float32]  # (2, shapes, columns): left and right edges
    ys: NDArray[np.float32]  # (2, shapes, rows): top and bottom edges
    base_wh: NDArray[np.float32]  # (shapes, 2), as the IoU measures them
    first: int  # the index of its first anchor
    shape_major: bool  # anchors are numbered by shape and then cell, not by cell and then shape

    @property
    def dims(self) -> tuple[int, int, int]:
        """Shapes, rows, columns."""
        return self.xs.shape[1], self.ys.shape[2], self.xs.shape[2]

    @property
    def count(self) -> int:
        return math.prod(self.dims)

    @cached_property
    def centres(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """x as (shapes, columns), and y as (shapes, rows)."""
        return (self.xs[0] + self.xs[1]) / np.float32(2), (self.ys[0] + self.ys[1]) / np.float32(2)

    def in_cells(self, centred: NDArray[Any]) -> NDArray[np.float32]:
        """Convert (N, 4) cx, cy, w, h from fractions of the input to cells of this level."""
        _, rows, columns = self.dims
        return centred.astype(np.float32) * np.array([columns, rows] * 2, np.float32)

    def flatten(self, plane: NDArray[Any]) -> NDArray[Any]:
        return (plane if self.shape_major else plane.transpose(1, 2, 0)).ravel()

    def index(self, shape: Any, row: Any, column: Any) -> Any:
        """Return anchors' indices in the whole grid. Arguments broadcast."""
        shapes, rows, columns = self.dims
        if self.shape_major:
            return self.first + (shape * rows + row) * columns + column
        return self.first + (row * columns + column) * shapes + shape

    def locate(self, anchors: Indices) -> tuple[Indices, Indices, Indices]:
        """The inverse of `index`."""
        shapes, rows, columns = self.dims
        if self.shape_major:
            shape, row, column = np.unravel_index(anchors - self.first, self.dims)
        else:
            row, column, shape = np.unravel_index(anchors - self.first, (rows, columns, shapes))
        return shape, row, column


@dataclass(frozen=True)
class Grid:
    """All levels' anchors on one input, numbered in the framework's order."""

    levels: Sequence[Level]

    @property
    def count(self) -> int:
        return self.levels[-1].first + self.levels[-1].count

    @property
    def strides(self) -> list[int]:
        return [level.stride for level in self.levels]

    def planes(self, value: object, dtype: Any) -> Planes:
        """Make planes that hold one value for every anchor."""
        return [np.full(level.dims, value, dtype) for level in self.levels]

    def flatten(self, planes: Planes) -> NDArray[Any]:
        """Join planes into one (A,) array, in the framework's order."""
        return np.concatenate(list(map(Level.flatten, self.levels, planes)))

    def locate(self, anchors: Indices) -> Indices:
        """Return (4, N): the level, shape, row and column of each anchor."""
        places = np.empty((4, len(anchors)), np.intp)
        places[0] = np.searchsorted([level.first for level in self.levels], anchors, "right") - 1
        for number, level in enumerate(self.levels):
            own = places[0] == number
            places[1:, own] = level.locate(anchors[own])
        return places

    def boxes(self, anchors: Indices) -> NDArray[np.float32]:
        """Return (N, 4) xyxy."""
        boxes = np.empty((len(anchors), 4), np.float32)
        numbers, shape, row, column = self.locate(anchors)
        for number, level in enumerate(self.levels):
            own = numbers == number
            boxes[own, 0::2] = level.xs[:, shape[own], column[own]].T
            boxes[own, 1::2] = level.ys[:, shape[own], row[own]].T
        return boxes

    @cached_property
    def all_boxes(self) -> NDArray[np.float32]:
        return self.boxes(np.arange(self.count))

    @cached_property
    def points(self) -> NDArray[np.float32]:
        """(2, A): the x and the y of each anchor's centre."""
        planes = [
            np.broadcast_arrays(xs[:, None, :], ys[:, :, None])
            for xs, ys in (level.centres for level in self.levels)
        ]
        return np.stack([self.flatten([own[axis] for own in planes]) for axis in (0, 1)])

    @classmethod
    def of_queries(cls, boxes_xyxy: NDArray[np.float32], stride: int) -> "Grid":
        """Make a grid of one cell, whose shapes are the boxes that the queries predict."""
        corners = boxes_xyxy.T[:, :, None]
        sides = np.maximum(boxes_xyxy[:, 2:] - boxes_xyxy[:, :2], np.float32(1e-6))
        return cls([Level(stride, (stride, stride), corners[0::2], corners[1::2], sides, 0, False)])

    def inside(self, size_wh: tuple[int, int], margin: float) -> Planes:
        """Return masks of the anchors that cross no edge of the image by more than the margin."""

        def within(edges: NDArray[np.float32], size: int) -> NDArray[np.bool_]:
            return np.asarray((edges[0] >= -margin) & (edges[1] < size + margin))

        return [
            within(level.ys, size_wh[1])[:, :, None] & within(level.xs, size_wh[0])[:, None, :]
            for level in self.levels
        ]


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

    @cached_property
    def _shapes(self) -> list[tuple[int, float, float]]:
        levels = enumerate(self.grid.levels)
        return [(number, w, h) for number, level in levels for w, h in level.base_wh.tolist()]

    def levels_reaching(self, box_xyxy: Floats, iou: float) -> list[int]:
        """Return the levels with a shape that could reach an IoU with a box, wherever that lay."""
        x1, y1, x2, y2 = box_xyxy.tolist()
        width, height = side(x1, x2, self.pixels), side(y1, y2, self.pixels)
        share = 0.99 * iou / (1 + iou)  # this and the half pixel allow for rounding
        return sorted(
            {
                level
                for level, w, h in self._shapes
                if (min(w, width) + 0.5) * (min(h, height) + 0.5)
                >= share * (w * h + width * height)
            }
        )

    def windows(self, box_xyxy: Floats, levels: Sequence[int] | None = None) -> Iterator[Window]:
        """Yield a window for each level on which the box, in input pixels, touches an anchor."""
        pixels = self.pixels
        x1, y1, x2, y2 = box_xyxy.astype(self.precision)
        area = side(x1, x2, pixels) * side(y1, y2, pixels)
        for level in range(len(self._edges)) if levels is None else levels:
            xs, ys = self._edges[level]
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
