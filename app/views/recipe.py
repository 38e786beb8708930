"""A recipe as a URL holds it: a preset, and the settings that differ."""

from dataclasses import dataclass

from ..anchors.frameworks import Imported
from ..anchors.recipes import DEFAULT_PRESET, differences, format_changes, preset


@dataclass(frozen=True)
class RecipeLink:
    recipe: str
    set: list[str]
    unhonoured: list[str]


def recipe_link(imported: Imported) -> RecipeLink:
    name = imported.recipe.preset or DEFAULT_PRESET
    changes = differences(imported.recipe, preset(name))
    return RecipeLink(name, format_changes(changes), imported.unhonoured)
