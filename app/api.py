"""The public Python face. `docs/python.md` is its manual."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path

from .anchors.frameworks import Snippet, export_snippet, import_model
from .anchors.recipe import Recipe
from .anchors.recipes import DEFAULT_PRESET, edit, preset_names, to_toml
from .anchors.result import AssignmentResult, Explanation, assign_item
from .anchors.sources import load_recipe
from .dataset.dataset import Dataset
from .errors import UnhonouredWarning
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
    return edit(_as_recipe(source), changes or {})


def assign(data: Dataset, item_id: str | int, recipe: object = DEFAULT_PRESET) -> AssignmentResult:
    """Assign anchors to all of one picture's objects, whatever filter narrowed `data`."""
    return assign_item(data.index, data.index.item_row(item_id), _as_recipe(recipe))


def explain(data: Dataset, object_id: str | int, recipe: object = DEFAULT_PRESET) -> Explanation:
    """Say why an object has its verdict, with proven changes that would make it `matched`."""
    item = int(data.index.object_items[data.index.object_row(object_id)])
    return assign_item(data.index, item, _as_recipe(recipe)).explain(object_id)


def save_recipe(recipe: Recipe, path: PathLike) -> None:
    """Write the whole recipe as TOML."""
    Path(path).write_text(to_toml(recipe), "utf-8")


def snippet(recipe: object) -> Snippet:
    """Return the recipe as settings to paste into its framework."""
    return export_snippet(_as_recipe(recipe))


def _as_recipe(source: object) -> Recipe:
    if isinstance(source, Recipe):
        return source
    if isinstance(source, os.PathLike):
        source = Path(source)
    imported = load_recipe(source) if isinstance(source, str | Path) else import_model(source)
    for sentence in imported.unhonoured:
        warnings.warn(sentence, UnhonouredWarning, stacklevel=3)
    return imported.recipe
