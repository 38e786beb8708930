"""The anchor shapes that a framework can express, as vectors of logarithms.

Every vector gives shapes that grow from the finest level to the coarsest, and that are no larger
than the input. They are in round numbers, so what is scored is what is written down.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from ...geometry.iou import Floats
from ..frameworks import export_snippet
from ..generator import base_anchors, per_level, shape_counts
from ..recipe import DefaultBoxes, ListedShapes, RatioShapes, Recipe, Shapes

Vector = NDArray[np.float64]
_SIZES = 2, 4096  # the least and the most, in pixels
_RATIOS = 0.1, 10


@dataclass(frozen=True)
class Space:
    """The vector of a recipe's present shapes, and the shapes that any vector stands for."""

    start: Vector
    shapes: Callable[[Vector], Shapes]


@dataclass(frozen=True)
class InputLimit:
    """The longest side and the greatest area of any resized image. No shape may have more."""

    side: float = math.inf
    area: float = math.inf

    def largest_size(self, recipe: Recipe, shapes: RatioShapes, level: int) -> float:
        """Return the largest size that is within the limit at each of a level's ratios."""
        probe = replace(recipe, shapes=replace(shapes, sizes=((_SIZES[1],),)))
        corners = base_anchors(probe, level, (1, 1)).astype(np.float64)
        sides = corners[:, 2:] - corners[:, :2] + 1
        # 2 px are left for the rounding of the anchors' corners.
        by_area = (math.sqrt(self.area) - 2) / math.sqrt(sides.prod(axis=1).max())
        return float(_SIZES[1] * min(1, (self.side - 2) / sides.max(), by_area))

    def shrunk(self, sides_wh: Floats) -> Floats:
        """Cut (N, 2) whole sides to the limit, and then shrink the shapes with too much area."""
        sides = np.minimum(sides_wh, self.side)
        shrinking = np.sqrt(np.minimum(1, self.area / sides.prod(axis=1, keepdims=True)))
        return np.asarray(np.floor(sides * shrinking).clip(1))


@dataclass(frozen=True)
class Freedom:
    """A way in which a framework lets shapes vary."""

    space: Callable[[Recipe, InputLimit], Space]
    fixed_ratios: bool = False


def freedom_of(recipe: Recipe) -> Freedom:
    """Choose the freest way to vary the shapes that the framework's snippet can express."""
    if isinstance(recipe.shapes, ListedShapes):
        return Freedom(_listed)
    if isinstance(recipe.shapes, DefaultBoxes):
        return Freedom(_default_boxes)

    def faults(freedom: Freedom) -> tuple[bool, int]:
        space = freedom.space(with_ratios_by_level(recipe), InputLimit())
        varied = space.start + np.random.default_rng(0).normal(0, 0.3, len(space.start))
        candidate = replace(recipe, shapes=space.shapes(varied))
        counts_differ = shape_counts(candidate) != shape_counts(recipe)
        return counts_differ, len(export_snippet(candidate).unhonoured)

    freedoms = [
        Freedom(_by_level),
        Freedom(_shared_multiples),
        Freedom(partial(_by_level, whole_strides=True)),
        Freedom(partial(_by_level, fixed_ratios=True), fixed_ratios=True),
    ]
    return min(freedoms, key=faults)


def with_ratios_by_level(recipe: Recipe) -> Recipe:
    """Return the same anchors, written so that each level's ratios can vary."""
    if not isinstance(recipe.shapes, RatioShapes):
        return recipe
    ratios = tuple(per_level(recipe.shapes.ratios, recipe))
    return replace(recipe, shapes=replace(recipe.shapes, ratios=ratios))


def split_by_counts(values: Sequence[Any], counts: Sequence[int]) -> tuple[tuple[Any, ...], ...]:
    """Cut the values into runs of the given lengths."""
    ends = accumulate(counts)
    return tuple(tuple(values[end - count : end]) for count, end in zip(counts, ends, strict=True))


def _lengths(lists: Sequence[Sequence[Any]]) -> list[int]:
    return list(map(len, lists))


def _logs(*lists: Sequence[Any]) -> Vector:
    return np.log(np.concatenate([np.ravel(own) for own in lists]).astype(np.float64))


def _sizes(logs: Vector, caps: Sequence[float], unit: int = 1) -> list[float]:
    """Ascending multiples of `unit`, each at most the cap at its place."""
    units = np.sort(np.rint(np.exp(logs).clip(*_SIZES) / unit))
    most = np.minimum.accumulate(np.floor_divide(caps, unit)[::-1])[::-1]
    return list((np.minimum(units, most).clip(1) * unit).tolist())


def _ratios(logs: Vector) -> tuple[float, ...]:
    return tuple(sorted(np.exp(logs).clip(*_RATIOS).round(2).tolist()))


def _by_level(
    recipe: Recipe, limit: InputLimit, whole_strides: bool = False, fixed_ratios: bool = False
) -> Space:
    """Each level has its own sizes. Levels that share their ratios go on sharing them."""
    shapes = recipe.shapes
    assert isinstance(shapes, RatioShapes)
    sizes = per_level(shapes.sizes, recipe)
    ratios = () if fixed_ratios else shapes.ratios
    count = sum(map(len, sizes))
    unit = recipe.levels.strides[0] if whole_strides else 1

    def decode(vector: Vector) -> Shapes:
        own_ratios = tuple(
            _ratios(np.array(own))
            for own in split_by_counts(list(vector[count:]), _lengths(ratios))
        )
        varied = replace(shapes, ratios=own_ratios or shapes.ratios)
        caps = [limit.largest_size(recipe, varied, level) for level in range(len(sizes))]
        own_sizes = _sizes(vector[:count], np.repeat(caps, _lengths(sizes)).tolist(), unit)
        return replace(varied, sizes=split_by_counts(own_sizes, _lengths(sizes)))

    return Space(_logs(*sizes, *ratios), decode)


def _shared_multiples(recipe: Recipe, limit: InputLimit) -> Space:
    """Each level has a base size; all have the same multiples of it, and the same ratios."""
    shapes = recipe.shapes
    assert isinstance(shapes, RatioShapes)
    sizes = per_level(shapes.sizes, recipe)
    ends = [len(sizes), len(sizes) + len(sizes[0]) - 1]

    def decode(vector: Vector) -> Shapes:
        bases, multiples, ratios = np.split(vector, ends)
        factors = [1, *sorted(np.exp(np.abs(multiples)).clip(max=8).round(2).tolist())]
        varied = replace(shapes, ratios=(_ratios(ratios),))
        own = tuple(
            _sizes(bases, [limit.largest_size(recipe, varied, 0) / factors[-1]] * len(bases))
        )
        products = tuple(tuple(round(base * factor, 2) for factor in factors) for base in own)
        return replace(varied, sizes=products, bases=own)

    multiples = np.sort(sizes[0])[1:] / min(sizes[0])
    return Space(_logs([min(own) for own in sizes], list(multiples), shapes.ratios[0]), decode)


def listed_by_area(sides_wh: Floats, counts: Sequence[int]) -> ListedShapes:
    """Give each level its count of the (N, 2) shapes, the smallest to the finest."""
    rounded = np.rint(sides_wh.clip(1, _SIZES[1]))
    ordered = rounded[np.argsort(rounded.prod(axis=1), kind="stable")]
    return ListedShapes(split_by_counts(list(map(tuple, ordered.tolist())), counts))


def _listed(recipe: Recipe, limit: InputLimit) -> Space:
    assert isinstance(recipe.shapes, ListedShapes)
    like = per_level(recipe.shapes.sizes_wh, recipe)

    def decode(vector: Vector) -> Shapes:
        sides_wh = np.rint(np.exp(vector).clip(1, _SIZES[1])).reshape(-1, 2)
        return listed_by_area(limit.shrunk(sides_wh), _lengths(like))

    return Space(_logs(*like), decode)


def _default_boxes(recipe: Recipe, _: InputLimit) -> Space:
    """These are fractions of the input, so no side may pass 1. `clip` sees to that."""
    shapes = recipe.shapes
    assert isinstance(shapes, DefaultBoxes)
    count = len(shapes.scales)
    ratios = per_level(shapes.ratios, recipe)

    def decode(vector: Vector) -> Shapes:
        # Each ratio is used both ways up.
        own = tuple(
            _ratios(np.abs(np.array(r)))
            for r in split_by_counts(list(vector[count:]), _lengths(ratios))
        )
        most = 1 if shapes.clip else math.floor(1000 / math.sqrt(max(chain([1], *own)))) / 1000
        caps = [most] * (count - 1) + [2 if shapes.clip else 1]
        scales = np.sort(np.exp(vector[:count])).clip(0.01, caps).round(3)
        return replace(shapes, scales=tuple(scales.tolist()), ratios=own)

    return Space(_logs(shapes.scales, *ratios), decode)
