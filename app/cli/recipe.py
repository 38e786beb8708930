"""`anchorscope recipe`, and the options by which other commands take a recipe."""

from typing import Annotated

import typer

from ..anchors.frameworks import export_snippet
from ..anchors.recipe import Recipe
from ..anchors.recipes import differences, edit, parse_changes, preset, preset_names, to_toml
from ..anchors.sources import load_recipe
from ..words import counted
from .terminal import say

_SOURCES = "A preset's name, a TOML recipe, or a detectron2, MMDetection or YOLOv5 config."
RecipeOption = Annotated[str, typer.Option("--recipe", metavar="NAME|FILE", help=_SOURCES)]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="Change the recipe: matching.high=0.6."),
]


def chosen_recipe(source: str, settings: list[str] | None) -> Recipe:
    imported = load_recipe(source)
    _name_unhonoured(imported.unhonoured)
    return edit(imported.recipe, parse_changes(settings or []))


def recipe_title(recipe: Recipe) -> str:
    changes = len(differences(recipe, preset(recipe.preset))) if recipe.preset else 0
    return (recipe.about.title or "Recipe") + f", with {counted(changes, 'change')}" * bool(changes)


def introduce(recipe: Recipe) -> None:
    """Its name, the conditions under which it holds, and what its framework cannot follow."""
    say(f"{recipe_title(recipe)}. {recipe.about.conditions}".strip())
    for note in export_snippet(recipe).unhonoured if recipe.preset else []:
        say(f"Note: {note}")


def _name_unhonoured(sentences: list[str]) -> None:
    for sentence in sentences:
        say(f"note: {sentence}", err=True)


def recipe(
    source: Annotated[str | None, typer.Argument(metavar="NAME|FILE", help=_SOURCES)] = None,
    settings: Settings = None,
    snippet: Annotated[
        bool, typer.Option("--snippet", help="Print it as settings for its framework.")
    ] = False,
) -> None:
    """Print a recipe as TOML. With no name, list the presets."""
    if source is None:
        for name in preset_names():
            say(f"{name:24} {preset(name).about.upstream}")
    elif snippet:
        exported = export_snippet(chosen_recipe(source, settings))
        _name_unhonoured(exported.unhonoured)
        say(exported.text.rstrip())
    else:
        say(to_toml(chosen_recipe(source, settings)).rstrip())
