"""The public Python face. `docs/python.md` is its manual."""

import os
from collections.abc import Mapping
from pathlib import Path

from .anchors.recipe import Recipe
from .anchors.recipes import DEFAULT_PRESET, edit, load_recipe, preset_names
from .anchors.result import AssignmentResult, assign_item
from .dataset.dataset import Dataset
from .formats.recognition import open_dataset

PathLike = str | os.PathLike[str]


def open(path: PathLike, images: PathLike | None = None) -> Dataset:
    """Open a dataset's folder or one of its files. Annotations open without their pictures too.

    Args:
        images: The pictures' folder, where it is not beside the annotations.

    Raises:
        DatasetError: The path is no dataset, or is damaged as a whole.
    """
    return open_dataset(path, images)


def presets() -> list[str]:
    """The names that `recipe` takes."""
    return list(preset_names())


def recipe(
    source: PathLike | Recipe = DEFAULT_PRESET, changes: Mapping[str, object] | None = None
) -> Recipe:
    """Return a preset by name or the recipe in a TOML file, with `{"table.field": value}` changes.

    Raises:
        RecipeError: The recipe is unknown or makes no sense. The message names the field.
    """
    if not isinstance(source, Recipe):
        source = load_recipe(source if isinstance(source, str) else Path(source))
    return edit(source, changes or {})


_as_recipe = recipe


def assign(
    data: Dataset, item_id: str | int, recipe: PathLike | Recipe = DEFAULT_PRESET
) -> AssignmentResult:
    """Assign anchors to all of one picture's objects, whatever filter narrowed `data`."""
    return assign_item(data.index, data.index.item_row(item_id), _as_recipe(recipe))
