"""MNIST and the datasets like it as CSV: a row for each image, and a column for each pixel."""

import re
from collections.abc import Iterator
from math import isqrt
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core.source import Source
from ...core.splits import Finding, Rows
from ...errors import DatasetError
from ...progress import Progress
from ..naming import entries
from ..sidecar_labels.labels import number
from ..sidecar_labels.reader import MAX_FINDINGS, left_out
from ..tables import files
from .idx import IdxFiles, turned
from .pixel_arrays import Batch, Pixels, check_sides

LOOKS_FOR = "MNIST as CSV: label,pixel0,pixel1,… or rows of 785 numbers"
_PIXEL = re.compile(r"(pixel|px|pix)[-_ ]?\d+|\d+x\d+", re.I)
_LABEL = ("label", "labels", "class", "target", "digit", "y")
_LEAST_PIXELS = 64
_MNIST_PIXELS = 784
_MAX_OPENED = 24
_BLOCK = 4 << 20  # bytes that are read at a time


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for such a CSV or a folder of them, or None."""
    whole, found = path.is_dir(), dict[str, dict[str, Path]]()
    for file in entries(path, "*.[cCtT][sS][vV]")[:_MAX_OPENED] if whole else [path]:
        if file.suffix.lower() not in (".csv", ".tsv") or not file.is_file():
            continue
        if header := _header(files.start_of(file)):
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

    def read(self, file: Path, progress: Progress) -> Iterator[Batch]:
        """An image goes by its row's number, so each run of sound rows is a batch."""
        pair = next(pair for pair in self.pairs if pair.images == file)
        pixels, labels, lines, faults = _read(file)
        findings = [left_out(faults[line], line) for line in sorted(faults)[:MAX_FINDINGS]]
        if len(faults) > MAX_FINDINGS:
            findings.append(
                Finding("bad-record", "error", f"In all, {len(faults):,} are left out.")
            )
        if labels is None:
            message = "The images have no labels. Add a column named label."
            findings.append(Finding("missing-labels", "warning", message))
        skipped = np.searchsorted(sorted(faults), lines)
        for rows in np.split(np.arange(len(lines)), np.flatnonzero(np.diff(skipped)) + 1):
            part, numbers = slice(rows[0], rows[-1] + 1), rows + skipped[rows]
            own = None if labels is None else labels[part]
            fields = {"index": numbers} | ({} if own is None else {"label": own})
            images = turned(pair.prefix, pixels[part])
            yield Batch(pair.split, file.name, images, own, fields, int(numbers[0]), findings)
            findings = []


def _read(file: Path) -> tuple[Pixels, Rows | None, NDArray[np.int64], dict[int, str]]:
    """Return the sound rows' images, labels and lines, and the fault of each other line."""
    if not (header := _header(text := files.start_of(file))):
        raise DatasetError(f"{file}: it has changed while it was read. Open it again.")
    row, places, label = header
    blocks, faults = [], dict[int, str]()
    for table, lines, bad in files.cells_in(
        file, row.separator, row.cells, text[: row.end], _BLOCK
    ):
        faults |= dict.fromkeys(bad, f"The row does not have the table's {len(row.cells)} cells")
        if not len(table):
            continue
        if not label and len(places) == _MNIST_PIXELS + 1:  # a corner is mostly 0, unlike a label
            first, last = (np.nan_to_num(_numbers(table.column(places[k]))) for k in (0, -1))
            is_last = (
                2 * np.count_nonzero(first) < np.count_nonzero(last)
                and np.percentile(last, 99) < 100
            )
            label = [places.pop(-1 if is_last else 0)]
        values = np.array([_numbers(table.column(place)) for place in (*places, *label)]).T
        shades, classes = values[:, : len(places)], values[:, len(places) :]
        is_whole = (classes == np.rint(classes)) & (abs(classes) < 1 << 24)
        fits = np.hstack([(shades >= 0) & (shades <= 255), is_whole])
        for k in np.flatnonzero(~(is_sound := fits.all(axis=1))):
            place = [*places, *label][fits[k].argmin()]
            wanted = "a class's number" if place in label else "a number from 0 to 255"
            faults[int(lines[k])] = f"Column {place + 1} of the row is not {wanted}"
        shades = shades[is_sound]
        scale = 255 if shades.max(initial=0) <= 1 else 1
        own = np.rint(shades * scale).astype(np.uint8)
        blocks.append((own, scale, classes[is_sound].astype(np.int32), lines[is_sound]))
    if not any(len(own) for own, *_ in blocks):
        cause = f"line {min(faults):,}: {faults[min(faults)]}" if faults else "it has no rows"
        raise DatasetError(f"{file}: {cause}. Check that it is the right file.")
    parts, scales, labels, all_lines = zip(*blocks, strict=True)
    # The values are fractions only if those of every block are.
    pixels = np.concatenate(
        [own // (k // min(scales)) for own, k in zip(parts, scales, strict=True)]
    )
    for shape in ((isqrt(len(places)),) * 2, (*(isqrt(len(places) // 3),) * 2, 3)):
        if np.prod(shape) == len(places):
            check_sides(file, (shape[0], shape[1]))
            numbers = np.concatenate(labels).ravel() if label else None
            return pixels.reshape(-1, *shape), numbers, np.concatenate(all_lines), faults
    raise DatasetError(f"{file}: its {len(places):,} pixels make no square. Save it as .npz.")


def _numbers(column: pa.ChunkedArray) -> NDArray[np.float32]:
    try:
        return np.asarray(column.cast(pa.float32()))
    except pa.ArrowInvalid:
        return np.array([number(own.replace(",", ".")) for own in column.to_pylist()], np.float32)
