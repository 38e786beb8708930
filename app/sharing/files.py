"""Writing a file whole or not at all, and never over a dataset's own."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from ..dataset.dataset import Dataset
from ..dataset.pixel_source import PixelSource
from ..dataset.source import Source
from ..errors import OutputError

Writer = Callable[[IO[bytes]], object]


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise OutputError(
            f"{path}: it cannot be written ({reason}). Give another place."
        ) from error


def check_target(
    path: Path, source: Source | None = None, pixel_source: PixelSource | None = None
) -> None:
    """Refuse a path that cannot be written, or that is one of a dataset's own files."""
    with _explained(path):
        if path.is_dir():
            raise OutputError(f"{path}: this is a folder. Give a file's name.")
        if not path.parent.is_dir():
            raise OutputError(f"{path}: there is no folder {path.parent}. Make it first.")
        if not path.exists():
            return
        if not path.is_file():
            raise OutputError(f"{path}: this is a pipe or a device. Give a file's name.")
        if source is None:
            return
        own = filter(Path.exists, [*source.files, *source.alternatives])
        if (
            any(map(path.samefile, own))
            or source.is_companion(path)
            or (pixel_source and pixel_source.includes(path))
        ):
            raise OutputError(f"{path}: this is one of the dataset's own files. Give another name.")


@contextmanager
def replacing(path: Path, source: Source | None = None) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` unless an error is raised."""
    check_target(path, source)
    draft = path.with_name(f".anchorscope-{secrets.token_hex(8)}")
    with _explained(path):
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_all(writers: Mapping[Path, Writer], data: Dataset) -> None:
    """No file takes its place until every one is written."""
    for path in writers:
        check_target(path, data.source, data.pixel_source)
    with ExitStack() as drafts:
        for path, write in writers.items():
            with drafts.enter_context(replacing(path, data.source)).open("wb") as file:
                write(file)
