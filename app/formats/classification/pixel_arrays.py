"""What CIFAR, MNIST and Parquet share: many images in one array, each with one label."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core.index import Index
from ...core.records import RecordWriter
from ...core.splits import Category, Finding, Items, Rows, Split
from ...errors import DatasetError
from ...words import readable
from ..naming import split_rank

DOWNLOAD_AGAIN = "Download it again."
NO_LABEL = -1
MAX_ARRAY_BYTES = 2 << 30  # EMNIST's largest file, unpacked, has 0.5 GiB
MAX_IMAGES = 2_000_000  # EMNIST's largest file has 697,932
MAX_ARRAY_SIDE = 512  # pixels; the grid receives hundreds of such images as one sheet
ORIGINS = "original_ids.csv"


@dataclass(frozen=True)
class Batch:
    """The images of one file."""

    split: str
    file: str
    pixels: NDArray[np.uint8]  # (N, H, W) or (N, H, W, 3)
    labels: Rows | None  # the class numbers
    fields: Mapping[str, Rows]  # the labels as the file has them, for the raw records
    first: int = 0  # its first image's number, where earlier files may be absent
    findings: Sequence[Finding] = ()  # whose items are rows of this batch


@dataclass(frozen=True)
class Classes:
    """Names and groups by class number. Without names, any number is a class."""

    names: Mapping[int, str] = field(default_factory=dict)
    groups: Mapping[int, str] = field(default_factory=dict)
    findings: Sequence[Finding] = ()


def check_array_size(file: object, size: int, count: int = 0) -> None:
    """Refuse a file whose bytes or number of records would not fit in memory."""
    for number, limit, unit in (size, MAX_ARRAY_BYTES, "bytes"), (count, MAX_IMAGES, "records"):
        if number > limit:
            raise DatasetError(
                f"{file}: its data take {number:,} {unit}, past the limit of {limit:,}. "
                "If the file is damaged, download it again; if not, open a part of it."
            )


def check_sides(file: object, height: int, width: int) -> None:
    """Refuse images that are too large to be held in the index."""
    if max(height, width) > MAX_ARRAY_SIDE:
        raise DatasetError(
            f"{file}: its images are {width}×{height}, past the limit of {MAX_ARRAY_SIDE} px "
            "a side for images in one file. Save them as files, in a folder for each class."
        )


def class_numbers(values: NDArray[Any], count: int, file: object, images: str) -> Rows:
    """Return one label for each of `count` images, from a list or a column of whole numbers.

    `file` and `images` are what an error calls the labels and the images.
    """
    if values.dtype.kind not in "uifb" or values.ndim == 0 or values.size != len(values):
        raise DatasetError(
            f"{file}: its labels are {values.dtype} in the shape {values.shape}. "
            "Save them as one whole number an image."
        )
    if len(values) != count:
        raise DatasetError(
            f"{file}: it has {len(values):,} labels, but {images} has {count:,} images. "
            "Use the images and labels of one split."
        )
    with np.errstate(invalid="ignore"):
        labels = values.ravel().astype(np.int32)
    if len(wrong := np.flatnonzero(labels != values.ravel())):
        raise DatasetError(
            f"{file}: label {wrong[0]:,} is {values.ravel()[wrong[0]]}, which is no class's "
            "number. Save the labels as one whole number an image."
        )
    return labels


def used_numbers(batches: Sequence[Batch]) -> set[int]:
    """Return the class numbers that some image has."""
    labels = (batch.labels for batch in batches if batch.labels is not None)
    return {number for own in labels for number in np.unique(own).tolist()} - {NO_LABEL}


def groups_of(batches: Sequence[Batch], names: Mapping[int, str]) -> dict[int, str]:
    """Name each of CIFAR-100's fine classes' group, by its images' coarse label."""
    return {
        fine: names.get(coarse, str(coarse))
        for batch in batches
        if batch.labels is not None and "coarse_label" in batch.fields
        for fine, coarse in zip(
            batch.labels.tolist(), batch.fields["coarse_label"].tolist(), strict=True
        )
        if coarse != NO_LABEL
    }


def splits_of_batches(
    folder: Path, batches: Sequence[Batch], classes: Classes, records: RecordWriter
) -> list[Split]:
    """Join the batches into splits, whose images are named `split/number`."""
    first = batches[0]
    for batch in batches:
        if batch.pixels.shape[1:] != first.pixels.shape[1:]:
            raise DatasetError(
                f"{folder / batch.file}: its images are {_shape(batch)}, but those of "
                f"{first.file} are {_shape(first)}. Open each file by itself."
            )
    by_split: dict[str, list[Batch]] = {}
    for batch in sorted(batches, key=lambda batch: split_rank(batch.split)):
        by_split.setdefault(batch.split, []).append(batch)
    numbers = sorted(used_numbers(batches).union(classes.names))
    splits = [_split(own, numbers, classes, records) for own in by_split.values()]
    splits[0].findings += classes.findings
    return splits


def _shape(batch: Batch) -> str:
    _, height, width, *channels = batch.pixels.shape
    return f"{width}×{height}{' in colour' if channels else ''}"


def _split(
    batches: list[Batch], numbers: list[int], classes: Classes, records: RecordWriter
) -> Split:
    indices: list[int] = []
    findings: list[Finding] = []
    name, following = batches[0].split, 0
    for batch in batches:
        findings += (
            replace(f, item=None if f.item is None else f.item + len(indices), file=batch.file)
            for f in [*batch.findings, *_unknown_labels(batch, classes)]
        )
        start = max(following, batch.first)
        following = start + len(batch.pixels)
        indices += range(start, following)

    labels = np.concatenate(
        [np.full(len(b.pixels), NO_LABEL) if b.labels is None else b.labels for b in batches]
    )
    unlabelled = labels == NO_LABEL
    categories = [
        Category(str(k), classes.names.get(k, str(k)), classes.groups.get(k, "")) for k in numbers
    ]
    rows = np.searchsorted(numbers, labels)
    rows[unlabelled] = NO_LABEL
    if 0 < (count := int(unlabelled.sum())) < len(labels):
        message = (
            f"The label -1 is read as no label (images like this: {count:,}). "
            "If it is a class, number the classes from 0."
        )
        findings.append(Finding("missing-labels", "warning", message, int(unlabelled.argmax())))
    # Left to itself, NumPy would keep CIFAR's order of planes, which is very slow to write out.
    pixels = np.empty((len(labels), *batches[0].pixels.shape[1:]), np.uint8)
    np.concatenate([batch.pixels for batch in batches], out=pixels)
    fields = [own for batch in batches for own in _fields(batch)]
    items = array_items(name, indices, pixels, None if unlabelled.all() else rows, fields, records)
    return Split(name, batches[0].file, categories, items, findings=findings, pixels=pixels)


def _unknown_labels(batch: Batch, classes: Classes) -> list[Finding]:
    if batch.labels is None or not classes.names:
        return []
    findings = []
    for row in np.flatnonzero(~np.isin(batch.labels, [*classes.names, NO_LABEL])).tolist():
        message = (
            f"Record {row} of {batch.file} has the label {batch.labels[row]}, which is none of "
            f"the {len(classes.names)} classes. Correct the label or the list of names."
        )
        findings.append(Finding("unknown-label", "error", message, row))
    return findings


def _fields(batch: Batch) -> Iterator[dict[str, object]]:
    keys, columns = ("index", *batch.fields), [own.tolist() for own in batch.fields.values()]
    for values in zip(range(len(batch.pixels)), *columns, strict=True):
        yield {"file": readable(batch.file), **dict(zip(keys, values, strict=True))}


def array_items(
    split: str,
    numbers: Sequence[int],
    pixels: NDArray[np.uint8],
    labels: Rows | None,
    fields: Sequence[dict[str, object]],
    records: RecordWriter,
) -> Items:
    """Make items named `split/number`, whose raw records are `fields`."""
    record_numbers, _ = records.add([msgspec.json.encode(record) for record in fields])
    return Items(
        source_ids=pa.array([f"{split}/{number}" for number in numbers], pa.string()),
        sizes_wh=np.tile([pixels.shape[2], pixels.shape[1]], (len(pixels), 1)),
        records=record_numbers,
        labels=labels,
    )


def item_records(index: Index, rows: Rows) -> list[dict[str, Any]]:
    """Return the `fields` that `array_items` was given for these items."""
    numbers = index.items["record"].take(rows).to_pylist()
    return [msgspec.json.decode(index.record(number)) for number in numbers]


def by_file(index: Index, rows: Rows) -> dict[str, Rows]:
    """Group items by the `file` in their fields."""
    homes = np.array([fields["file"] for fields in item_records(index, rows)])
    return {home: rows[homes == home] for home in np.unique(homes).tolist()}


def origins(index: Index, files: Mapping[str, Rows]) -> pa.Table:
    """Tabulate the IDs that a subset's images had. An ID is an index in a file, so it changes."""
    items = index.items.select(["id", "category"]).take(np.concatenate(list(files.values())))
    return pa.table(
        {
            "file": [name for name, rows in files.items() for _ in rows],
            "index": np.concatenate([np.arange(len(rows)) for rows in files.values()]),
            "id": items["id"],
            "category": items["category"],
        }
    )
