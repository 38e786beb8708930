"""Anchors placed over the network's input.

An anchor's x extent depends only on its shape and column, and its y extent on its shape and row,
so a level keeps those two small tables. Values per anchor are held as *planes*: one (shapes, rows,
columns) array for each level. `Grid.flatten` puts them in the framework's order.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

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

    @property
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

    def inside(self, size_wh: tuple[int, int], margin: float) -> Planes:
        """Return masks of the anchors that cross no edge of the image by more than the margin."""

        def within(edges: NDArray[np.float32], size: int) -> NDArray[np.bool_]:
            return np.asarray((edges[0] >= -margin) & (edges[1] < size + margin))

        return [
            within(level.ys, size_wh[1])[:, :, None] & within(level.xs, size_wh[0])[:, None, :]
            for level in self.levels
        ]
