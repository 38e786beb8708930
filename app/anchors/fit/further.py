"""Changes beyond the anchors' shapes that a fit looks into: a larger input, and a finer level."""

from typing import Any

import numpy as np

from ...errors import RecipeError
from ..recipe import DefaultBoxes, ListedShapes, Recipe
from ..recipes import as_tables, edit
from ..shapes import per_level

_LARGER = 1.25


def further_changes(recipe: Recipe) -> tuple[list[tuple[str, Recipe]], list[str]]:
    """Each change with shapes from which to fit again; and why any is left out."""
    starts, notes = [], []
    for name, propose in (("A larger input", _larger_input), ("A finer level", _finer_level)):
        try:
            title, changes = propose(recipe)
            starts.append((title, edit(recipe, changes)))
        except RecipeError as error:
            notes.append(f"{name} was not tried. {str(error).partition('. ')[0].rstrip('.')}.")
    return starts, notes


def _sized_field(recipe: Recipe) -> str:
    return "sizes_wh" if isinstance(recipe.shapes, ListedShapes) else "sizes"


def _times(lists: Any, factor: float) -> Any:
    return [(np.array(own) * factor).tolist() for own in lists]


def _larger_input(recipe: Recipe) -> tuple[str, dict[str, object]]:
    resize = recipe.resize
    if recipe.levels.grids_hw:
        raise RecipeError("The recipe's grids were measured at its present size.")
    short = max(32 * round(resize.short * _LARGER / 32), resize.short + 32)
    factor = short / resize.short
    changes: dict[str, object] = {"resize.short": short, "resize.long": round(resize.long * factor)}
    if not isinstance(recipe.shapes, DefaultBoxes):  # those grow with the input
        field = _sized_field(recipe)
        changes[f"shapes.{field}"] = _times(getattr(recipe.shapes, field), factor)
    return f"Input of {short} px", changes


def _finer_level(recipe: Recipe) -> tuple[str, dict[str, object]]:
    strides = recipe.levels.strides
    if isinstance(recipe.shapes, DefaultBoxes) or recipe.levels.grids_hw or strides[0] < 2:
        raise RecipeError("This recipe's levels are fixed.")
    if len(strides) == 1:  # such a network has no pyramid to add to
        return f"Stride {strides[0] // 2}", {"levels.strides": [strides[0] // 2]}
    shapes, field = as_tables(recipe)["shapes"], _sized_field(recipe)
    present = per_level(shapes[field], recipe)
    changes: dict[str, object] = {
        "levels.strides": [strides[0] // 2, *strides],
        f"shapes.{field}": [*_times(present[:1], 0.5), *present],
    }
    for other in ("ratios", "bases"):
        if len(shapes.get(other, ())) > 1:
            changes[f"shapes.{other}"] = [shapes[other][0], *shapes[other]]
    return f"Adding stride {strides[0] // 2}", changes
