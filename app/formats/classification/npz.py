"""NumPy's archives: Keras's `mnist.npz`, and KMNIST's and K49's pairs of them."""

import io
import lzma
import math
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ...core.source import Source
from ...core.splits import Finding, Rows
from ...errors import DatasetError
from ...words import counted, some_of
from ..naming import entries, split_in, split_rank
from .pairs import NO_LABELS, Files, Pair, pair_up, source_of
from .pixel_arrays import DOWNLOAD_AGAIN, Batch, check_array_size, check_sides, class_numbers

LOOKS_FOR = "Keras's mnist.npz, or KMNIST's *-imgs.npz and *-labels.npz"
CODES = "unread-arrays"
_HALF = re.compile(r"(.*[-._]|)(imgs|images|labels)(?: ?\(\d+\))?\.npz", re.I)
# All that zipfile and NumPy's parser of headers raise at damage.
_DAMAGE = (BadZipFile, EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError)
_BAD_HEADER = (ValueError, TypeError, SyntaxError, TokenError, OverflowError)


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for one of a pair of archives or a folder of pairs, or None."""
    whole, asked = path.is_dir(), _HALF.fullmatch(path.name)
    if not (whole or asked):
        return None
    folder = path if whole else path.parent
    found: dict[str, dict[str, Path]] = {}
    for file in [*([] if whole else [path]), *entries(folder, "*.[nN][pP][zZ]")]:
        if (name := _HALF.fullmatch(file.name)) and (whole or (asked and name[1] == asked[1])):
            half = "labels" if name[2].lower() == "labels" else "images"
            found.setdefault(name[1], {}).setdefault(half, file)
    if whole and not any("images" in own for own in found.values()):
        return None
    pairs, others, findings = pair_up(found)
    return source_of(folder, pairs, _read_pair, _write_pair, others, findings, whole)


def recognise_file(file: Path, asked: bool) -> Source | None:
    """Return the source for one archive with `x_train`, `y_train` and so on, or None."""
    if file.suffix.lower() != ".npz":
        return None
    try:
        with _opened(file) as archive:
            names = list(_members(archive))
    except DatasetError:
        if "mnist" in file.name.lower():
            raise
        return None
    suffixes = (name.removeprefix("x_") for name in names if name.startswith("x_"))
    splits = {suffix for suffix in suffixes if split_in(suffix) == suffix}
    pairs = [
        Pair(f"{file.stem}-{split}-", file, file if f"y_{split}" in names else None)
        for split in sorted(splits, key=lambda split: (split_rank(split), split))
    ]
    if not pairs:
        return None
    read = {f"{half}_{pair.split}" for pair in pairs for half in "xy"}
    findings = []
    if unread := [name for name in names if name not in read]:
        message = (
            f"{counted(len(unread), 'array')} left out ({some_of(unread)}). Only x_ and y_ with a "
            "split's name are read, as in x_train and y_train; rename any that holds a split."
        )
        findings.append(Finding("unread-arrays", "warning", message, file=file.name))
    source = source_of(file.parent, pairs, _read_keras, _write_pair, findings=findings)
    return replace(source, name=file.stem)


@contextmanager
def _opened(file: Path) -> Iterator[ZipFile]:
    try:
        # NumPy warns of headers that Python 2 wrote, and reads them well.
        with ZipFile(file) as archive, warnings.catch_warnings(action="ignore"):
            yield archive
    except (*_DAMAGE, *_BAD_HEADER) as error:
        raise DatasetError(
            f"{file}: the file is cut off or damaged ({error}). {DOWNLOAD_AGAIN}"
        ) from error


def _members(archive: ZipFile) -> dict[str, str]:
    return {name.removesuffix(".npy").lower(): name for name in archive.namelist()}


def _read_array(file: Path, key: str | None = None) -> NDArray[Any]:
    """The array of that name, or the only one. Its header is checked before anything is made."""
    with _opened(file) as archive:
        members = _members(archive)
        if key is None and len(members) == 1:
            [key] = members
        if key not in members:
            raise DatasetError(
                f"{file}: it holds {len(members)} arrays ({', '.join(list(members)[:8])}), where "
                f"{key or 'one'} was expected. Save it again with just that."
            )
        with archive.open(members[key]) as stream:
            if npy.read_magic(stream) != (1, 0):  # later versions are for arrays with named fields
                raise DatasetError(f"{file}: {key} is no plain array. Save it as one.")
            shape, _, element = npy.read_array_header_1_0(stream)
            if element.hasobject:
                raise DatasetError(
                    f"{file}: {key} is pickled, and loading that could run code. "
                    "Save it as an array of numbers."
                )
            check_array_size(file, math.prod(shape) * element.itemsize, max(shape[:1], default=0))
            stream.seek(0)
            array: NDArray[Any] = npy.read_array(stream, allow_pickle=False)
            if stream.read(1):  # which also has zipfile test the checksum
                raise DatasetError(
                    f"{file}: {key} holds more than its header promises. {DOWNLOAD_AGAIN}"
                )
            return array


def _read_pair(pair: Pair, images_key: str | None = None, labels_key: str | None = None) -> Batch:
    pixels = _read_array(pair.images, images_key)
    images = images_key or pair.images.name
    if pixels.shape[3:] == (1,):
        pixels = pixels[..., 0]
    if pixels.dtype != np.uint8 or pixels.ndim < 3 or pixels.shape[3:] not in ((), (3,)):
        raise DatasetError(
            f"{pair.images}: {images} is {pixels.dtype} in the shape {pixels.shape}. "
            "Save the images as uint8, in the shape (N, height, width) or (N, height, width, 3)."
        )
    if not pixels.size:
        raise DatasetError(f"{pair.images}: {images} holds no images. {DOWNLOAD_AGAIN}")
    check_sides(pair.images, *pixels.shape[1:3])
    if pair.labels is None:
        return Batch(pair.split, pair.images.name, pixels, None, {}, findings=[NO_LABELS])
    labels = class_numbers(_read_array(pair.labels, labels_key), len(pixels), pair.labels, images)
    return Batch(pair.split, pair.images.name, pixels, labels, {"label": labels})


def _read_keras(pair: Pair) -> Batch:
    return _read_pair(pair, f"x_{pair.split}", f"y_{pair.split}")


def _write_pair(prefix: str, pixels: NDArray[np.uint8], rows: Rows, labels: Rows | None) -> Files:
    files: Files = {f"{prefix}imgs.npz": _npz(pixels, rows)}
    if labels is not None:
        files[f"{prefix}labels.npz"] = _npz(labels, np.arange(len(rows)))
    return files


def _npz(array: NDArray[Any], rows: Rows) -> Iterator[bytes]:
    file = io.BytesIO()
    np.savez(file, array[rows])
    yield file.getvalue()
