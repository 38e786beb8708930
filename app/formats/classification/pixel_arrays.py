"""What CIFAR, MNIST and Parquet share: many images in one array, each with one label."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ...core.index import Index
from ...core.records import RecordWriter
from ...core.selection import Selection
from ...core.source import Source, Subset
from ...core.splits import Category, Finding, Items, Rows, Split
from ...errors import DatasetError
from ...progress import Progress, part_of
from ...words import pixel_size, readable
from ..export_marks import ORIGINS
from ..naming import split_rank
from ..unread_files import BrokenFiles

NO_LABEL = -1
MAX_ARRAY_BYTES = 2 << 30  # EMNIST's largest file, unpacked, has 0.5 GiB
MAX_IMAGES = 2_000_000  # EMNIST's largest file has 697,932
MAX_ARRAY_SIDE = 512  # pixels; the grid receives hundreds of such images as one sheet

Pixels = NDArray[np.uint8]  # (N, H, W) or (N, H, W, 3)
Written = tuple[str, Iterable[bytes], Sequence[int] | Rows]
"""A subset's file: its name, its content, and the rows of the images in it."""


@dataclass(frozen=True)
class Batch:
    """The images of one file."""

    split: str
    file: str
    pixels: Pixels
    labels: Rows | None  # the class numbers
    fields: Mapping[str, Rows]  # the labels as the file has them, for the raw records
    first: int = 0  # its first image's number, where earlier files may be absent
    findings: Sequence[Finding] = ()  # whose items are rows of this batch


@dataclass
class Classes:
    """The names of classes and of CIFAR-100's groups, by number. Without names, any is a class."""

    names: Mapping[int, str] = field(default_factory=dict)
    groups: Mapping[int, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)


@dataclass
class ArrayDataset(ABC):
    """A dataset in files of arrays. A subclass says how to read and write one such file."""

    folder: Path
    image_files: list[Path]
    other_files: list[Path]  # of labels, and of the names of classes

    @abstractmethod
    def read(self, file: Path, progress: Progress) -> Iterator[Batch]:
        """Decode one of `image_files`. It is left out if the error begins with a file's path."""

    @abstractmethod
    def collect(self, batches: Iterator[Batch]) -> tuple[list[Batch], Classes]:
        """Take the batches as they are read, and name their classes."""

    @abstractmethod
    def write(self, index: Index, rows: Rows) -> Iterator[Written]:
        """Yield the files of a subset."""

    def source(self, format: str, name: str, alternatives: Sequence[Path] = ()) -> Source:
        files = [*dict.fromkeys([*self.image_files, *self.other_files])]
        return Source(
            format, name, self.folder, files, self._splits, self._subset, alternatives=alternatives
        )

    def _batches(self, broken: BrokenFiles, progress: Progress) -> Iterator[Batch]:
        share, is_any_read = 1 / len(self.image_files), False
        for done, file in enumerate(self.image_files):
            (own := part_of(progress, f"reading {file.name}", done * share, share))("", 0)
            with broken.skipping(file, *self.other_files):
                yield from list(self.read(file, own))  # all of a file's batches, or none
                is_any_read = True
        broken.refuse_unless(is_any_read)

    def _splits(self, records: RecordWriter, progress: Progress) -> list[Split]:
        broken = BrokenFiles(self.folder)
        batches, classes = self.collect(self._batches(broken, progress))
        first, by_split = batches[0], dict[str, list[Batch]]()
        for batch in sorted(batches, key=lambda batch: split_rank(batch.split)):
            by_split.setdefault(batch.split, []).append(batch)
            if batch.pixels.shape[1:] != first.pixels.shape[1:]:
                raise DatasetError(
                    f"{self.folder / batch.file}: its images are {_shape(batch)}, but those of "
                    f"{first.file} are {_shape(first)}. Open each file by itself."
                )
        groups = {
            fine: classes.groups.get(coarse, str(coarse))
            for b in batches
            if b.labels is not None and "coarse_label" in b.fields
            for fine, coarse in zip(
                b.labels.tolist(), b.fields["coarse_label"].tolist(), strict=True
            )
            if coarse != NO_LABEL
        }
        numbers = sorted(used_numbers(batches).union(classes.names))
        named = [Category(str(k), classes.names.get(k, str(k)), groups.get(k, "")) for k in numbers]
        splits = [_split(own, named, classes, records) for own in by_split.values()]
        splits[0].findings += [*classes.findings, *broken.findings]
        return splits

    def _subset(self, selection: Selection, progress: Progress) -> Subset:
        return subset_of(selection.index, list(self.write(selection.index, selection.items)))


def check_array_size(file: object, size: int, count: int = 0) -> None:
    """Refuse a file whose bytes or number of records would not fit in memory."""
    for number, limit, unit in (size, MAX_ARRAY_BYTES, "bytes"), (count, MAX_IMAGES, "records"):
        if number > limit:
            raise DatasetError(
                f"{file}: its data take {number:,} {unit}, past the limit of {limit:,}. "
                "If the file is damaged, download it again; if not, open a part of it."
            )


def check_sides(file: object, size_wh: tuple[int, int]) -> None:
    """Refuse images that are too large to be held in the index."""
    if max(size_wh) > MAX_ARRAY_SIDE:
        raise DatasetError(
            f"{file}: its images are {pixel_size(*size_wh)}, past the limit of {MAX_ARRAY_SIDE} "
            "px a side for images in one file. Save them as files, in a folder for each class."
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


def _shape(batch: Batch) -> str:
    _, height, width, *channels = batch.pixels.shape
    return f"{width}×{height}{' in colour' if channels else ''}"


def _split(
    batches: list[Batch], categories: list[Category], classes: Classes, records: RecordWriter
) -> Split:
    """Join one split's batches."""
    numbered: dict[int, dict[str, object]] = {}
    findings: list[Finding] = []
    following = 0
    for batch in batches:
        findings += (
            replace(f, item=None if f.item is None else f.item + len(numbered), file=batch.file)
            for f in [*batch.findings, *_unknown_labels(batch, classes)]
        )
        start, file = max(following, batch.first), readable(batch.file)
        following = start + len(batch.pixels)
        columns = {key: own.tolist() for key, own in batch.fields.items()}
        for k in range(len(batch.pixels)):
            numbered[start + k] = {"file": file, "index": k} | {c: columns[c][k] for c in columns}

    labels = np.concatenate(
        [np.full(len(b.pixels), NO_LABEL) if b.labels is None else b.labels for b in batches]
    )
    unlabelled = labels == NO_LABEL
    rows = np.searchsorted([int(category.source_id) for category in categories], labels)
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
    name = batches[0].split
    items = array_items(name, numbered, pixels, None if unlabelled.all() else rows, records)
    return Split(name, batches[0].file, categories, items, findings=findings, pixels=pixels)


def _unknown_labels(batch: Batch, classes: Classes) -> Iterator[Finding]:
    if batch.labels is not None and classes.names:
        for row in np.flatnonzero(~np.isin(batch.labels, [*classes.names, NO_LABEL])).tolist():
            message = (
                f"Record {row} of {batch.file} has the label {batch.labels[row]}, which is none of "
                f"the {len(classes.names)} classes. Correct the label or the list of names."
            )
            yield Finding("unknown-label", "error", message, row)


def array_items(
    split: str,
    raw: Mapping[int, object],
    pixels: Pixels,
    labels: Rows | None,
    records: RecordWriter,
) -> Items:
    """Make items named `split/number`. `raw` has the raw record for each number."""
    ids = pa.array([f"{split}/{number}" for number in raw], pa.string())
    sizes_wh = np.tile([pixels.shape[2], pixels.shape[1]], (len(pixels), 1))
    numbers, _ = records.add(list(map(msgspec.json.encode, raw.values())))
    return Items(ids, sizes_wh, numbers, labels)


def raw_values(index: Index, rows: Rows, key: str) -> NDArray[Any]:
    """Return one field of these images' raw records, such as `file`, `index` or `label`."""
    numbers = index.items["record"].take(rows).to_pylist()
    return np.array([msgspec.json.decode(index.record(number))[key] for number in numbers])


def by_file(index: Index, rows: Rows) -> dict[str, Rows]:
    """Group images by the file that they came from."""
    homes = raw_values(index, rows, "file")
    return {home: rows[homes == home] for home in np.unique(homes).tolist()}


def subset_of(index: Index, files: Sequence[Written]) -> Subset:
    """Add a table of the IDs that the images had. An ID is an index in a file, so it changes."""
    places = [(name, k, row) for name, _, rows in files for k, row in enumerate(map(int, rows))]
    names, numbers, rows = map(list, zip(*places, strict=True))
    items = index.items.select(["id", "category"]).take(rows)
    origins = pa.table([names, numbers, *items.columns], ["file", "index", "id", "category"])
    return Subset({**{name: content for name, content, _ in files}, ORIGINS: origins})
