"""NumPy's archives: Keras's `mnist.npz`, and KMNIST's and K49's pairs of them."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ...core.source import Source
from ...core.splits import Finding, Rows
from ...errors import DatasetError
from ...words import counted, some_of
from ..archives import damaged, explaining_damage
from ..naming import entries, split_in, split_rank
from .pairs import Pair, PairedFiles
from .pixel_arrays import Pixels, Written, check_array_size, class_numbers

LOOKS_FOR = "Keras's mnist.npz, or KMNIST's *-imgs.npz and *-labels.npz"
CODES = "unread-arrays"
_HALF = re.compile(r"(.*[-._]|)(imgs|images|labels)(?: ?\(\d+\))?\.npz", re.I)
_BAD_HEADER = (TypeError, SyntaxError, TokenError, OverflowError)  # as NumPy's parser raises them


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
    return _NpzFiles.among(folder, found, whole)


def recognise_file(file: Path, asked: bool) -> Source | None:
    """Return the source for one archive with `x_train`, `y_train` and so on, or None."""
    try:
        with explaining_damage(file), ZipFile(file) as archive:
            names = list(_members(archive))
    except DatasetError:
        if "mnist" in file.name.lower():
            raise
        return None
    splits = {name[2:] for name in names if name == f"x_{split_in(name[2:])}"}
    pairs = [
        Pair(f"{file.stem}-{k}-", file, file if f"y_{k}" in names else None, (f"x_{k}", f"y_{k}"))
        for k in sorted(splits, key=lambda split: (split_rank(split), split))
    ]
    read, findings = {key for pair in pairs for key in pair.keys}, []
    if unread := [name for name in names if name not in read]:
        message = (
            f"{counted(len(unread), 'array')} left out ({some_of(unread)}). Only x_ and y_ with a "
            "split's name are read, as in x_train and y_train; rename any that holds a split."
        )
        findings.append(Finding("unread-arrays", "warning", message, file=file.name))
    return _NpzFiles.of(file.parent, file.stem, pairs, findings) if pairs else None


class _NpzFiles(PairedFiles):
    def read_images(self, pair: Pair) -> Pixels:
        pixels = _read_array(pair.images, key := pair.keys[0])
        pixels = pixels[..., 0] if pixels.shape[3:] == (1,) else pixels
        if pixels.dtype != np.uint8 or pixels.ndim < 3 or pixels.shape[3:] not in ((), (3,)):
            raise DatasetError(
                f"{pair.images}: {key or pair.images.name} is {pixels.dtype} in the shape "
                f"{pixels.shape}. Save the images as uint8, in the shape (N, height, width) or "
                "(N, height, width, 3)."
            )
        if not pixels.size:
            raise damaged(pair.images, f"{key or pair.images.name} holds no images")
        return pixels

    def read_labels(self, pair: Pair, file: Path, count: int) -> tuple[Rows, Rows]:
        values = _read_array(file, pair.keys[1])
        labels = class_numbers(values, count, file, pair.keys[0] or pair.images.name)
        return labels, labels

    def write_images(self, prefix: str, pixels: Pixels, rows: Rows) -> Written:
        return f"{prefix}imgs.npz", _npz(pixels, rows), rows

    def write_labels(self, prefix: str, labels: Rows) -> Written:
        return f"{prefix}labels.npz", _npz(labels, np.arange(len(labels))), []


def _members(archive: ZipFile) -> dict[str, str]:
    return {name.removesuffix(".npy").lower(): name for name in archive.namelist()}


def _read_array(file: Path, key: str | None) -> NDArray[Any]:
    """The array of that name, or the only one. Its header is checked before anything is made."""
    quiet = warnings.catch_warnings(action="ignore", category=DeprecationWarning)
    with explaining_damage(file, *_BAD_HEADER), ZipFile(file) as archive, quiet:
        # A damaged header is refused below, and numpy reads Python 2's well.
        warnings.filterwarnings("ignore", "invalid |.*created on Python 2")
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
                problem = f"{key} is pickled, and loading that could run code"
                raise DatasetError(f"{file}: {problem}. Save it as an array of numbers.")
            check_array_size(file, math.prod(shape) * element.itemsize, max(shape[:1], default=0))
            stream.seek(0)
            array: NDArray[Any] = npy.read_array(stream, allow_pickle=False)
            if stream.read(1):  # which also has zipfile test the checksum
                raise damaged(file, f"{key} holds more than its header promises")
            return array


def _npz(array: NDArray[Any], rows: Rows) -> Iterator[bytes]:
    np.savez(file := io.BytesIO(), array[rows])
    yield file.getvalue()
