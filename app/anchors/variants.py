"""The same network with another input size or a finer level, as changes to its recipe."""

from typing import Any

from ..errors import RecipeError
from .generator import per_level
from .recipe import DefaultBoxes, ListedShapes, Recipe
from .recipes import Changes, as_tables


def resized_input(recipe: Recipe, short: int, long: int | None = None) -> Changes:
    """Change the short side. The long side follows in proportion, unless it is given."""
    resize = recipe.resize
    if recipe.levels.grids_hw and short != resize.short:
        raise RecipeError(
            "The recipe's grids were measured at its present size. "
            "Remove levels.grids_hw to try another."
        )
    if long is None:
        long = round(resize.long * short / resize.short)
    return {"resize.short": short, "resize.long": long}


def can_add_level(recipe: Recipe) -> bool:
    """SSD's levels and measured grids come from one backbone, so they are fixed."""
    fixed = isinstance(recipe.shapes, DefaultBoxes) or recipe.levels.grids_hw
    return not fixed and recipe.levels.strides[0] > 1


def sizes_field(recipe: Recipe) -> str:
    """The field of `[shapes]` that holds sizes in pixels. SSD's shapes have none."""
    return "sizes_wh" if isinstance(recipe.shapes, ListedShapes) else "sizes"


def sizes_by_level(recipe: Recipe) -> list[Any]:
    """The values of `sizes_field`, as a plain list for each level."""
    return per_level(as_tables(recipe)["shapes"][sizes_field(recipe)], recipe)


def finer_level(recipe: Recipe, stride: int, sizes: list[Any]) -> Changes:
    """Put a level before the finest. It has the given sizes, and the finest's ratios and base."""
    changes: Changes = {"levels.strides": [stride, *recipe.levels.strides]}
    shapes = as_tables(recipe)["shapes"]
    for field in ("ratios", "bases"):
        if len(shapes.get(field, ())) > 1:  # a lone entry serves the new level too
            changes[f"shapes.{field}"] = [shapes[field][0], *shapes[field]]
    return changes | {f"shapes.{sizes_field(recipe)}": [sizes, *sizes_by_level(recipe)]}
