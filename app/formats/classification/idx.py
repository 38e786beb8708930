"""The IDX files of MNIST and the datasets like it, plain or compressed."""

import math
import re
import struct
from collections.abc import Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.source import Source
from ...core.splits import Rows
from ..archives import damaged, decompressed, explaining_damage
from ..export_marks import is_export_folder
from ..naming import entries, first_entries, is_split_folder, subfolders
from .pairs import Pair, PairedFiles
from .pixel_arrays import Pixels, Written, check_array_size, class_numbers

LOOKS_FOR = "MNIST's *-images-idx3-ubyte and *-labels-idx1-ubyte, plain, .gz or .xz"
CODES = "bad-class-names extra-class-names unknown-label"
_NAME = re.compile(
    r"(.*?)(images|labels)[-._]idx\d[-._](?:ubyte|int)(?: ?\(\d+\))?(?:\.[gx]z)?", re.I
)
_ELEMENTS = {0x08: ">u1", 0x0C: ">i4"}
_MOST_BESIDE = 1000
_MAX_COLUMNS = 64  # QMNIST's labels have 8


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for an IDX file or a folder of them, or None."""
    asked = _NAME.fullmatch(path.name)
    if path.is_file() and not asked:
        return None
    folder = path.parent if asked else path
    if asked and _NAME.fullmatch(folder.name):  # Kaggle puts each file in a folder of its name
        folder = folder.parent

    found: dict[str, dict[str, Path]] = {}
    splits = filter(is_split_folder, [] if asked else subfolders(folder))
    # A crowded split holds images, and listing a million of them would delay every opening.
    small = (each for each in splits if len(first_entries(each, 2 * _MOST_BESIDE)) <= _MOST_BESIDE)
    folders = [folder, *filterfalse(is_export_folder, small)]
    for entry in (entry for each in folders for entry in entries(each, "*[iI][dD][xX]*")):
        for file in entries(entry, "*") if entry.is_dir() else [entry]:
            if _NAME.fullmatch(entry.name) and (name := _NAME.fullmatch(file.name)):
                prefix = name[1] or ("" if entry.parent == folder else f"{entry.parent.name}-")
                found.setdefault(prefix, {}).setdefault(name[2].lower(), file)
    if asked and asked[1] in found:
        found = {asked[1]: found[asked[1]] | ({asked[2].lower(): path} if path.is_file() else {})}
    return IdxFiles.among(folder, found, whole=not asked) if found else None


class IdxFiles(PairedFiles):
    def read_images(self, pair: Pair) -> Pixels:
        return turned(pair.prefix, _read_array(pair.images, "images", magics=[0x803]))

    def read_labels(self, pair: Pair, file: Path, count: int) -> tuple[Rows, Rows]:
        table = _read_array(file, "labels", magics=[0x801, 0xC01, 0xC02])
        columns = table.reshape(len(table), -1)  # QMNIST has the class first, and then more
        if (width := columns.shape[1]) > _MAX_COLUMNS:
            raise damaged(
                file, f"each label has {width:,} columns, past the limit of {_MAX_COLUMNS}"
            )
        return class_numbers(columns[:, 0], count, file, pair.images.name), table

    def write_images(self, prefix: str, pixels: Pixels, rows: Rows) -> Written:
        return f"{prefix}images-idx3-ubyte", _idx(turned(prefix, pixels), rows), rows

    def write_labels(self, prefix: str, labels: Rows) -> Written:
        small = labels.ndim == 1 and (labels == labels.astype(np.uint8)).all()
        ending, element = ("ubyte", ">u1") if small else ("int", ">i4")
        content = _idx(labels.astype(element), np.arange(len(labels)))
        return f"{prefix}labels-idx{labels.ndim}-{ending}", content, []


def turned(prefix: str, pixels: Pixels) -> Pixels:
    """EMNIST stores its images column by column."""
    return pixels.transpose(0, 2, 1) if prefix.lower().startswith("emnist") else pixels


def _read_array(path: Path, what: str, magics: list[int]) -> NDArray[Any]:
    """A magic number's last two bytes are the type of the elements and the number of axes."""
    with explaining_damage(path), path.open("rb") as file:
        magic = (stream := decompressed(file)).read(4)
        if len(magic) < 4 or int.from_bytes(magic) not in magics:
            start = f"starts with 0x{magic.hex()}" if magic else "is empty"
            raise damaged(path, f"the file {start}, but IDX {what} start with {magics[0]:#010x}")
        shape = struct.unpack(f">{magic[3]}I", stream.read(4 * magic[3]))
        element = np.dtype(_ELEMENTS[magic[2]])
        size = math.prod(shape) * element.itemsize
        check_array_size(path, size, shape[0])
        content = stream.read(size + 1)
    if len(content) != size:
        promise = f"its header promises {shape[0]:,} {what} in {size:,} bytes"
        held = "more" if len(content) > size else f"only {len(content):,}"
        raise damaged(path, f"{promise}, but it holds {held}")
    if not size:
        raise damaged(path, f"it holds no {what}")
    return np.frombuffer(content, element).reshape(shape)


def _idx(array: NDArray[Any], rows: Rows, step: int = 10_000) -> Iterator[bytes]:
    code = next(code for code, element in _ELEMENTS.items() if array.dtype == element)
    yield struct.pack(f">2x2B{array.ndim}I", code, array.ndim, len(rows), *array.shape[1:])
    for start in range(0, len(rows), step):
        yield array[rows[start : start + step]].tobytes()
