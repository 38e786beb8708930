"""A recipe from whatever a user has: a preset's name, a TOML file, or a framework's config."""

import re
from dataclasses import replace
from pathlib import Path

from ..errors import AnchorscopeError, RecipeError
from ..formats.text import read_text
from ..storage.files import local_path
from .frameworks import Imported, import_config
from .frameworks.configs import is_config
from .recipes import MAX_RECIPE_BYTES, parse_recipe, preset, preset_names

# Where Ultralytics, YOLOv5, detectron2, transformers and MMDetection keep a run's settings.
_RUN_FILES = ("args.yaml", "opt.yaml", "config.yaml", "config.json", "vis_data/config.py", "*.py")
# A line that begins a table or sets a value in TOML. YAML has such lines only in indented text.
_TOML_LINE = re.compile(
    r"""^(\[\w|[\w."']+ *=|[ \t]*(\[ *\w+ *\][ \t]*(#|\r?$)|preset *=))""", re.MULTILINE
)


def load_recipe(name_or_path: str | Path) -> Imported:
    """Load a preset, a file or a run's folder. A preset's name wins over a file of that name."""
    path = local_path(name_or_path, RecipeError)
    try:
        is_path = path.suffix or len(path.parts) > 1 or path.exists()
        if name_or_path in preset_names() or not is_path:
            return Imported(preset(str(name_or_path)), [])
        if path.suffix.lower() in (".onnx", ".pt", ".pth"):
            raise RecipeError(
                f"{path}: this is a model, not a recipe. Give its run's folder or its config "
                "here, or an ONNX file as --model."
            )
        path = _config_of_run(path) if path.is_dir() else path
        text = read_text(path, MAX_RECIPE_BYTES)
    except OSError as error:
        raise RecipeError(
            f"{path}: it cannot be read ({error.strerror}). Check the path."
        ) from error
    except AnchorscopeError as error:
        raise RecipeError(str(error)) from error
    imported = read_recipe(text, str(path), path.parent)
    return replace(imported, files=[path, *imported.files])


def _config_of_run(folder: Path) -> Path:
    for pattern in _RUN_FILES:
        if len(found := sorted(folder.glob(pattern))) == 1:
            return found[0]
    runs = sorted(path.parent for name in _RUN_FILES[:2] for path in folder.glob(f"*/{name}"))
    remedy = f"Give one run's folder, such as {runs[-1]}" if runs else "Give the config file itself"
    raise RecipeError(f"{folder}: this folder has no {', '.join(_RUN_FILES[:3])}. {remedy}.")


def read_recipe(text: str, file_name: str, folder: Path | None = None) -> Imported:
    """Read a TOML recipe or a framework's config, by its content. Nothing is executed.

    A config may refer to other files only if its `folder` is given.
    """
    if not text.strip():
        raise RecipeError(f"{file_name}: it is empty. Give a recipe, or a framework's config.")
    if is_config(text) or not _TOML_LINE.search(text):
        return import_config(text, file_name, folder)
    try:
        return Imported(parse_recipe(text), [])
    except RecipeError as error:
        raise RecipeError(f"{file_name}: {error}") from error
