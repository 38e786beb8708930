"""The files that a config refers to, and how it is merged over its bases."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import AnchorscopeError, RecipeError
from ...formats.text import read_text
from ..recipes import MAX_RECIPE_BYTES
from .documents import DUMPED_PYTHON, parse_python, parse_yaml
from .settings import brief

MAX_FILES = 30

Table = dict[Any, Any]


@dataclass(frozen=True)
class Folder:
    """Where a config lies. One that was uploaded has no `path`, and may open no other file."""

    path: Path | None
    opened: list[Path] = field(default_factory=list)

    def find(self, name: str) -> Path | None:
        """Return the file that the config means by a name, if it is there."""
        try:
            path = self.path and self.path / Path(name).expanduser()
            return path if path and path.is_file() else None
        except (OSError, ValueError, RuntimeError):
            return None

    def read(self, path: Path, parse: Callable[[str, "Folder"], Table]) -> Table:
        """Parse another file, which may refer to further ones."""
        if len(self.opened) >= MAX_FILES:
            raise TooManyFilesError(
                f"its bases form a cycle, or are over {MAX_FILES} files. Give it fewer."
            )
        self.opened.append(path)
        try:
            text = read_text(path, MAX_RECIPE_BYTES)
        except OSError as error:
            raise RecipeError(f"{path} cannot be read ({error.strerror}). Check it.") from error
        except AnchorscopeError as error:
            raise RecipeError(str(error)) from error
        try:
            return parse(text, Folder(path.parent, self.opened))
        except TooManyFilesError:
            raise
        except RecipeError as error:
            raise RecipeError(f"in {path.name}, {error}") from error


class TooManyFilesError(RecipeError):
    """A fault of the whole chain of files, and so of no single one."""


def yaml_table(text: str, folder: Folder | None = None) -> Table:
    """Parse a YAML file that must hold settings."""
    if not isinstance(document := parse_yaml(text), dict):
        raise RecipeError("there is no table of settings. Check the path.")
    return document


def python_with_bases(text: str, folder: Folder) -> Table:
    """Read a Python config over its `_base_` files, as MMEngine does."""

    def read_bases(names: object) -> Table:
        settings: Table = {}
        for name in names if isinstance(names, list) else [names]:
            if not (path := folder.find(str(name))):
                fault = "is not found" if folder.path else "does not come with it"
                raise RecipeError(
                    f"the base {brief(name)} of this MMDetection config {fault}. {DUMPED_PYTHON}."
                )
            settings |= folder.read(path, python_with_bases)
        return settings

    own = parse_python(text, read_bases)
    merged: Table = merge(own.pop("_base_", {}), own)
    return merged


def merge(base: object, own: Any, convert: Callable[[Any], Any] = lambda value: value) -> Any:
    """Return a copy of a value. A table keeps its base's other keys, unless it says `_delete_`."""
    if isinstance(own, list):
        return [merge(None, each) for each in own]
    if not isinstance(own, dict):
        return convert(own)
    kept = base if isinstance(base, dict) and not own.get("_delete_") else {}
    return kept | {k: merge(kept.get(k), v, convert) for k, v in own.items() if k != "_delete_"}
