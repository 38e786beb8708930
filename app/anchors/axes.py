"""Anchors along one axis of the input. They depend only on the input's length along it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import RecipeError
from ..geometry.iou import side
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
