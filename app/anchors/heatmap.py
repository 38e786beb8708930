"""The IoU of the best anchor at each position of an image, or what a model predicts there."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import RecipeError
from ..geometry.iou import Floats
from .assigners.ranking import RankingAssigner, Terms, in_blocks
from .assignment import Assignment
from .grid import Grid, Indices, Planes

Measure = Literal["value", "overlap", "score"]
"""A term of an assigner that ranks by a model's outputs, named as a `Candidate` names it."""

_COST_SPAN = 10  # a cost this far above the lowest is at the dark end of the scale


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


@dataclass(frozen=True)
class HeatScale:
    """What a heatmap of a model's outputs shows, and the values at its dark and its bright end."""

    title: str
    low: float = 0
    high: float = 1

    @classmethod
    def of(cls, assigner: RankingAssigner, measure: Measure, values: Floats) -> "HeatScale":
        """An alignment or a cost has no fixed range, so its scale ends at the best of `values`."""
        if measure != "value":
            return cls(_titles(assigner)[measure])
        title, finite = _titles(assigner)[measure], values[np.isfinite(values)]
        if assigner.highest_wins:
            return cls(title, 0, float(finite.max(initial=0)) or 1)
        lowest = float(finite.min()) if finite.size else 0
        return cls(title, lowest + _COST_SPAN, lowest)

    def heat(self, values: Floats) -> Floats:
        """Return each value's place on the scale, from 0 to 1."""
        places = (values.astype(np.float64) - self.low) / (self.high - self.low)
        return np.asarray(np.nan_to_num(places).clip(0, 1), np.float32)


def _titles(assigner: RankingAssigner) -> dict[Measure, str]:
    overlap, value = assigner.names.overlap, assigner.names.value
    return {"value": value.capitalize(), "overlap": f"Predicted {overlap}", "score": "Class score"}


def measure_titles(assignment: Assignment) -> dict[Measure, str]:
    """Name what can be mapped of a model's outputs. Queries have no place, and so no heatmap."""
    assigner = assignment.recipe.matching
    if not isinstance(assigner, RankingAssigner) or assigner.query_count:
        return {}
    return _titles(assigner) if assignment.inputs.outputs else {}


def measured_planes(
    assignment: Assignment, number: int | None, measure: Measure | None
) -> tuple[Planes, HeatScale | None]:
    """Return each point's term with one object, or its best. Without outputs, `best_planes`."""
    assigner, grid, kept = assignment.recipe.matching, assignment.grid, assignment.kept
    if not (measure and measure_titles(assignment)):
        return best_planes(assignment, number), None
    assert isinstance(assigner, RankingAssigner)
    places = np.arange(len(kept)) if number is None else np.flatnonzero(kept == number)
    sign = -1 if measure == "value" and not assigner.highest_wins else 1
    best = np.full(grid.count, -np.inf)
    with np.errstate(all="ignore"):
        for block in in_blocks(places, grid.count):
            terms = assigner.terms(assignment.inputs, block, np.arange(grid.count))
            own = sign * terms[Terms._fields.index(f"{measure}s")]
            best = np.fmax(best, np.fmax.reduce(own, axis=0, initial=-np.inf))
        scale = HeatScale.of(assigner, measure, sign * best)
        heat = scale.heat(sign * best)
    return [heat[level.index(*np.indices(level.dims))] for level in grid.levels], scale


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
