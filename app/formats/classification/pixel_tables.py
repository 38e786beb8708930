"""MNIST and the datasets like it as CSV: a row for each image, and a column for each pixel."""

import re
from functools import lru_cache
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ...core.source import Source
from ...core.splits import Rows
from ...errors import DatasetError
from ...storage.files import change_stamp
from ..naming import entries
from ..tables import files
from ..text import head_of, read_text
from .idx import IdxFiles, turned
from .pairs import Pair
from .pixel_arrays import Pixels, class_numbers

LOOKS_FOR = "MNIST as CSV: label,pixel0,pixel1,… or rows of 785 numbers"
_PIXEL = re.compile(r"(pixel|px|pix)[-_ ]?\d+|\d+x\d+", re.I)
_LABEL = ("label", "labels", "class", "target", "digit", "y")
_LEAST_PIXELS = 64
_MNIST_PIXELS = 784
_MAX_OPENED = 24


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for such a CSV or a folder of them, or None."""
    whole, found = path.is_dir(), dict[str, dict[str, Path]]()
    for file in entries(path, "*.[cCtT][sS][vV]")[:_MAX_OPENED] if whole else [path]:
        if file.suffix.lower() not in (".csv", ".tsv") or not file.is_file():
            continue
        if header := _header(head_of(file, files.HEAD).decode("utf-8-sig", "replace")):
            _, pixels, labels = header
            has_labels = bool(labels) or len(pixels) == _MNIST_PIXELS + 1
            prefix = re.sub(r"[-_]\d+$", "", file.stem)  # mnist_train_100 goes with mnist_test_10
            prefix = f"{file.stem if f'{prefix}-' in found else prefix}-"
            found[prefix] = {"images": file} | ({"labels": file} if has_labels else {})
    return _CsvFiles.among(path if whole else path.parent, found, whole) if found else None


def _header(text: str) -> tuple[files.Row, list[int], list[int]] | None:
    """Return the first row, and the places of the pixels and of the label, if it is such a table.

    Without a header, the row ends where it starts, and the label's place is not known.
    """
    if not (row := files.first_row(text)) or len(row.cells) < _LEAST_PIXELS:
        return None
    cells = [cell.strip() for cell in row.cells]
    labels = [k for k, cell in enumerate(cells) if cell.lower() in _LABEL][:1]
    pixels = [k for k, cell in enumerate(cells) if _PIXEL.fullmatch(cell)]
    numbers = [k for k, cell in enumerate(cells) if cell.removesuffix(".0").isdecimal()]
    if len(pixels) >= _LEAST_PIXELS or (labels and len(numbers) == _MNIST_PIXELS):
        return row, pixels or numbers, labels
    if len(numbers) == len(cells) - (not cells[-1]) and len(numbers) - _MNIST_PIXELS in (0, 1):
        is_header = cells[:_MNIST_PIXELS] == list(map(str, range(_MNIST_PIXELS)))  # pandas's
        return row._replace(end=row.end if is_header else row.start), numbers, []
    return None


class _CsvFiles(IdxFiles):
    """A subset is written as IDX, which is MNIST's own format."""

    def read_images(self, pair: Pair) -> Pixels:
        return turned(pair.prefix, _read(pair.images, change_stamp(pair.images.stat()))[0])

    def read_labels(self, pair: Pair, file: Path, count: int) -> tuple[Rows, Rows]:
        values = _read(file, change_stamp(file.stat()))[1]
        _read.cache_clear()
        labels = class_numbers(values, count, file, "the table")
        return labels, labels


@lru_cache(1)
def _read(file: Path, stamp: object) -> tuple[Pixels, NDArray[Any]]:
    """Return the images and their labels, which are asked for in turn."""
    text = read_text(file, files.MAX_CSV_BYTES)
    if not (header := _header(text)):
        raise DatasetError(f"{file}: it has changed while it was read. Open it again.")
    row, places, labels = header
    table, lines, bad_rows = files.read_cells(text, row.separator, row.cells, row.end)
    # An image goes by its row's number, so no row can be left out.
    for line in bad_rows:
        raise DatasetError(
            f"{file}: line {line:,} does not have {len(row.cells)} cells. Correct it."
        )
    if not len(table):
        raise DatasetError(f"{file}: it has no rows. Check that it is the right file.")

    def column(place: int) -> NDArray[np.float32]:
        try:
            return np.asarray(table.column(place).cast(pa.float32()))
        except pa.ArrowInvalid:
            is_number = pc.match_substring_regex(table.column(place), files.NUMBER)
            raise _bad_cell(file, lines[np.argmin(is_number)], place, "a number") from None

    if not labels and len(places) == _MNIST_PIXELS + 1:  # a corner is mostly 0, and a label is not
        first, last = column(places[0]), column(places[-1])
        is_last = np.count_nonzero(first) < np.count_nonzero(last) and last.max() < 100
        labels = [places.pop(-1 if is_last else 0)]
    values = np.empty((len(places), len(table)), np.float32)
    for k, place in enumerate(places):
        values[k] = column(place)
        if not (is_pixel := (values[k] >= 0) & (values[k] <= 255)).all():
            raise _bad_cell(file, lines[is_pixel.argmin()], place, "from 0 to 255")
    if values.max() <= 1:
        values *= 255
    pixels = np.rint(values, out=values).astype(np.uint8).T
    for shape in ((isqrt(len(places)),) * 2, (*(isqrt(len(places) // 3),) * 2, 3)):
        if np.prod(shape) == len(places):
            return pixels.reshape(-1, *shape), column(labels[0]) if labels else np.empty(0)
    raise DatasetError(f"{file}: its {len(places):,} pixels make no square. Save it as .npz.")


def _bad_cell(file: Path, line: int, place: int, wanted: str) -> DatasetError:
    return DatasetError(f"{file}: column {place + 1} of line {line:,} is not {wanted}. Correct it.")
