"""The IDX files of MNIST and the datasets like it, plain or compressed."""

import gzip
import lzma
import math
import re
import struct
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.source import Source
from ...core.splits import Rows
from ...errors import DatasetError
from ..naming import entries, first_entries, is_split_folder, subfolders
from ..text import head_of
from ..unpacked_exports import is_export_folder
from .pairs import NO_LABELS, Files, Pair, pair_up, source_of
from .pixel_arrays import DOWNLOAD_AGAIN, Batch, check_array_size, check_sides, class_numbers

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
    if not found:
        return None
    pairs, others, findings = pair_up(found)
    return source_of(folder, pairs, _read_pair, _write_pair, others, findings, whole=not asked)


def _turned(prefix: str, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """EMNIST stores its images column by column."""
    return pixels.transpose(0, 2, 1) if prefix.lower().startswith("emnist") else pixels


def _read_pair(pair: Pair) -> Batch:
    # A magic number's last two bytes are the type of the elements and the number of axes.
    pixels = _turned(pair.prefix, _read_array(pair.images, "images", magics=[0x803]))
    check_sides(pair.images, *pixels.shape[1:])
    if pair.labels is None:
        return Batch(pair.split, pair.images.name, pixels, None, {}, findings=[NO_LABELS])
    table = _read_array(pair.labels, "labels", magics=[0x801, 0xC01, 0xC02])
    columns = table.reshape(len(table), -1)  # QMNIST has the class first, and then more
    if columns.shape[1] > _MAX_COLUMNS:
        raise DatasetError(
            f"{pair.labels}: each label has {columns.shape[1]:,} columns, past the limit of "
            f"{_MAX_COLUMNS}. {DOWNLOAD_AGAIN}"
        )
    labels = class_numbers(columns[:, 0], len(pixels), pair.labels, pair.images.name)
    return Batch(pair.split, pair.images.name, pixels, labels, {"label": table})


def _opened(path: Path) -> BufferedIOBase:
    """Decompress by content, not by name: browsers unpack some downloads but keep the .gz."""
    if (start := head_of(path, 2)) == b"\x1f\x8b":
        return gzip.open(path)
    return lzma.open(path) if start == b"\xfd7" else path.open("rb")


def _read_array(path: Path, what: str, magics: list[int]) -> NDArray[Any]:
    try:
        with _opened(path) as stream:
            magic = stream.read(4)
            if len(magic) < 4 or int.from_bytes(magic) not in magics:
                start = f"starts with 0x{magic.hex()}" if magic else "is empty"
                raise DatasetError(
                    f"{path}: the file {start}, but IDX {what} start with {magics[0]:#010x}. "
                    f"{DOWNLOAD_AGAIN}"
                )
            shape = struct.unpack(f">{magic[3]}I", stream.read(4 * magic[3]))
            element = np.dtype(_ELEMENTS[magic[2]])
            size = math.prod(shape) * element.itemsize
            check_array_size(path, size, shape[0])
            content = stream.read(size + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, struct.error) as error:
        raise DatasetError(
            f"{path}: the file is cut off or damaged ({error}). {DOWNLOAD_AGAIN}"
        ) from error
    if len(content) != size:
        held = "more" if len(content) > size else f"only {len(content):,}"
        raise DatasetError(
            f"{path}: its header promises {shape[0]:,} {what} in {size:,} bytes, "
            f"but it holds {held}. {DOWNLOAD_AGAIN}"
        )
    if not size:
        raise DatasetError(f"{path}: it holds no {what}. {DOWNLOAD_AGAIN}")
    return np.frombuffer(content, element).reshape(shape)


def _write_pair(prefix: str, pixels: NDArray[np.uint8], rows: Rows, labels: Rows | None) -> Files:
    files: Files = {f"{prefix}images-idx3-ubyte": _idx(_turned(prefix, pixels), rows)}
    if labels is not None:
        small = labels.ndim == 1 and (labels == labels.astype(np.uint8)).all()
        ending, element = ("ubyte", ">u1") if small else ("int", ">i4")
        name = f"{prefix}labels-idx{labels.ndim}-{ending}"
        files[name] = _idx(labels.astype(element), np.arange(len(rows)))
    return files


def _idx(array: NDArray[Any], rows: Rows, step: int = 10_000) -> Iterator[bytes]:
    code = next(code for code, element in _ELEMENTS.items() if array.dtype == element)
    yield struct.pack(f">2x2B{array.ndim}I", code, array.ndim, len(rows), *array.shape[1:])
    for start in range(0, len(rows), step):
        yield array[rows[start : start + step]].tobytes()
