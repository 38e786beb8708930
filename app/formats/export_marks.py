"""How a file or a folder is known to be an export of ours.

An unpacked zip has no mark, nor has a contact sheet of version 0.1.0, so their layout is used.

An export in a dataset's folder never takes the dataset's place, and never joins it as a split, a
class or an image. It opens when it is named, or where a folder holds nothing else.
"""

import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from ..storage.decoding import IMAGE_SUFFIXES
from .naming import is_shown
from .text import head_of

ORIGINS = "original_ids.csv"  # in a subset of MNIST, CIFAR or Parquet
EDITS_FILE = "edits.json"  # in an export of an edited dataset
EDITS_MEMBERS = ("edits", "edited_images", "edited_objects")  # of that file, or of a JSON export
MARK = "Anchorscope"  # a zip's comment, and a PNG's "Software"
_PNG_MARK = f"tEXtSoftware\0{MARK}".encode()
_JSON_MARK = re.compile(rb'"anchorscope"\s*:\s*"export [0-9a-f]{8}"')
_JSON_END = b',\n"anchorscope": "export %08x"}\n'  # with the checksum of all that comes before
_SEARCHED_BYTES = 4096
# Version 0.1.0 wrote no mark, so its JSON is known by its line breaks.
_OLD_JSON_START = re.compile(
    rb'\{"info": \{\}, "licenses": \[\],\n"categories": \[\n|\{(?:"[^\n]+,\n)?"images": \[\n\{'
)
_OLD_JSON_ENDS = (b"\n]}\n", b"\n]}}}\n")
_MAX_HEADER = 16 << 20  # LVIS's categories take 0.3 MB
_FIRST_COLUMNS = [
    ["id", "source_id", "item", "item_source_id"],
    ["id", "source_id", "split", "file_name"],
    ["id", "split", "file_name", "label"],
    ["id", "split", "label", "category"],
    ["id", "verdict", "cause", "best_iou"],
    ["id", "outcome", "score", "item"],
]
_ZIP_LAYOUTS = (
    ("annotations",),
    ("data.yaml", "labels"),
    ("Annotations", "JPEGImages"),
    ("classes.txt",),
)
# The first row of a contact sheet, which is of the colour #14161b, under each of PNG's filters.
_SHEET_ROW = re.compile(rb"[\0\2](\x14\x16\x1b){700}|[\1\4]\x14\x16\x1b\0{2097}")


def is_export(file: Path) -> bool:
    """Return whether Anchorscope wrote a file. It may have been reformatted or edited since."""
    suffix = file.suffix.lower()
    with suppress(OSError, ValueError):
        if suffix in (".json", ".csv", ".parquet", ".png", ".zip") and file.is_file():
            with file.open("rb") as stream:
                return _has_mark(stream, suffix)
    return False


def _has_mark(stream: IO[bytes], suffix: str) -> bool:
    if suffix == ".png":
        return _PNG_MARK in stream.read(100)
    if suffix == ".csv":
        names = stream.readline(200).decode().split(",")
        return any(names[:4] == [f'"{name}"' for name in own] for own in _FIRST_COLUMNS)
    if suffix == ".parquet":
        from pyarrow import parquet

        names = parquet.read_schema(stream).names
        return names[:4] in _FIRST_COLUMNS and "image" not in names
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _SEARCHED_BYTES))
    end = stream.read()
    if suffix == ".zip":
        return end.endswith(MARK.encode())
    stream.seek(0)
    start = stream.readline(_MAX_HEADER if end.endswith(_OLD_JSON_ENDS) else _SEARCHED_BYTES)
    start += stream.read(_SEARCHED_BYTES)
    if end.endswith(_OLD_JSON_ENDS) and _OLD_JSON_START.match(start):
        return True
    # The mark is the last member, or the first once the keys are sorted. PowerShell writes UTF-16.
    return bool(_JSON_MARK.search((start + end).replace(b"\0", b"")))


def with_json_mark(chunks: Iterable[bytes], members: Mapping[str, object]) -> Iterator[bytes]:
    """Add some members and the mark to a JSON object, whose last chunk ends with its brace."""
    checksum, last = 0, b""
    for chunk in chunks:
        yield last
        checksum, last = zlib.crc32(last, checksum), chunk
    more = f",\n{json.dumps(members)[1:-1]}" if members else ""
    yield (last := last.rstrip().removesuffix(b"}") + more.encode())
    yield _JSON_END % zlib.crc32(last, checksum)


def is_untouched_json(file: Path) -> bool:
    """Return whether a file is a JSON export, byte for byte as it was written."""
    checksum, left = 0, file.stat().st_size - len(_JSON_END % 0)
    with file.open("rb") as stream:
        while left > 0 and (chunk := stream.read(min(left, 1 << 20))):
            checksum, left = zlib.crc32(chunk, checksum), left - len(chunk)
        return stream.read() == _JSON_END % checksum


def is_exported_picture(file: str) -> bool:
    """Return whether a file is a PNG that was exported."""
    is_png = file.lower().endswith(".png") and os.path.isfile(file)  # noqa: PTH113
    head = head_of(file, _SEARCHED_BYTES) if is_png else b""
    with suppress(zlib.error):
        if head[37:43] == b"IDAT\x78\x01":  # the pixels come first, at the quickest compression
            return bool(_SHEET_ROW.match(zlib.decompressobj().decompress(head[41:], 4096)))
    return _PNG_MARK in head[:100]


def is_export_folder(folder: Path, around: Path | None = None) -> bool:
    """Return whether a folder is an unpacked zip, or holds nothing but exports.

    A zip of photos unpacks to a folder like any dataset's. It counts if the zip still lies beside
    it, or if all its images are copies of others in the folder `around`.
    """
    if os.path.lexists(folder / ORIGINS) or _holds_only_exports(folder):
        return True
    has_layout = (all(os.path.lexists(folder / name) for name in own) for own in _ZIP_LAYOUTS)
    if not (around and any(has_layout)):
        return False
    if is_export(folder.with_name(f"{folder.name}.zip")):
        return True
    own = {_name_and_size(file) for file in _images(folder)}
    names = {name for name, _ in own}
    others = (file for file in _images(around, without=folder) if file.name in names)
    return bool(own) and own <= set(map(_name_and_size, others))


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
