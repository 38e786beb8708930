"""The IoU of the best anchor at each position of an image."""

from dataclasses import dataclass

import numpy as np

from ..errors import RecipeError
from ..geometry.iou import Floats
from .assignment import Assignment
from .grid import Grid, Indices, Planes


@dataclass(frozen=True)
class Scope:
    """Which anchors to look at: all, one level's, or one shape of one level."""

    level: int | None = None
    shape: int | None = None

    def check(self, grid: Grid) -> None:
        """Refuse a level or a shape that the grid lacks."""
        if self.level is not None and self.level >= len(grid.levels):
            raise RecipeError(f"level={self.level} is past the last, {len(grid.levels) - 1}.")
        shapes = min(grid.levels[level].dims[0] for level in self.levels(grid))
        if self.shape is not None and self.shape >= shapes:
            raise RecipeError(f"shape={self.shape} is past the last, {shapes - 1}.")

    def levels(self, grid: Grid) -> list[int]:
        return list(range(len(grid.levels))) if self.level is None else [self.level]

    def narrow(self, grid: Grid, anchors: Indices) -> Indices:
        """Keep those of the anchors that are in scope."""
        levels, shapes, _, _ = grid.locate(anchors)
        of_shape = self.shape is None or shapes == self.shape
        return anchors[np.isin(levels, self.levels(grid)) & of_shape]


@dataclass(frozen=True)
class Heatmap:
    """IoUs on a regular grid of cells, and where that grid lies on the image."""

    values: Floats  # (rows, columns), from 0 to 1
    extent_xyxy: Floats  # of the cells, in the image's own pixels


def best_planes(assignment: Assignment, number: int | None = None) -> Planes:
    """Return each anchor's IoU with one object, or its best IoU. Dropped objects score 0."""
    inputs = assignment.inputs
    if number is None:
        return inputs.overlaps.best
    if number not in assignment.kept:
        return assignment.grid.planes(0, np.float32)
    return inputs.alone(assignment.place_among_kept(number)).overlaps.best


def heatmap(assignment: Assignment, planes: Planes, scope: Scope) -> Heatmap:
    """Map the highest IoU in scope, with a cell for each grid point of its finest level.

    A coarser level gives each cell the value at its own nearest grid point.
    """
    grid = assignment.grid
    scope.check(grid)
    numbers = scope.levels(grid)
    finest = grid.levels[numbers[0]]
    xs, ys = (centres[0] for centres in finest.centres)
    values = np.zeros(finest.dims[1:], np.float32)
    for number in numbers:
        level, plane = grid.levels[number], planes[number]
        best = plane.max(axis=0) if scope.shape is None else plane[scope.shape]
        level_xs, level_ys = level.centres
        columns, rows = _nearest(level_xs[0], xs), _nearest(level_ys[0], ys)
        np.maximum(values, best[rows][:, columns], out=values)

    corners = assignment.to_image(np.array([[xs[0], ys[0]] * 2, [xs[-1], ys[-1]] * 2]))
    first, last = (corners[:, :2] + corners[:, 2:]) / 2
    half_cell = np.divide(finest.stride_xy, assignment.transform.scale_xy) / 2
    return Heatmap(values, np.concatenate([first - half_cell, last + half_cell]))


def _nearest(points: Floats, positions: Floats) -> Indices:
    """Return for each position the place of the nearest of the ascending points."""
    return np.searchsorted((points[1:] + points[:-1]) / 2, positions)
