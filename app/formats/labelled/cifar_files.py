"""The files of CIFAR-10 and CIFAR-100, in the binary version and the Python one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...core.splits import Rows
from ...errors import DatasetError
from ..naming import NO_SPLIT, split_in
from ..text import decode_text
from .batches import DOWNLOAD_AGAIN, Batch, class_numbers
from .class_names import lines_of
from .pickles import Pickled

BATCH_RECORDS = 10_000
_PIXEL_BYTES = 3 * 32 * 32
_NUMBERED = re.compile(r"data_batch_(\d{1,4})(?:\.bin)?")


@dataclass(frozen=True)
class Label:
    """One level of labels: CIFAR-10's only one, or CIFAR-100's coarse or fine one."""

    key: str  # a pickle has the labels under `{key}s`, and their names under `{key}_names`
    list_name: str  # the binary version's file of names
    count: int


@dataclass(frozen=True)
class Kind:
    """The names of the files of CIFAR-10 or of CIFAR-100, and the form of their records."""

    format: str
    title: str
    batches: tuple[str, ...]  # the binary version adds .bin
    meta: str  # the Python version's file of names
    labels: tuple[Label, ...]  # as a binary record starts with them; the last is the class

    @property
    def record_bytes(self) -> int:
        return len(self.labels) + _PIXEL_BYTES

    def has_batch(self, name: str) -> bool:
        numbered = len(self.labels) == 1 and _NUMBERED.fullmatch(name)
        return name.removesuffix(".bin") in self.batches or bool(numbered)

    def lists(self, binary: bool) -> list[str]:
        """Return the names of the files that name the classes, in either version."""
        return [label.list_name for label in self.labels] if binary else [self.meta]

    def has_list(self, name: str) -> bool:
        return name == self.meta or name in self.lists(binary=True)


KINDS = (
    Kind(
        "cifar10",
        "CIFAR-10",
        (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"),
        "batches.meta",
        (Label("label", "batches.meta.txt", 10),),
    ),
    Kind(
        "cifar100",
        "CIFAR-100",
        ("train", "test"),
        "meta",
        (
            Label("coarse_label", "coarse_label_names.txt", 20),
            Label("fine_label", "fine_label_names.txt", 100),
        ),
    ),
)


def split_of(name: str) -> str:
    """Return the split of a batch, by the name of its file."""
    return "train" if _NUMBERED.fullmatch(name) else split_in(Path(name).stem) or NO_SPLIT


def read_batch(kind: Kind, file: Path, content: bytes) -> Batch:
    """Decode one batch, which is binary if its name ends in `.bin` and otherwise pickled."""
    if not content:
        raise DatasetError(f"{file}: the file is empty. {DOWNLOAD_AGAIN}")
    read = _binary if file.suffix == ".bin" else _pickled
    planes, fields = read(kind, file, content)
    pixels = planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    numbered = _NUMBERED.fullmatch(file.name)
    # An image keeps its official number when an earlier batch is absent.
    earlier = int(numbered[1]) - 1 if numbered and len(pixels) == BATCH_RECORDS else 0
    labels = fields[kind.labels[-1].key].astype(np.int32)
    return Batch(split_of(file.name), file.name, pixels, labels, fields, earlier * BATCH_RECORDS)


def _binary(kind: Kind, file: Path, content: bytes) -> tuple[NDArray[np.uint8], Mapping[str, Rows]]:
    if len(content) % kind.record_bytes:
        raise DatasetError(
            f"{file}: its {len(content):,} bytes are no multiple of a {kind.title} record's "
            f"{kind.record_bytes:,}, so it is cut off or not {kind.title}. {DOWNLOAD_AGAIN}"
        )
    rows = np.frombuffer(content, np.uint8).reshape(-1, kind.record_bytes)
    return rows[:, len(kind.labels) :], {each.key: rows[:, k] for k, each in enumerate(kind.labels)}


def _pickled(
    kind: Kind, file: Path, content: bytes
) -> tuple[NDArray[np.uint8], Mapping[str, Rows]]:
    pickled = Pickled(content, file)
    planes = pickled.numbers("data")
    if planes.dtype != np.uint8 or planes.shape[1:] != (_PIXEL_BYTES,) or not len(planes):
        raise DatasetError(
            f'{file}: its "data" are {planes.dtype} in the shape {planes.shape}, but '
            f"{kind.title} has rows of {_PIXEL_BYTES:,} uint8. Use the official files."
        )
    return planes, {
        label.key: class_numbers(pickled.numbers(f"{label.key}s"), len(planes), file, '"data"')
        for label in kind.labels
    }


def read_names(kind: Kind, file: Path, content: bytes) -> dict[Label, list[str]]:
    """Return the class names that a file gives, for each level of labels that it covers."""
    if file.name == kind.meta:
        pickled = Pickled(content, file)
        return {label: pickled.names(f"{label.key}_names", most=256) for label in kind.labels}
    [label] = (label for label in kind.labels if label.list_name == file.name)
    return {label: lines_of(decode_text(content, file))}
