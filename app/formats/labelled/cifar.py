"""CIFAR-10 and CIFAR-100: the binary version or the Python one, in a folder or an archive."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from ...core.index import Index
from ...core.records import RecordWriter
from ...core.selection import Selection
from ...core.source import Source, Subset
from ...core.splits import Finding, Rows, Split
from ...errors import DatasetError, OutputError
from ...progress import Progress
from ..broken_files import BrokenFiles
from ..naming import dataset_name, entries
from ..packed import ORIGINS, by_file, origins, packed_fields
from . import cifar_archive
from .batches import DOWNLOAD_AGAIN, Batch, Classes, check_packed_size, groups_of, packed_splits
from .cifar_files import BATCH_RECORDS, KINDS, Kind, Label, read_batch, read_names, split_of
from .class_names import in_order

LOOKS_FOR = "CIFAR's data_batch_N and test_batch, or train and test: .bin, pickled, or its .tar.gz"

_Contents = Callable[[bool, Progress], Iterator[tuple[Path, bytes]]]
"""Gives each list of names and, if asked, each batch, with its bytes."""


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a CIFAR batch or a folder of them, or None."""
    whole = path.is_dir()
    folder, files = (path, entries(path, "[dt]*")) if whole else (path.parent, [path])
    for binary, kind in product((True, False), KINDS):
        if batches := [file for file in files if _is_batch(kind, binary, file)]:
            break
    else:
        if whole or path.suffix != ".bin":
            return None
        kind, binary, batches = _kind_by_size(path), True, [path]
    files = [*batches, *filter(Path.is_file, (folder / name for name in kind.lists(binary)))]
    name = dataset_name(folder, None if whole else split_of(path.name))
    return _source(kind, name, folder, files, partial(_contents, kind, files), whole)


def recognise_archive(file: Path, look_inside: bool) -> Source | None:
    """Return the source for CIFAR's archive, known by its name or, if asked, its members."""
    kind = cifar_archive.kind_by_content(file) if look_inside else None
    if not (kind := kind or cifar_archive.kind_by_name(file)):
        return None
    contents = partial(cifar_archive.contents, kind, file)
    name = re.sub(r"\.t(ar|gz).*", "", file.name, flags=re.I)
    return _source(kind, name, file.parent, [file], contents, whole=True)


def _source(
    kind: Kind, name: str, folder: Path, files: list[Path], contents: _Contents, whole: bool
) -> Source:
    return Source(
        format=kind.format,
        name=name,
        root=folder,
        files=files,
        read=partial(_read, kind, files[0], contents, whole),
        as_folder=partial(_as_folder, kind, contents),
    )


def _is_batch(kind: Kind, binary: bool, file: Path) -> bool:
    if not (kind.has_batch(file.name) and (file.suffix == ".bin") == binary and file.is_file()):
        return False
    if binary or "batch" in file.name or file.with_name(kind.meta).is_file():
        return True
    with file.open("rb") as stream:  # any file may be called `train` or `test`
        return stream.read(1) == b"\x80"


def _kind_by_size(file: Path) -> Kind:
    size = file.stat().st_size
    for kind in KINDS:
        if size % kind.record_bytes == 0:
            return kind
    raise DatasetError(
        f"{file}: its {size:,} bytes are no multiple of a CIFAR-10 record (3,073 bytes) or a "
        "CIFAR-100 record (3,074). If it is CIFAR, download it again."
    )


def _contents(
    kind: Kind, files: list[Path], batches: bool, progress: Progress
) -> Iterator[tuple[Path, bytes]]:
    for done, file in enumerate(files):
        if batches or kind.has_list(file.name):
            progress(f"reading {file.name}", done / len(files))
            check_packed_size(file, file.stat().st_size)
            yield file, file.read_bytes()


def _read(
    kind: Kind,
    first: Path,
    contents: _Contents,
    whole: bool,
    records: RecordWriter,
    progress: Progress,
) -> list[Split]:
    batches: list[Batch] = []
    lists: dict[Label, list[str]] = {}
    present, broken = [], BrokenFiles(first.parent)
    for file, content in contents(True, progress):
        present.append(file.name)
        if kind.has_list(file.name):
            lists |= read_names(kind, file, content)
        else:
            in_archive = file.parent == first  # which is one file, and is refused as one
            with broken.skipping(None if in_archive else file):
                batches.append(read_batch(kind, file, content))
    broken.refuse_unless(bool(batches))
    if not batches:
        raise DatasetError(f"{first}: it holds none of {kind.title}'s batches. {DOWNLOAD_AGAIN}")
    batches.sort(key=lambda batch: (len(batch.file), batch.file))

    binary = batches[0].file.endswith(".bin")
    splits = packed_splits(first.parent, batches, _classes(kind, binary, lists, batches), records)
    splits[0].findings += broken.findings
    suffix = ".bin" if binary else ""
    usual = [name + suffix for name in kind.batches if whole] + kind.lists(binary)
    if absent := [name for name in usual if name not in present]:
        message = f"{kind.title} also has {', '.join(absent)}. Put them with the rest to use them."
        splits[0].findings.append(Finding("missing-files", "warning", message))
    return splits


def _classes(
    kind: Kind, binary: bool, lists: dict[Label, list[str]], batches: list[Batch]
) -> Classes:
    def named(label: Label) -> Classes:
        expected = max(label.count, *(int(b.fields[label.key].max()) + 1 for b in batches))
        return in_order(lists.get(label, []), label.list_name if binary else kind.meta, expected)

    levels = list(map(named, kind.labels))
    return Classes(
        levels[-1].names or {number: str(number) for number in range(kind.labels[-1].count)},
        groups_of(batches, levels[0].names),
        [finding for level in levels for finding in level.findings],
    )


def _as_folder(kind: Kind, contents: _Contents, selection: Selection, progress: Progress) -> Subset:
    """Write the binary version. Each image stays in the batch that it came from."""
    index = selection.index
    batches = {
        _usual_name(kind, home): rows for home, rows in by_file(index, selection.items).items()
    }
    lists = {
        label.list_name: [f"{name}\n".encode() for name in names]
        for file, content in contents(False, progress)
        for label, names in read_names(kind, file, content).items()
    }
    files = {name: _batch(kind, index, rows) for name, rows in batches.items()}
    return Subset({**files, **lists, ORIGINS: origins(index, batches)})


def _usual_name(kind: Kind, name: str) -> str:
    """Return an official name for a batch, since a folder is recognised only by those."""
    if not kind.has_batch(name):
        name = kind.batches[-1 if split_of(name) == "test" else 0]
    return f"{name.removesuffix('.bin')}.bin"


def _batch(kind: Kind, index: Index, rows: Rows) -> Iterator[bytes]:
    labels = np.array([[own[k.key] for k in kind.labels] for own in packed_fields(index, rows)])
    if len(wrong := rows[(labels != labels.astype(np.uint8)).any(axis=1)]):
        raise OutputError(
            f"{index.item_id(wrong[0])} has a label outside 0 to 255, which CIFAR's binary version "
            "cannot hold. Filter by category to leave such images out."
        )

    def chunk(start: int) -> bytes:
        assert index.pixels is not None
        part = slice(start, start + BATCH_RECORDS)
        planes = index.pixels[rows[part]].transpose(0, 3, 1, 2).reshape(len(rows[part]), -1)
        return np.hstack([labels[part].astype(np.uint8), planes]).tobytes()

    return map(chunk, range(0, len(rows), BATCH_RECORDS))
