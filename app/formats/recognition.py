"""Find the format of the dataset at a path."""

from dataclasses import replace
from pathlib import Path

from ..core.source import Source
from ..errors import DatasetError
from ..words import readable
from .registry import EARLY_FORMATS, is_exported, recognise_here
from .stray_files import past_stray_files
from .text import explaining_os_errors
from .unread_files import with_most_images


def recognise(path: Path, images: Path | None = None) -> Source:
    """Recognise a file, a dataset's folder, or a folder that wraps exactly one dataset."""
    with explaining_os_errors(path):
        if not path.exists():
            raise DatasetError(f"{path}: there is no such file or folder. Check the path.")
        if not (path.is_dir() or path.is_file()):
            raise DatasetError(f"{path}: this is a pipe or a device. Give a file or a folder.")
        if images and not images.is_dir():
            raise DatasetError(f"{images}: this is not a folder. Give their folder, zip or tar.")
        source = recognise_here(path, images)
        if not source or (path.is_dir() and is_exported(source)):
            from .searching import search

            source = search(path, images, exported=source)
        if path.is_dir():
            source = past_stray_files(path, with_most_images(source, images), images)
        for file in source.files:
            file.open("rb").close()
    return replace(source, name=readable(source.name), path=path, images=images)


def recognise_early(path: Path, images: Path | None) -> Source | None:
    """Do as `recognise` does, but return None unless the path is one of `EARLY_FORMATS`."""
    with explaining_os_errors(path):
        source = recognise_here(path, images, EARLY_FORMATS)
        if not source or (path.is_dir() and is_exported(source)):
            return None
        return recognise(path, images)
