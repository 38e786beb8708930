"""Changes beyond the anchors' shapes that a fit looks into: a larger input, and a finer level."""

from typing import Any

import numpy as np

from ...errors import RecipeError
from ..recipe import DefaultBoxes, Recipe
from ..recipes import Changes, edit
from ..variants import can_add_level, finer_level, resized_input, sizes_by_level, sizes_field

_LARGER = 1.25
_INPUT_MULTIPLE = 32  # pixels


def further_changes(recipe: Recipe) -> tuple[list[tuple[str, Recipe]], list[str]]:
    """Return each change's title and a recipe to fit again from; and why any is left out."""
    starts, notes = [], []
    for name, propose in (("A larger input", _larger_input), ("A finer level", _half_the_stride)):
        try:
            title, changes = propose(recipe)
            starts.append((title, edit(recipe, changes)))
        except RecipeError as error:
            first_sentence = str(error).partition(". ")[0].rstrip(".")
            notes.append(f"{name} was not tried. {first_sentence}.")
    return starts, notes


def _times(sizes: Any, factor: float) -> Any:
    return (np.array(sizes) * factor).tolist()


def _larger_input(recipe: Recipe) -> tuple[str, Changes]:
    present = recipe.resize.short
    rounded = _INPUT_MULTIPLE * round(present * _LARGER / _INPUT_MULTIPLE)
    short = max(rounded, present + _INPUT_MULTIPLE)
    changes = resized_input(recipe, short)
    if not isinstance(recipe.shapes, DefaultBoxes):  # those grow with the input
        field = sizes_field(recipe)
        sizes = getattr(recipe.shapes, field)
        changes[f"shapes.{field}"] = [_times(own, short / present) for own in sizes]
    return f"Input of {short} px", changes


def _half_the_stride(recipe: Recipe) -> tuple[str, Changes]:
    if not can_add_level(recipe):
        raise RecipeError("This recipe's levels are fixed.")
    stride = recipe.levels.strides[0] // 2
    if len(recipe.levels.strides) == 1:  # such a network has no pyramid to add to
        return f"Stride {stride}", {"levels.strides": [stride]}
    sizes = _times(sizes_by_level(recipe)[0], 0.5)
    return f"Adding stride {stride}", finer_level(recipe, stride, sizes)
