"""Recipes from whatever a user has, and back to files and snippets."""

import os
import sys
import traceback
import warnings
from collections.abc import Mapping
from pathlib import Path

from ..anchors.frameworks import Snippet, export_snippet, import_model
from ..anchors.recipe import Recipe
from ..anchors.recipes import DEFAULT_PRESET, edit, preset_names, to_toml
from ..anchors.sources import load_recipe
from ..errors import UnhonouredWarning

PathLike = str | os.PathLike[str]


def presets() -> list[str]:
    """The names that `recipe` takes."""
    return list(preset_names())


def recipe(source: object = DEFAULT_PRESET, changes: Mapping[str, object] | None = None) -> Recipe:
    """Return a recipe, with `{"table.field": value}` changes.

    Args:
        source: A preset's name; the path of a TOML recipe, or of a detectron2, MMDetection or
            YOLOv5 config; a torchvision detection model; or a recipe.

    Raises:
        RecipeError: The recipe is unknown or makes no sense. The message names the field.

    Warns:
        UnhonouredWarning: For each setting that affects assignment and could not be taken over.
    """
    return edit(as_recipe(source), changes or {})


def save_recipe(recipe: Recipe, path: PathLike) -> None:
    """Write the whole recipe as TOML."""
    Path(path).write_text(to_toml(recipe), "utf-8")


def snippet(recipe: object) -> Snippet:
    """Return the recipe as settings to paste into its framework."""
    return export_snippet(as_recipe(recipe))


def as_recipe(source: object) -> Recipe:
    if isinstance(source, Recipe):
        return source
    if isinstance(source, os.PathLike):
        source = Path(source)
    imported = load_recipe(source) if isinstance(source, str | Path) else import_model(source)
    for sentence in imported.unhonoured:
        warnings.warn(sentence, UnhonouredWarning, stacklevel=_depth_of_caller())
    return imported.recipe


def _depth_of_caller() -> int:
    """The stack level of the user's own line, from a function that calls this."""
    frames = enumerate(traceback.walk_stack(sys._getframe(1)), 1)
    return next((n for n, (f, _) in frames if f.f_globals.get("__package__") != __package__), 1)
