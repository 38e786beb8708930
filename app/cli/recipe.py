"""`anchorscope recipe`, and how the other commands read and name a recipe."""

from typing import Annotated

import typer

from ..anchors.frameworks import export_snippet
from ..anchors.recipe import Recipe
from ..anchors.recipes import differences, edit, parse_changes, preset, preset_names, to_toml
from ..anchors.sources import load_recipe
from ..words import counted
from .recipe_options import RECIPE_SOURCES, Changes
from .terminal import say


def chosen_recipe(source: str, changes: list[str] | None) -> Recipe:
    imported = load_recipe(source)
    _say_unhonoured(imported.unhonoured)
    return edit(imported.recipe, parse_changes(changes or []))


def recipe_title(recipe: Recipe) -> str:
    title = recipe.about.title or "Recipe"
    fields = differences(recipe, preset(recipe.preset)) if recipe.preset else {}
    changes = sum(not field.startswith("about.") for field in fields)
    return f"{title}, with {counted(changes, 'change')}" if changes else title


def introduce(recipe: Recipe) -> None:
    """Print its name, the conditions under which it holds, and what its framework cannot do."""
    say(f"{recipe_title(recipe)}. {recipe.about.conditions}".strip())
    for note in export_snippet(recipe).unhonoured if recipe.preset else []:
        say(f"Note: {note}")


def _say_unhonoured(sentences: list[str]) -> None:
    for sentence in sentences:
        say(f"note: {sentence}", err=True)


def recipe(
    source: Annotated[str | None, typer.Argument(metavar="NAME|FILE", help=RECIPE_SOURCES)] = None,
    changes: Changes = None,
    snippet: Annotated[
        bool, typer.Option("--snippet", help="Print it as settings for its framework.")
    ] = False,
) -> None:
    """Print a recipe as TOML. With no name, list the presets."""
    if source is None:
        for name in preset_names():
            say(f"{name:24} {preset(name).about.upstream}")
    elif snippet:
        exported = export_snippet(chosen_recipe(source, changes))
        _say_unhonoured(exported.unhonoured)
        say(exported.text.rstrip())
    else:
        say(to_toml(chosen_recipe(source, changes)).rstrip())
