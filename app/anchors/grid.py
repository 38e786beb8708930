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

from ..errors import RecipeError
from ..geometry.iou import side
from .input_transform import InputTransform
from .recipe import DefaultBoxes, Recipe
from .shapes import base_anchors, default_box_fractions, f32, shape_counts

MAX_ANCHORS = 4_000_000  # torchvision's Faster R-CNN has at most 268,569

Counts = NDArray[np.int64]


@dataclass(frozen=True)
class LevelAxis:
    """One level's anchors along x or y, on inputs of N different lengths."""

    cells: Counts  # (N,)
    strides: NDArray[np.int64 | np.float64]  # (N,)
    sides: NDArray[np.float32]  # (shapes, N), as the IoU measures them
    edges: NDArray[np.float32]  # (2, shapes, the cells of each length in turn): near and far


def check_anchor_count(recipe: Recipe, inputs_wh: Counts) -> int:
    """Return the most anchors on any of the (N, 2) inputs, and refuse a number past the limit.

    Call it before placing them, which could otherwise take all memory.
    """
    across, down = (_cell_counts(recipe, axis, inputs_wh[:, axis]) for axis in (0, 1))
    counts = np.array(shape_counts(recipe)) @ np.multiply(across, down)
    if counts.max() > MAX_ANCHORS:
        width, height = inputs_wh[counts.argmax()]
        raise RecipeError(
            f"This recipe makes {counts.max():,} anchors on a {width}×{height} input, and the "
            f"limit is {MAX_ANCHORS:,}. Raise levels.strides, or lower resize.short, resize.long "
            "or the number of shapes."
        )
    return int(counts.max())


def place_along(recipe: Recipe, axis: int, lengths: Counts) -> list[LevelAxis]:
    """Place each level's anchors along x (axis 0) or y (axis 1), on inputs of the given lengths."""
    counts = _cell_counts(recipe, axis, lengths)
    return [_place(recipe, level, axis, cells, lengths) for level, cells in enumerate(counts)]


def _cell_counts(recipe: Recipe, axis: int, lengths: Counts) -> list[Counts]:
    levels = recipe.levels
    if levels.grids_hw:
        return [np.full(len(lengths), grid_hw[1 - axis]) for grid_hw in levels.grids_hw]
    if levels.grid == "ssd-vgg16":
        return _ssd_cells(lengths)
    return [(lengths + stride - 1) // stride for stride in levels.strides]


def _ssd_cells(lengths: Counts) -> list[Counts]:
    """Return the cells of each of the six feature maps of SSD's VGG-16.

    They follow from four poolings, of which the third rounds up, two strided convolutions, and two
    unpadded ones.
    """
    first = (lengths // 4 + 1) // 2
    third = (first // 2 + 1) // 2
    fourth = (third + 1) // 2
    cells = [first, first // 2, third, fourth, fourth - 2, fourth - 4]
    if cells[-1].min() < 1:
        raise RecipeError(
            f"An input side of {lengths.min()} px leaves SSD's last level no cell. "
            "Make resize.short and resize.long at least 268."
        )
    return cells


def _place(recipe: Recipe, level: int, axis: int, cells: Counts, lengths: Counts) -> LevelAxis:
    levels = recipe.levels
    scales = lengths.astype(f32)
    if levels.spacing == "derived":
        strides = np.maximum(1, lengths // cells)
    elif levels.spacing == "even":
        strides = lengths / cells
    else:
        strides = np.full(len(lengths), levels.strides[level])
    # Both are (2, shapes, N): the edges around a grid point, in pixels and as fractions.
    if isinstance(recipe.shapes, DefaultBoxes):
        halves = default_box_fractions(recipe.shapes, level)[:, axis, None] * f32(0.5)
        fractions = np.stack([-halves, halves]).repeat(len(lengths), axis=2)
        base = fractions * scales
    else:
        base = base_anchors(recipe, level, (1, 1)).T[axis::2, :, None].repeat(len(lengths), axis=2)
        fractions = base / scales

    firsts = cells.cumsum() - cells
    steps = np.arange(cells.sum()) - firsts.repeat(cells) + levels.offset  # in strides
    if levels.spacing in ("normalised", "even"):
        points = steps.astype(f32) / (lengths / strides).astype(f32).repeat(cells)
        edges = (points + fractions.repeat(cells, axis=2)) * scales.repeat(cells)
    else:
        edges = base.repeat(cells, axis=2) + (steps * strides.repeat(cells)).astype(f32)
    return LevelAxis(cells, strides, side(base[0], base[1], recipe.iou.pixels), edges)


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
        return (self.xs[0] + self.xs[1]) / f32(2), (self.ys[0] + self.ys[1]) / f32(2)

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
        boxes = np.empty((len(anchors), 4), f32)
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
        """Flag the anchors that cross no edge of the image by more than the margin."""

        def within(edges: NDArray[np.float32], size: int) -> NDArray[np.bool_]:
            return np.asarray((edges[0] >= -margin) & (edges[1] < size + margin))

        return [
            within(level.ys, size_wh[1])[:, :, None] & within(level.xs, size_wh[0])[:, None, :]
            for level in self.levels
        ]


def place_anchors(recipe: Recipe, frame: InputTransform) -> Grid:
    """Place a recipe's anchors over one image's padded input."""
    check_anchor_count(recipe, np.array([frame.padded_wh]))
    across, down = (place_along(recipe, axis, np.array([frame.padded_wh[axis]])) for axis in (0, 1))
    levels = []
    first = 0
    for stride, x, y in zip(recipe.levels.strides, across, down, strict=True):
        level = Level(
            stride=stride,
            stride_xy=(x.strides.item(), y.strides.item()),
            xs=x.edges,
            ys=y.edges,
            base_wh=np.hstack([x.sides, y.sides]),
            first=first,
            shape_major=recipe.levels.order == "shape",
        )
        levels.append(level)
        first += level.count
    return Grid(levels)
