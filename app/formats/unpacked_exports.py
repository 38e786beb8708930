"""Know an export among a dataset's own files where it is an unpacked zip, or a picture.

Version 0.1.0 marked neither, so those are known by their looks.
"""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..dataset.decoding import IMAGE_SUFFIXES
from .export_marks import is_export
from .naming import entries, is_shown

FOLDER_MARK = ".anchorscope-export"  # a file at the top of a zip
_OWN_FILES = (FOLDER_MARK, "original_ids.csv")
_ZIP_LAYOUTS = (("data.yaml", "labels"), ("Annotations", "JPEGImages"), ("classes.txt",))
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

    An unmarked zip of YOLO, VOC or class folders looks like any such dataset. It counts if its
    images are copies of some, but not all, of those that lie elsewhere in the folder `around`.
    """
    if any(os.path.lexists(folder / name) for name in _OWN_FILES) or _holds_only_exports(folder):
        return True
    if os.path.isdir(folder / "annotations"):  # noqa: PTH112
        files = entries(folder / "annotations", "*.json")
        if files and all(map(is_export, files)):
            return True
    has_layout = any(all(os.path.lexists(folder / n) for n in names) for names in _ZIP_LAYOUTS)
    if not (around and has_layout and (own := set(_images(folder)))):
        return False
    return own < set(_images(around, without=folder))


def _holds_only_exports(folder: Path) -> bool:
    with suppress(OSError), os.scandir(folder) as listing:
        files = (entry.path for entry in listing if is_shown(entry.name))
        verdicts = (is_exported_picture(file) or is_export(Path(file)) for file in files)
        return next(verdicts, False) and all(verdicts)
    return False


def _images(top: Path, without: Path | None = None) -> Iterator[tuple[str, int]]:
    """Yield each image's name, and its size in bytes."""
    for parent, folders, names in os.walk(top):
        folders[:] = [name for name in folders if Path(parent, name) != without]
        for name in names:
            if name.lower().endswith(IMAGE_SUFFIXES):
                with suppress(OSError):
                    yield name, Path(parent, name).stat().st_size
