"""A recipe as a URL holds it: a preset, and the settings that differ."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..anchors.frameworks import Imported
from ..anchors.recipe import Recipe
from ..anchors.recipes import (
    DEFAULT_PRESET,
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


def recipe_link(imported: Imported) -> RecipeLink:
    name = imported.recipe.preset or DEFAULT_PRESET
    changes = differences(imported.recipe, preset(name))
    return RecipeLink(name, format_changes(changes), imported.unhonoured)


def recipes_in(pairs: Sequence[tuple[str, str]]) -> tuple[Recipe, Recipe | None]:
    """The recipe of a URL's query, and the one that it is compared with."""

    def read(name: str, changes_key: str) -> Recipe:
        return edit(preset(name), parse_changes(v for key, v in pairs if key == changes_key))

    last = dict(pairs)
    name = last.get("recipe", DEFAULT_PRESET)
    compared = "versus" in last or "versus_set" in last
    return read(name, "set"), read(last.get("versus", name), "versus_set") if compared else None
