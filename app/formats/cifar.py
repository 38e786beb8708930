"""CIFAR-10 and CIFAR-100 in their binary versions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..dataset.dataset import Dataset
from ..dataset.index import Index
from ..dataset.records import RecordWriter
from ..dataset.source import Progress, Source, Subset
from ..dataset.splits import Category, Finding, Rows, Split
from ..errors import DatasetError
from .naming import dataset_name, entries, split_in, stage
from .packed import ORIGINS, check_packed_size, origins, packed_fields, packed_items
from .text import read_text

LOOKS_FOR = "CIFAR's data_batch_N.bin and test_batch.bin, or train.bin and test.bin"
_PIXEL_BYTES = 3 * 32 * 32
_BATCH_RECORDS = 10_000
_BATCH = re.compile(r"data_batch_(\d{1,4})\.bin")


@dataclass(frozen=True)
class _Kind:
    format: str
    title: str
    files: tuple[str, ...]
    labels: dict[str, str]  # each label byte of a record, with the file that names its values
    counts: tuple[int, ...]  # of the values that each label byte takes

    @property
    def record_bytes(self) -> int:
        return len(self.labels) + _PIXEL_BYTES

    def owns(self, file: Path) -> bool:
        return file.name in self.files or (
            len(self.labels) == 1 and bool(_BATCH.fullmatch(file.name))
        )


_KINDS = (
    _Kind(
        "cifar10",
        "CIFAR-10",
        (*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"),
        {"label": "batches.meta.txt"},
        counts=(10,),
    ),
    _Kind(
        "cifar100",
        "CIFAR-100",
        ("train.bin", "test.bin"),
        {"coarse_label": "coarse_label_names.txt", "fine_label": "fine_label_names.txt"},
        counts=(20, 100),
    ),
)


def recognise(path: Path, images: Path | None) -> Source | None:
    whole = path.is_dir()
    if not whole and path.suffix != ".bin":
        return None
    folder, files = (path, entries(path, "*.bin")) if whole else (path.parent, [path])
    kind = next((kind for kind in _KINDS if any(map(kind.owns, files))), None)
    if whole and kind:
        files = sorted(filter(kind.owns, files), key=lambda file: (len(file.name), file.name))
    elif whole:
        return None
    kind = kind or _kind_by_size(path)
    names = [folder / name for name in kind.labels.values() if (folder / name).is_file()]
    return Source(
        format=kind.format,
        name=dataset_name(folder, None if whole else _split_of(path)),
        root=folder,
        files=[*files, *names],
        read=partial(_read, kind, files, whole),
        as_folder=partial(_as_folder, kind, names),
    )


def _kind_by_size(file: Path) -> _Kind:
    size = file.stat().st_size
    for kind in _KINDS:
        if size % kind.record_bytes == 0:
            return kind
    raise DatasetError(
        f"{file}: its {size:,} bytes are no multiple of a CIFAR-10 record (3,073 bytes) or a "
        "CIFAR-100 record (3,074). If it is CIFAR, download it again."
    )


def _split_of(file: Path) -> str:
    return "train" if _BATCH.fullmatch(file.name) else split_in(file.stem) or "all"


def _read(
    kind: _Kind, files: list[Path], whole: bool, records: RecordWriter, progress: Progress
) -> list[Split]:
    folder = files[0].parent
    batches: dict[str, dict[Path, NDArray[np.uint8]]] = {}
    for done, file in enumerate(sorted(files, key=lambda file: stage(_split_of(file)))):
        progress(f"reading {file.name}", done / len(files))
        batches.setdefault(_split_of(file), {})[file] = _read_rows(kind, file)

    width = len(kind.labels)
    labels = np.concatenate([rows[:, :width] for own in batches.values() for rows in own.values()])
    names = [_read_names(folder / name) for name in kind.labels.values()]
    unsure = []
    for place, (list_name, expected) in enumerate(
        zip(kind.labels.values(), kind.counts, strict=True)
    ):
        if len(names[place]) > max(expected, int(labels[:, place].max()) + 1):
            message = (
                f"{list_name} has {len(names[place])} lines for {expected} classes, so "
                "labels are shown "
                "as numbers. Leave one name a line, and nothing else."
            )
            unsure.append(Finding("extra-class-names", "error", message))
            names[place] = []
    named = len(names[-1]) or kind.counts[-1]
    groups = {row[-1]: row[0] for row in labels.tolist()}
    categories = [
        Category(
            str(label),
            _name(names[-1], label),
            _name(names[0], groups[label]) if width == 2 and label in groups else "",
        )
        for label in range(max(named, int(labels[:, -1].max()) + 1))
    ]

    splits = [_split(kind, name, own, categories, named, records) for name, own in batches.items()]
    splits[0].findings += unsure
    absent = [name for name in kind.files if whole and folder / name not in files]
    absent += [name for name in kind.labels.values() if not (folder / name).is_file()]
    if absent:
        message = f"{kind.title} also has {', '.join(absent)}. Put them in this folder to use them."
        splits[0].findings.append(Finding("missing-files", "warning", message))
    return splits


def _split(
    kind: _Kind,
    name: str,
    batches: dict[Path, NDArray[np.uint8]],
    categories: list[Category],
    named: int,
    records: RecordWriter,
) -> Split:
    width = len(kind.labels)
    rows = np.concatenate(list(batches.values()))
    labels = rows[:, width - 1]
    pixels = rows[:, width:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    numbers: list[int] = []
    fields: list[dict[str, object]] = []
    for file, batch in batches.items():
        first = numbers[-1] + 1 if numbers else 0
        if (batch_number := _BATCH.fullmatch(file.name)) and len(batch) == _BATCH_RECORDS:
            # A picture keeps its official number when an earlier batch is absent.
            first = max(first, (int(batch_number[1]) - 1) * _BATCH_RECORDS)
        numbers += range(first, first + len(batch))
        fields += (
            {"file": file.name, "index": index, **dict(zip(kind.labels, values, strict=True))}
            for index, values in enumerate(batch[:, :width].tolist())
        )
    findings = [
        Finding(
            "unknown-label",
            "error",
            f"Record {fields[row]['index']} of {fields[row]['file']} has the label {labels[row]}, "
            f"but there are {named} classes. Correct the label or the list of names.",
            item=row,
        )
        for row in np.flatnonzero(labels >= named).tolist()
    ]
    items = packed_items(name, numbers, pixels, labels, fields, records)
    return Split(
        name, next(iter(batches)).name, categories, items, findings=findings, pixels=pixels
    )


def _read_rows(kind: _Kind, file: Path) -> NDArray[np.uint8]:
    size = file.stat().st_size
    check_packed_size(file, size)
    if not size:
        raise DatasetError(f"{file}: the file is empty. Download it again.")
    if size % kind.record_bytes:
        raise DatasetError(
            f"{file}: its {size:,} bytes are no multiple of a {kind.title} record's "
            f"{kind.record_bytes:,}, so it is cut off or not {kind.title}. Download it again."
        )
    return np.fromfile(file, np.uint8, size).reshape(-1, kind.record_bytes)


def _read_names(file: Path) -> list[str]:
    lines = read_text(file).splitlines() if file.is_file() else []
    return [line.strip() for line in lines if line.strip()]


def _name(names: list[str], label: int) -> str:
    return names[label] if label < len(names) else str(label)


def _as_folder(kind: _Kind, name_lists: list[Path], data: Dataset, progress: Progress) -> Subset:
    """Each picture stays in the batch that it came from."""
    index, rows = data.index, data.selection.items
    homes = np.array([fields["file"] for fields in packed_fields(index, rows)])
    batches = {_usual_name(kind, home): rows[homes == home] for home in np.unique(homes).tolist()}
    return Subset(
        {
            **{name: _batch(kind, index, own) for name, own in batches.items()},
            **{file.name: file for file in name_lists},
            ORIGINS: origins(index, batches),
        }
    )


def _usual_name(kind: _Kind, name: str) -> str:
    """A folder is recognised only by these names."""
    if kind.owns(Path(name)):
        return name
    return kind.files[-1 if _split_of(Path(name)) == "test" else 0]


def _batch(kind: _Kind, index: Index, rows: Rows) -> Iterator[bytes]:
    assert index.pixels is not None
    for start in range(0, len(rows), _BATCH_RECORDS):
        part = rows[start : start + _BATCH_RECORDS]
        labels = [[fields[key] for key in kind.labels] for fields in packed_fields(index, part)]
        planes = index.pixels[part].transpose(0, 3, 1, 2).reshape(len(part), -1)
        yield np.hstack([np.array(labels, np.uint8), planes]).tobytes()
