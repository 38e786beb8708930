"""Work out what a path is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..dataset.source import Source
from ..errors import DatasetError
from . import cifar, coco, idx, voc, yolo
from .naming import dataset_name, entries

_FORMATS = (idx, cifar, coco, yolo, voc)  # each has LOOKS_FOR and recognise(path, images)
_WRAPPER_DEPTH = 3
_MAX_FOLDERS = 500  # searched for a dataset, on each level below the given path


def recognise(path: Path, images: Path | None = None) -> Source:
    """Recognise a file, a dataset's folder, or a folder that wraps exactly one dataset."""
    with _readable(path):
        if not path.exists():
            raise DatasetError(f"{path}: there is no such file or folder. Check the path.")
        if not (path.is_dir() or path.is_file()):
            raise DatasetError(f"{path}: this is a pipe or a device. Give a file or a folder.")
        if images and not images.is_dir():
            raise DatasetError(f"{images}: this is not a folder. Give the pictures' folder.")
        source = _recognise_here(path, images) or _recognise_below(path, images)
        for file in source.files:
            file.open("rb").close()
    return replace(source, path=path, images=images)


def _recognise_here(path: Path, images: Path | None) -> Source | None:
    return next(filter(None, (module.recognise(path, images) for module in _FORMATS)), None)


def _recognise_below(path: Path, images: Path | None) -> Source:
    level = [path] if path.is_dir() else []
    found: dict[Path, Source] = {}
    for _ in range(_WRAPPER_DEPTH):
        children = [child for folder in level for child in entries(folder, "*/")][:_MAX_FOLDERS]
        found |= {child: source for child in children if (source := _recognise_here(child, images))}
        level = [child for child in children if child not in found]
    if len(found) > 1:
        names = ", ".join(child.relative_to(path).as_posix() for child in list(found)[:12])
        raise DatasetError(f"{path}: it holds several datasets ({names}). Name those to open.")
    if not found:
        if path.is_file() and path.name.endswith((".zip", ".tar", ".tar.gz", ".tgz")):
            raise DatasetError(f"{path}: this is an archive. Unpack it, and give the folder.")
        empty = path.is_file() and not path.stat().st_size
        raise DatasetError(
            f"{path}: {'the file is empty' if empty else 'no dataset was recognised'}. "
            f"Give one of these, or its folder: {'; '.join(m.LOOKS_FOR for m in _FORMATS)}."
        )
    [source] = found.values()
    return replace(source, name=dataset_name(path))


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatasetError(
            f"{error.filename or path}: it cannot be read ({error.strerror}). "
            "Check the path and its permissions."
        ) from error
