"""Changes beyond the anchors' shapes that a fit looks into: a larger input, and a finer level."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ...errors import RecipeError
from ..recipe import DefaultBoxes, ListedShapes, Recipe
from ..recipes import as_tables, edit
from .spaces import per_level

_LARGER = 1.25


def further_changes(recipe: Recipe) -> Iterator[tuple[str, Recipe]]:
    """Each change that is within the limits, with shapes from which to fit again."""
    for title, changes in (*_larger_input(recipe), *_finer_level(recipe)):
        with suppress(RecipeError):
            yield title, edit(recipe, changes)


def _sized_field(recipe: Recipe) -> str:
    return "sizes_wh" if isinstance(recipe.shapes, ListedShapes) else "sizes"


def _times(lists: Any, factor: float) -> Any:
    return [(np.array(own) * factor).tolist() for own in lists]


def _larger_input(recipe: Recipe) -> Iterator[tuple[str, dict[str, object]]]:
    resize = recipe.resize
    short = max(32 * round(resize.short * _LARGER / 32), resize.short + 32)
    factor = short / resize.short
    changes: dict[str, object] = {"resize.short": short, "resize.long": round(resize.long * factor)}
    if not isinstance(recipe.shapes, DefaultBoxes):  # those grow with the input
        field = _sized_field(recipe)
        changes[f"shapes.{field}"] = _times(getattr(recipe.shapes, field), factor)
    if not recipe.levels.grids_hw:  # which were measured at this size
        yield f"Input of {short} px", changes


def _finer_level(recipe: Recipe) -> Iterator[tuple[str, dict[str, object]]]:
    strides = recipe.levels.strides
    if isinstance(recipe.shapes, DefaultBoxes) or strides[0] < 2:
        return
    shapes, field = as_tables(recipe)["shapes"], _sized_field(recipe)
    present = per_level(shapes[field], recipe)
    changes: dict[str, object] = {
        "levels.strides": [strides[0] // 2, *strides],
        f"shapes.{field}": [*_times(present[:1], 0.5), *present],
    }
    for other in ("ratios", "bases"):
        if len(shapes.get(other, ())) > 1:
            changes[f"shapes.{other}"] = [shapes[other][0], *shapes[other]]
    yield f"A finer level, of stride {strides[0] // 2}", changes
