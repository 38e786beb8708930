"""Recognise unpacked zips and exported images among a dataset's own files.

An unpacked zip has no mark, nor has a contact sheet of version 0.1.0, so their layout is used.
"""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..storage.decoding import IMAGE_SUFFIXES
from .classification.pixel_arrays import ORIGINS
from .export_marks import is_export
from .naming import is_shown

_ZIP_LAYOUTS = (
    ("annotations",),
    ("data.yaml", "labels"),
    ("Annotations", "JPEGImages"),
    ("classes.txt",),
)
_HEAD_BYTES = 4096
# The first row of a contact sheet, which is of the colour #14161b, under each of PNG's filters.
_SHEET_ROW = re.compile(rb"[\0\2](\x14\x16\x1b){700}|[\1\4]\x14\x16\x1b\0{2097}")


def is_exported_picture(file: str) -> bool:
    """Return whether a file is a PNG that was exported."""
    return file.lower().endswith(".png") and (is_export(Path(file)) or _is_contact_sheet(file))


def _is_contact_sheet(file: str) -> bool:
    with suppress(OSError, zlib.error):
        if Path(file).is_file():
            with Path(file).open("rb") as stream:
                head = stream.read(_HEAD_BYTES)
            if head[37:43] == b"IDAT\x78\x01":  # the pixels come first, at the quickest compression
                rows = zlib.decompressobj().decompress(head[41:], _HEAD_BYTES)
                return bool(_SHEET_ROW.match(rows))
    return False


def is_export_folder(folder: Path, around: Path | None = None) -> bool:
    """Return whether a folder is an unpacked zip, or holds nothing but exports.

    A zip of photos unpacks to a folder like any dataset's. It counts if the zip still lies beside
    it, or if all its images are copies of others in the folder `around`.
    """
    if os.path.lexists(folder / ORIGINS) or _holds_only_exports(folder):
        return True
    if not (around and any(_has_all(folder, names) for names in _ZIP_LAYOUTS)):
        return False
    if is_export(folder.with_name(f"{folder.name}.zip")):
        return True
    own = {_name_and_size(file) for file in _images(folder)}
    names = {name for name, _ in own}
    others = (file for file in _images(around, without=folder) if file.name in names)
    return bool(own) and own <= set(map(_name_and_size, others))


def _has_all(folder: Path, names: tuple[str, ...]) -> bool:
    return all(os.path.lexists(folder / name) for name in names)


def _holds_only_exports(folder: Path) -> bool:
    with suppress(OSError), os.scandir(folder) as listing:
        files = (entry.path for entry in listing if is_shown(entry.name))
        are_exports = (is_exported_picture(file) or is_export(Path(file)) for file in files)
        return next(are_exports, False) and all(are_exports)
    return False


def _images(top: Path, without: Path | None = None) -> Iterator[Path]:
    for parent, folders, names in os.walk(top):
        folders[:] = [name for name in folders if Path(parent, name) != without]
        yield from (Path(parent, name) for name in names if name.lower().endswith(IMAGE_SUFFIXES))


def _name_and_size(file: Path) -> tuple[str, int]:
    with suppress(OSError):
        return file.name, file.stat().st_size
    return file.name, -1
