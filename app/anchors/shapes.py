"""The base anchors of a level: (K, 4) xyxy boxes in float32, before they are placed."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from .recipe import DefaultBoxes, ListedShapes, RatioShapes, Recipe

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
        return _from_ratios(shapes, level, recipe.levels.strides[level])
    if isinstance(shapes, ListedShapes):
        return _centred(for_level(shapes.sizes_wh, level))
    return _centred(default_box_fractions(shapes, level) * np.array(input_wh, f32))


def shape_counts(recipe: Recipe) -> list[int]:
    """Return the number of anchors in a cell, for each level."""
    return [len(base_anchors(recipe, n, (1, 1))) for n in range(len(recipe.levels.strides))]


def default_box_fractions(shapes: DefaultBoxes, level: int) -> NDArray[np.float32]:
    """(K, 2) widths and heights, as fractions of the input."""
    scale = shapes.scales[level]
    between = math.sqrt(scale * shapes.scales[level + 1])
    sides = [(scale, scale), (between, between)]
    for root in map(math.sqrt, for_level(shapes.ratios, level)):
        sides += [(scale * root, scale / root), (scale / root, scale * root)]
    return np.array(sides, f32).clip(max=1 if shapes.clip else np.inf)


def _centred(sizes_wh: object) -> NDArray[np.float32]:
    halves = np.asarray(sizes_wh) / 2
    return np.hstack([-halves, halves]).astype(f32)


@lru_cache(maxsize=64)  # asked for again with every size of input
def _from_ratios(shapes: RatioShapes, level: int, stride: int) -> NDArray[np.float32]:
    """Each formula keeps its framework's precision and order of operations."""
    sizes, ratios = for_level(shapes.sizes, level), for_level(shapes.ratios, level)
    if shapes.order == "ratio":
        ratio, size = np.array(list(product(ratios, sizes)), np.float64).T
    else:
        size, ratio = np.array(list(product(sizes, ratios)), np.float64).T
    base = for_level(shapes.bases, level) if shapes.bases else stride
    root = np.sqrt(ratio.astype(f32))

    if shapes.formula == "area":
        width = np.sqrt(size**2 / ratio)
        return _centred(np.stack([width, ratio * width], axis=1))
    if shapes.formula == "rounded":
        sides = np.stack([1 / root, root], axis=1) * size.astype(f32)[:, None]
        return np.rint(_centred(sides))
    if shapes.formula == "scaled":
        sides = f32(base) * np.stack([1 / root, root], axis=1)
        return _centred(sides * (size / base).astype(f32)[:, None])
    width = np.rint(np.sqrt(base**2 / ratio))
    sides = np.stack([width, np.rint(width * ratio)], axis=1) * (size / base)[:, None]
    centre, halves = (base - 1) / 2, (sides - 1) / 2
    return np.hstack([centre - halves, centre + halves]).astype(f32)
