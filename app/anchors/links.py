"""A recipe as a URL holds it: a preset, and the settings that differ."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.index import Index
from .recipe import Recipe
from .recipes import (
    DEFAULT_PRESET,
    default_preset,
    differences,
    edit,
    format_changes,
    parse_changes,
    preset,
)

RECIPE_KEYS = ("recipe", "set", "versus", "versus_set")
ANALYSIS_KEYS = (*RECIPE_KEYS, "sweep")


@dataclass(frozen=True)
class RecipeLink:
    recipe: str
    set: list[str]
    unhonoured: list[str]


def recipe_link(recipe: Recipe, unhonoured: Sequence[str] = ()) -> RecipeLink:
    name = recipe.preset or DEFAULT_PRESET
    return RecipeLink(name, format_changes(differences(recipe, preset(name))), list(unhonoured))


def recipe_pairs(
    recipe: Recipe, versus: Recipe | None, index: Index | None
) -> list[tuple[str, str]]:
    """Spell recipes as a URL's query, which `recipes_in` reads. The default goes unnamed."""
    link = recipe_link(recipe)
    pairs = [] if index and link.recipe == default_preset(index) else [("recipe", link.recipe)]
    pairs += [("set", change) for change in link.set]
    if versus:
        link = recipe_link(versus)
        pairs += [("versus", link.recipe), *(("versus_set", change) for change in link.set)]
    return pairs


def recipes_in(pairs: Sequence[tuple[str, str]], index: Index) -> tuple[Recipe, Recipe | None]:
    """Read a URL's recipe, and the one that it is compared with."""

    def values(wanted: str) -> list[str]:
        return [value for key, value in pairs if key == wanted]

    last = dict(pairs)
    recipe = read_recipe_keys(last.get("recipe", default_preset(index)), values("set"))
    return recipe, read_versus_keys(recipe, last.get("versus"), values("versus_set"))


def read_recipe_keys(name: str, changes: Sequence[str]) -> Recipe:
    """Read the values of `recipe` and `set`. A URL names only presets, never a path."""
    return edit(preset(name), parse_changes(changes))


def read_versus_keys(recipe: Recipe, name: str | None, changes: Sequence[str]) -> Recipe | None:
    """Read the values of `versus` and `versus_set`. Changes alone are to the recipe's preset."""
    return read_recipe_keys(name or recipe.preset, changes) if name or changes else None
