"""Where searches start. Far from the boxes nothing is matched, and a search has no lead."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
from msgspec.structs import replace

from ...geometry.iou import Floats, centred_iou
from ..generator import per_level
from ..recipe import DefaultBoxes, ListedShapes, Recipe, Shapes
from .spaces import InputLimit, freedom_of, listed_by_area, split_by_counts

_STARTS = 5
_ROUNDS = 100


def cluster_shapes(boxes_wh: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return (count, 2): of a few starts, the centres with the highest mean IoU."""
    tries = [_converge(boxes_wh, _first_centres(boxes_wh, count, rng)) for _ in range(_STARTS)]
    return max(tries, key=lambda own: centred_iou(boxes_wh[:, None], own).max(axis=1).mean())


def cluster_values(values: Floats, count: int, rng: np.random.Generator) -> tuple[float, ...]:
    """Return `count` centres of sizes or of ratios, ascending."""
    if not count:
        return ()
    strips_wh = np.column_stack([values, np.ones(len(values))])  # their IoU is the values' ratio
    return tuple(sorted(cluster_shapes(strips_wh, count, rng)[:, 0].tolist()))


def _first_centres(boxes_wh: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw centres as k-means++ does: a box is likelier the farther it is from those so far."""
    centres = []
    distances = np.ones(len(boxes_wh))
    for _ in range(count):
        weights = distances**2 + 1e-12
        centres.append(rng.choice(boxes_wh, p=weights / weights.sum()))
        distances = np.minimum(distances, 1 - centred_iou(boxes_wh, centres[-1]))
    return np.array(centres)


def _converge(boxes_wh: Floats, centres: Floats) -> Floats:
    for _ in range(_ROUNDS):
        nearest = centred_iou(boxes_wh[:, None], centres).argmax(axis=1)
        members = np.bincount(nearest, minlength=len(centres))[:, None]
        sums = np.stack([np.bincount(nearest, sides, len(centres)) for sides in boxes_wh.T], axis=1)
        moved = np.where(members > 0, sums / np.maximum(members, 1), centres)
        if np.allclose(moved, centres, rtol=1e-3):
            break
        centres = moved
    return centres


def like_the_boxes(
    recipe: Recipe, boxes_wh: Floats, most: int | None, rng: np.random.Generator
) -> Iterator[Recipe]:
    """Yield recipes whose shapes follow the (N, 2) boxes' own sizes and ratios.

    They have as many shapes as now, or else there is one for each way to have up to `most` a cell.
    """
    found = _shapes(recipe, boxes_wh, most, rng, _quantiles)
    return (replace(recipe, shapes=shapes) for shapes in found)


def by_kmeans(
    recipe: Recipe, boxes_wh: Floats, limit: InputLimit, rng: np.random.Generator
) -> Recipe:
    """Return the recipe with as many shapes from k-means, in a form that its framework takes.

    Where shapes are sizes times ratios, the two are clustered apart.
    """
    [shapes] = _shapes(recipe, boxes_wh, None, rng, partial(cluster_values, rng=rng))
    space = freedom_of(recipe).space(replace(recipe, shapes=shapes), limit)
    return replace(recipe, shapes=space.shapes(space.start))


def _shapes(
    recipe: Recipe,
    boxes_wh: Floats,
    most: int | None,
    rng: np.random.Generator,
    typical: Callable[[Floats, int], tuple[float, ...]],
) -> Iterator[Shapes]:
    """`typical` gives a number of ascending values that stand for many."""
    shapes, levels = recipe.shapes, len(recipe.levels.strides)
    sizes, ratios = np.sqrt(boxes_wh.prod(axis=1)), boxes_wh[:, 1] / boxes_wh[:, 0]
    if isinstance(shapes, ListedShapes):
        counts = [most or len(own) for own in per_level(shapes.sizes_wh, recipe)]
        yield listed_by_area(cluster_shapes(boxes_wh, sum(counts), rng), counts)
    elif isinstance(shapes, DefaultBoxes):  # two squares, and each ratio both ways up
        counts = [most // 2 - 1 if most else len(own) for own in per_level(shapes.ratios, recipe)]
        side = math.sqrt(recipe.resize.long * recipe.resize.short)
        either_way = tuple(typical(np.maximum(ratios, 1 / ratios), count) for count in counts)
        yield replace(shapes, scales=typical(sizes / side, levels + 1), ratios=either_way)
    else:
        fixed = freedom_of(recipe).fixed_ratios
        present = list(map(len, per_level(shapes.sizes, recipe))), list(map(len, shapes.ratios))
        for size_counts, ratio_counts in _products(*present, most, fixed) or [present]:
            by_count = {count: typical(ratios, count) for count in sorted(set(ratio_counts))}
            own_ratios = tuple(by_count[count] for count in ratio_counts)
            yield replace(
                shapes,
                sizes=split_by_counts(typical(sizes, sum(size_counts)), size_counts),
                ratios=shapes.ratios if fixed else own_ratios,
            )


def _products(
    sizes: list[int], ratios: list[int], most: int | None, fixed_ratios: bool
) -> list[tuple[list[int], list[int]]]:
    """List the counts of sizes and ratios, no fewer than now, that leave no room for more."""
    if most is None:
        return []
    size_counts = range(max(sizes), most + 1)
    ratio_counts = [max(ratios)] if fixed_ratios else range(max(ratios), most + 1)
    fits = [(a, b) for a, b in product(size_counts, ratio_counts) if a * b <= most]
    full = [(a, b) for a, b in fits if (a + 1, b) not in fits and (a, b + 1) not in fits]
    return [([a] * len(sizes), [b] * len(ratios)) for a, b in full]


def _quantiles(values: Floats, count: int) -> tuple[float, ...]:
    """Return the middles of `count` equal shares of the values."""
    return tuple(np.quantile(values, (np.arange(count) + 0.5) / max(1, count)).tolist())
