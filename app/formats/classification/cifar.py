"""CIFAR-10 and CIFAR-100: the binary version, the Python version, and their archives."""

import gzip
import re
import tarfile
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from io import BufferedIOBase
from itertools import product
from pathlib import Path, PurePosixPath
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray

from ...core.index import Index
from ...core.records import RecordWriter
from ...core.selection import Selection
from ...core.source import Source, Subset
from ...core.splits import Finding, Rows, Split
from ...errors import DatasetError, OutputError
from ...progress import Progress, no_progress
from ..naming import NO_SPLIT, dataset_name, entries, split_in
from ..text import decode_text, head_of
from ..unread_files import BrokenFiles
from .class_names import in_order, lines_of
from .pickles import Pickled
from .pixel_arrays import (
    DOWNLOAD_AGAIN,
    ORIGINS,
    Batch,
    Classes,
    by_file,
    check_array_size,
    class_numbers,
    groups_of,
    item_records,
    origins,
    splits_of_batches,
)

LOOKS_FOR = "CIFAR's data_batch_N and test_batch, or train and test: .bin, pickled, or its .tar.gz"
BATCH_RECORDS = 10_000
_PIXEL_BYTES = 3 * 32 * 32
_NUMBERED = re.compile(r"data_batch_(\d{1,4})(?:\.bin)?")
MAX_UNPACKED_BYTES = 1 << 30  # the official ones have 0.2 GiB
MAX_MEMBERS = 200  # the official ones have under 10
_MAX_HEADER_BYTES = 1 << 15  # tarfile reads a header whole, whatever length it claims
_NAME = re.compile(r"(?:cifar[-_]?(100|10)(?!\d))?.*\.(?:tar|tgz|tar(?: ?\(\d+\))?\.gz)", re.I)
_DAMAGE = (tarfile.TarError, EOFError, OSError, zlib.error, ValueError, IndexError, RecursionError)
_Contents = Callable[[bool, Progress], Iterator[tuple[Path, bytes]]]
"""Gives each list of names and, if asked, each batch, with its bytes."""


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


def recognise_file(file: Path, asked: bool) -> Source | None:
    """Return the source for CIFAR's archive, known by its name or, if asked, its members."""
    kind = _kind_by_content(file) if asked else None
    if not (kind := kind or _kind_by_name(file)):
        return None
    contents = partial(_archive_contents, kind, file)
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
    is_certain = binary or "batch" in file.name or file.with_name(kind.meta).is_file()
    return is_certain or head_of(file, 1) == b"\x80"  # any file may be called `train` or `test`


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
            check_array_size(file, file.stat().st_size)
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
            lists |= _read_names(kind, file, content)
        else:
            in_archive = file.parent == first  # which is one file, and is refused as one
            with broken.skipping(None if in_archive else file):
                batches.append(_read_batch(kind, file, content))
    broken.refuse_unless(bool(batches))
    if not batches:
        raise DatasetError(f"{first}: it holds none of {kind.title}'s batches. {DOWNLOAD_AGAIN}")
    batches.sort(key=lambda batch: (len(batch.file), batch.file))

    binary = batches[0].file.endswith(".bin")
    splits = splits_of_batches(
        first.parent, batches, _classes(kind, binary, lists, batches), records
    )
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


def split_of(name: str) -> str:
    """Return the split of a batch, by the name of its file."""
    return "train" if _NUMBERED.fullmatch(name) else split_in(Path(name).stem) or NO_SPLIT


def _read_batch(kind: Kind, file: Path, content: bytes) -> Batch:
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


def _read_names(kind: Kind, file: Path, content: bytes) -> dict[Label, list[str]]:
    """Return the class names that a file gives, for each level of labels that it covers."""
    if file.name == kind.meta:
        pickled = Pickled(content, file)
        return {label: pickled.names(f"{label.key}_names", most=256) for label in kind.labels}
    [label] = (label for label in kind.labels if label.list_name == file.name)
    return {label: lines_of(decode_text(content, file))}


class _Metered:
    """A stream that refuses to be read past `allowed`."""

    def __init__(self, stream: BufferedIOBase) -> None:
        self._stream = stream
        self.allowed = _MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        if self._stream.tell() > self.allowed:
            raise tarfile.ReadError("a header or the padding is too long")
        return self._stream.read(size)


def _kind_by_name(file: Path) -> Kind | None:
    """Return the dataset that a name like `cifar-10-python.tar.gz` stands for, or None."""
    named = _NAME.fullmatch(file.name)
    return next((kind for kind in KINDS if named and kind.format == f"cifar{named[1]}"), None)


def _kind_by_content(file: Path) -> Kind | None:
    """Tell a renamed archive by its members. Those after the first large one are not seen."""
    if not _NAME.fullmatch(file.name):
        return None
    with suppress(DatasetError), closing(_members(file, no_progress)) as members:
        for member, _ in members:
            name = PurePosixPath(member.name).name
            for kind in KINDS:
                if member.isfile() and kind.has_batch(name):
                    return kind
            if member.size > 1 << 20:
                break
    return None


def _archive_contents(
    kind: Kind, archive: Path, batches: bool, progress: Progress
) -> Iterator[tuple[Path, bytes]]:
    """Yield the lists of names and, if asked, the batches, as if the archive were a folder."""
    seen = set()
    for member, read in _members(archive, progress):
        name = PurePosixPath(member.name).name
        if member.isfile() and (kind.has_list(name) or (batches and kind.has_batch(name))):
            if name.removesuffix(".bin") in seen:
                raise DatasetError(
                    f"{archive}: it holds {name} twice. Unpack it, and give one of its folders."
                )
            seen.add(name.removesuffix(".bin"))
            yield archive / name, read()


def _members(
    archive: Path, progress: Progress
) -> Generator[tuple[tarfile.TarInfo, Callable[[], bytes]], None, None]:
    def read(member: tarfile.TarInfo) -> bytes:
        with _explained(archive):
            return cast(IO[bytes], tar.extractfile(member)).read()

    with _explained(archive), archive.open("rb") as file:
        # Browsers unpack some downloads but keep the .gz.
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        metered, size, unpacked = _Metered(stream), archive.stat().st_size, 0
        with tarfile.open(fileobj=cast(IO[bytes], metered), mode="r|") as tar:
            for count, member in enumerate(tar, 1):
                unpacked += abs(member.size)
                _check_limits(archive, count, unpacked)
                progress(f"reading {archive.name}", file.tell() / size)
                metered.allowed = member.offset_data + member.size + _MAX_HEADER_BYTES
                yield member, partial(read, member)
        metered.allowed += 1 << 24
        while metered.read(1 << 20):  # gzip's checksum comes last
            pass


def _check_limits(archive: Path, count: int, size: int) -> None:
    for number, limit, unit in (size, MAX_UNPACKED_BYTES, "bytes"), (count, MAX_MEMBERS, "files"):
        if number > limit:
            raise DatasetError(
                f"{archive}: it unpacks to over the limit of {limit:,} {unit}, which CIFAR does "
                "not. If you trust it, unpack it and give the folder."
            )


@contextmanager
def _explained(archive: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DatasetError(
            f"{archive}: the archive is cut off or damaged ({error}). {DOWNLOAD_AGAIN}"
        ) from error


def _as_folder(kind: Kind, contents: _Contents, selection: Selection, progress: Progress) -> Subset:
    """Write the binary version. Each image stays in the batch that it came from."""
    index = selection.index
    batches = {
        _usual_name(kind, home): rows for home, rows in by_file(index, selection.items).items()
    }
    lists = {
        label.list_name: [f"{name}\n".encode() for name in names]
        for file, content in contents(False, progress)
        for label, names in _read_names(kind, file, content).items()
    }
    files = {name: _batch(kind, index, rows) for name, rows in batches.items()}
    return Subset({**files, **lists, ORIGINS: origins(index, batches)})


def _usual_name(kind: Kind, name: str) -> str:
    """Return an official name for a batch, since a folder is recognised only by those."""
    if not kind.has_batch(name):
        name = kind.batches[-1 if split_of(name) == "test" else 0]
    return f"{name.removesuffix('.bin')}.bin"


def _batch(kind: Kind, index: Index, rows: Rows) -> Iterator[bytes]:
    labels = np.array([[own[k.key] for k in kind.labels] for own in item_records(index, rows)])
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
