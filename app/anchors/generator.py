"""The anchor generator: each level's base anchors, and their places on the network's input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..errors import RecipeError
from ..geometry.iou import side
from .grid import Grid, Level
from .input_transform import InputTransform
from .recipe import DefaultBoxes, ListedShapes, RatioShapes, Recipe

MAX_ANCHORS = 4_000_000  # torchvision's Faster R-CNN has at most 268,569

Counts = NDArray[np.int64]
T = TypeVar("T")
f32 = np.float32


def for_level(lists: Sequence[T], level: int) -> T:
    """Return a level's entry of a recipe's field, where a lone entry serves every level."""
    return lists[level if len(lists) > 1 else 0]


def per_level(lists: Sequence[T], recipe: Recipe) -> list[T]:
    """Return a recipe's field with an entry for each level."""
    return [for_level(lists, level) for level in range(len(recipe.levels.strides))]


def base_anchors(recipe: Recipe, level: int, input_wh: tuple[int, int]) -> NDArray[np.float32]:
    """Return a level's shapes around a grid point. Only SSD's depend on the input's size."""
    shapes = recipe.shapes
    if isinstance(shapes, RatioShapes):
        sizes, ratios = for_level(shapes.sizes, level), for_level(shapes.ratios, level)
        base = for_level(shapes.bases, level) if shapes.bases else recipe.levels.strides[level]
        return _from_ratios(sizes, ratios, base, shapes.order, shapes.formula)
    if isinstance(shapes, ListedShapes):
        return _centred(for_level(shapes.sizes_wh, level))
    return _centred(default_box_fractions(shapes, level) * np.array(input_wh, f32))


def shape_counts(recipe: Recipe) -> list[int]:
    """Return the number of anchors in a cell, for each level."""
    return [len(base_anchors(recipe, n, (1, 1))) for n in range(len(recipe.levels.strides))]


def default_box_fractions(shapes: DefaultBoxes, level: int) -> NDArray[np.float32]:
    """Return (K, 2) widths and heights, as fractions of the input."""
    scale = shapes.scales[level]
    between = math.sqrt(scale * shapes.scales[level + 1])
    sides = [(scale, scale), (between, between)]
    for root in map(math.sqrt, for_level(shapes.ratios, level)):
        sides += [(scale * root, scale / root), (scale / root, scale * root)]
    return np.array(sides, f32).clip(max=1 if shapes.clip else np.inf)


def _centred(sizes_wh: object) -> NDArray[np.float32]:
    halves = np.asarray(sizes_wh) / 2
    return np.concatenate([-halves, halves], axis=1, dtype=f32)


@lru_cache(maxsize=1024)  # asked for again with every size of input, and by a fit's candidates
def _from_ratios(
    sizes: tuple[float, ...], ratios: tuple[float, ...], base: float, order: str, formula: str
) -> NDArray[np.float32]:
    """Each formula keeps its framework's precision and order of operations."""
    if order == "ratio":
        ratio, size = np.array(list(product(ratios, sizes)), np.float64).T
    else:
        size, ratio = np.array(list(product(sizes, ratios)), np.float64).T
    root = np.sqrt(ratio.astype(f32))

    if formula == "area":
        width = np.sqrt(size**2 / ratio)
        return _centred(np.array([width, ratio * width]).T)
    if formula == "rounded":
        sides = np.array([1 / root, root]).T * size.astype(f32)[:, None]
        return np.rint(_centred(sides))
    if formula == "scaled":
        sides = f32(base) * np.array([1 / root, root]).T
        return _centred(sides * (size / base).astype(f32)[:, None])
    width = np.rint(np.sqrt(base**2 / ratio))
    sides = np.stack([width, np.rint(width * ratio)], axis=1) * (size / base)[:, None]
    centre, halves = (base - 1) / 2, (sides - 1) / 2
    return np.hstack([centre - halves, centre + halves]).astype(f32)


@dataclass(frozen=True)
class LevelAxis:
    """One level's anchors along x or y, on inputs of N different lengths."""

    cells: Counts  # (N,)
    strides: NDArray[np.int64 | np.float64]  # (N,)
    sides: NDArray[np.float32]  # (shapes, N), as the IoU measures them
    edges: NDArray[np.float32]  # (2, shapes, the cells of each length in turn): near and far


def anchor_counts(recipe: Recipe, inputs_wh: Counts) -> Counts:
    """Return the number of anchors on each of (N, 2) inputs."""
    across, down = (_cell_counts(recipe, axis, inputs_wh[:, axis]) for axis in (0, 1))
    return np.asarray(np.array(shape_counts(recipe)) @ np.multiply(across, down))


def check_anchor_count(recipe: Recipe, inputs_wh: Counts) -> int:
    """Return the most anchors on any of the (N, 2) inputs, and refuse a number past the limit.

    Call it before placing them, which could otherwise take all memory.
    """
    counts = anchor_counts(recipe, inputs_wh)
    if counts.max() > MAX_ANCHORS:
        width, height = inputs_wh[counts.argmax()]
        raise RecipeError(
            f"This recipe makes {counts.max():,} anchors on a {width}×{height} input, and the "
            f"limit is {MAX_ANCHORS:,}. Raise levels.strides, or lower resize.short, resize.long "
            "or the number of shapes."
        )
    return int(counts.max())


def place_along(recipes: Sequence[Recipe], axis: int, lengths: Counts) -> list[LevelAxis]:
    """Place each level's anchors along x (axis 0) or y (axis 1), on inputs of the given lengths.

    The recipes may differ only in their sizes and ratios. A level has the shapes of each in turn.
    """
    counts = _cell_counts(recipes[0], axis, lengths)
    return [_place(recipes, level, axis, cells, lengths) for level, cells in enumerate(counts)]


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


def _place(
    recipes: Sequence[Recipe], level: int, axis: int, cells: Counts, lengths: Counts
) -> LevelAxis:
    levels, pixels = recipes[0].levels, recipes[0].iou.pixels
    scales = lengths.astype(f32)
    if levels.spacing == "derived":
        strides = np.maximum(1, lengths // cells)
    elif levels.spacing == "even":
        strides = lengths / cells
    else:
        strides = np.full(len(lengths), levels.strides[level])
    # Both are (2, shapes, N): the edges around a grid point, in pixels and as fractions.
    if boxes := [own.shapes for own in recipes if isinstance(own.shapes, DefaultBoxes)]:
        sides = np.concatenate([default_box_fractions(own, level) for own in boxes])
        halves = sides[:, axis, None] * f32(0.5)
        fractions = np.stack([-halves, halves]).repeat(len(lengths), axis=2)
        base = fractions * scales
    else:
        corners = np.concatenate([base_anchors(own, level, (1, 1)) for own in recipes])
        base = corners.T[axis::2, :, None].repeat(len(lengths), axis=2)
        fractions = base / scales

    firsts = cells.cumsum() - cells
    steps = np.arange(cells.sum()) - firsts.repeat(cells) + levels.offset  # in strides
    if levels.spacing in ("normalised", "even"):
        points = steps.astype(f32) / (lengths / strides).astype(f32).repeat(cells)
        edges = (points + fractions.repeat(cells, axis=2)) * scales.repeat(cells)
    else:
        edges = base.repeat(cells, axis=2) + (steps * strides.repeat(cells)).astype(f32)
    return LevelAxis(cells, strides, side(base[0], base[1], pixels), edges)


def place_anchors(recipe: Recipe, transform: InputTransform) -> Grid:
    """Place a recipe's anchors over one image's padded input."""
    check_anchor_count(recipe, np.array([transform.padded_wh]))
    across, down = (
        place_along([recipe], axis, np.array([transform.padded_wh[axis]])) for axis in (0, 1)
    )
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
