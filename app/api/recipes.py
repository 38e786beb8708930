"""Recipes from whatever a user has, and back to files and snippets."""

import inspect
import os
import warnings
from collections.abc import Mapping
from pathlib import Path

from ..anchors.frameworks import Snippet, export_snippet, import_model
from ..anchors.recipe import Recipe
from ..anchors.recipes import (
    DEFAULT_PRESET,
    MAX_RECIPE_BYTES,
    edit,
    parse_recipe,
    preset_names,
    to_toml,
)
from ..anchors.sources import load_recipe
from ..errors import AnchorscopeError, OutputError, UnhonouredWarning
from ..exports.files import write_text
from ..exports.inputs import Inputs
from ..formats.text import read_text
from ..storage.files import local_path

PathLike = str | os.PathLike[str]


def presets() -> list[str]:
    """Return the names of the built-in recipes, each of which `anchorscope.recipe` takes."""
    return list(preset_names())


def recipe(source: object = DEFAULT_PRESET, changes: Mapping[str, object] | None = None) -> Recipe:
    """Return a recipe: all the settings that decide which anchors an object gets.

    Args:
        source: A preset's name; the path of a TOML recipe, or of a detectron2, MMDetection or
            YOLOv5 config; a torchvision detection model; or a recipe.
        changes: New values by the fields' names, as in `{"matching.high": 0.6}`.

    Raises:
        RecipeError: The recipe is unknown or makes no sense. The message names the field.

    Warns:
        UnhonouredWarning: For each setting that affects assignment and could not be taken over.
    """
    return edit(as_recipe(source), changes or {})


def save_recipe(recipe: object, path: PathLike) -> None:
    """Write a whole recipe as TOML, which `anchorscope.recipe` and `--recipe` read.

    Args:
        recipe: Anything that `anchorscope.recipe` takes.
        path: The file to write. One that exists is replaced if it is a .toml file or a recipe.

    Raises:
        OutputError: The file cannot be written, or holds something else, such as a config.
    """
    text, target = to_toml(as_recipe(recipe)), local_path(path, OutputError)
    if os.path.isfile(target) and target.resolve().suffix.lower() != ".toml":  # noqa: PTH113
        try:
            if earlier := read_text(target, MAX_RECIPE_BYTES):
                parse_recipe(earlier)
        except (AnchorscopeError, OSError) as error:
            raise OutputError(
                f"{target}: this file is no recipe, and would be lost. Give a name ending in .toml."
            ) from error
    write_text(text, target, Inputs())


def snippet(recipe: object) -> Snippet:
    """Return a recipe as settings to paste into its framework.

    Args:
        recipe: Anything that `anchorscope.recipe` takes.

    Returns:
        The settings as `text`, and in `unhonoured` a sentence on each that cannot be expressed.
    """
    return export_snippet(as_recipe(recipe))


def as_recipe(source: object) -> Recipe:
    """Read whatever `recipe` takes as its source, and warn of settings that are not taken over."""
    if isinstance(source, Recipe):
        return source
    if isinstance(source, os.PathLike):
        source = Path(source)
    imported = load_recipe(source) if isinstance(source, str | Path) else import_model(source)
    for sentence in imported.unhonoured:
        warnings.warn(sentence, UnhonouredWarning, stacklevel=_depth_of_caller())
    return imported.recipe


def _depth_of_caller() -> int:
    """Return the `stacklevel` at which a warning from the caller names the user's own line."""
    depth = 0
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        depth += 1
        frame = frame.f_back
    return depth
