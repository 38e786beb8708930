"""Annotations in a dataset's folder that are not read, so that none is passed over in silence."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..core.source import Source
from .export_marks import is_export
from .naming import is_shown, is_tool_folder

_DEPTH = 3
_MAX_FOLDERS = 60
_MAX_ENTRIES = 200  # of each folder, since one may hold a million images
_MAX_OPENED = 3  # files of each suffix in a folder
_NUMBER = rb"[ \t]+[01]?\.?\d+(?:[eE]-\d+)?"
_SIGNS = {  # by suffix: the format, and how its files begin
    ".yaml": ("yolo", re.compile(rb"^names *:", re.M)),
    ".txt": ("yolo", re.compile(rb"\A(?:\xef\xbb\xbf)?\d+(?=[ \t]+0?\.)(?:%s){4}" % _NUMBER)),
    ".xml": ("voc", re.compile(rb"<annotation[\s>]")),
    ".json": ("coco", re.compile(rb'"(?:images|annotations|licenses)"\s*:\s*\[')),
}


def with_other_formats(source: Source, image_count: int) -> Source:
    """Add a file of each other format, or other dataset, in a folder to the alternatives.

    Where that format has files for more images than were read, this is logged too, for the commands
    that show no notice.
    """
    if not source.path.is_dir() or source.format not in ("coco", "yolo", "voc"):
        return source
    samples = [each for each in _annotation_files(source.path) if _is_unread(source, *each)]
    found: dict[str, Path] = {}
    for format, file in samples:
        found.setdefault(format, file)
    # One more file may be the list of classes.
    larger = (
        each
        for each in samples
        if each[0] != source.format and _count_like(each[1]) > image_count + 1
    )
    for format, file in islice(larger, 1):
        logging.getLogger("anchorscope").warning(
            f"{source.path} is opened as {source.format.upper()}, but {file.parent.name} has "
            f"{format.upper()} labels for more images. To open those, give {found[format]}."
        )
    return replace(source, alternatives=[*dict.fromkeys([*source.alternatives, *found.values()])])


def _is_unread(source: Source, format: str, file: Path) -> bool:
    """A file of the dataset's own format is unread if it is of another dataset, further down."""
    if format != source.format:
        return True
    known = [*source.files, *source.alternatives]
    if format == "voc":
        from .sidecar_labels.folders import is_usual

        top = file.relative_to(source.path).parts[0]
        return source.path == source.root and top != file.name and not is_usual(top)
    return file.suffix.lower() != ".txt" and not any(
        each.parent == file.parent or each in file.parents for each in known
    )


def _annotation_files(root: Path) -> Iterator[tuple[str, Path]]:
    """Yield a sample, the nearest first, each with its format."""
    level, left = [root], _MAX_FOLDERS
    for _ in range(_DEPTH):
        below: list[Path] = []
        for folder in level:
            folders, files = _first_entries(folder)
            below += [each for each in folders if not is_tool_folder(each.name)]
            for suffix, (format, start) in _SIGNS.items():
                own = [file for file in files if file.lower().endswith(suffix)][:_MAX_OPENED]
                matching = (file for file in map(Path, own) if start.search(_head(file)))
                yield from ((format, file) for file in islice(matching, 1) if not is_export(file))
        level = below[:left]
        left -= len(level)


def _first_entries(folder: Path) -> tuple[list[Path], list[str]]:
    with suppress(OSError), os.scandir(folder) as listing:
        first = [entry for entry in islice(listing, _MAX_ENTRIES) if is_shown(entry.name)]
        folders = sorted(Path(entry) for entry in first if entry.is_dir())
        return folders, sorted(entry.path for entry in first if entry.is_file())
    return [], []


def _head(file: Path) -> bytes:
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(4096)
    return b""


def _count_like(file: Path) -> int:
    return sum(name.endswith(file.suffix) for name in os.listdir(file.parent))  # noqa: PTH208
