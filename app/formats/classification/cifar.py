"""CIFAR-10 and CIFAR-100: the binary version, the Python version, and their archives."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice, product
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from ...core.index import Index
from ...core.source import Source
from ...core.splits import Finding, Rows
from ...errors import DatasetError, OutputError
from ...progress import Progress, no_progress
from ..archives import DAMAGE, damaged, explaining_damage, members
from ..naming import NO_SPLIT, dataset_name, entries, split_in
from ..text import decode_text, head_of
from . import pixel_arrays as arrays
from .class_names import in_order, lines_of
from .pickles import Pickled
from .pixel_arrays import ArrayDataset, Batch, Classes, Written

LOOKS_FOR = "CIFAR's data_batch_N and test_batch, or train and test: .bin, pickled, or its .tar.gz"
BATCH_RECORDS = 10_000
MAX_UNPACKED_BYTES = 1 << 30  # the official ones have 0.2 GiB
MAX_MEMBERS = 200  # the official ones have under 10
_PIXEL_BYTES = 3 * 32 * 32
_NUMBERED = re.compile(r"data_batch_(\d{1,4})(?:\.bin)?")
_ARCHIVE = re.compile(r"(?:cifar[-_]?(100|10)(?!\d))?.*\.(?:tar|tgz|tar(?: ?\(\d+\))?\.gz)", re.I)
_File = tuple[Path, bytes]


class Label(NamedTuple):
    """One level of labels: CIFAR-10's only one, or CIFAR-100's coarse or fine one."""

    key: str  # a pickle has the labels under `{key}s`, and their names under `{key}_names`
    list_name: str  # the binary version's file of names
    classes: int


class Kind(NamedTuple):
    """The names of the files of CIFAR-10 or of CIFAR-100, and the form of their records."""

    format: str
    title: str
    batches: tuple[str, ...]  # the binary version adds .bin
    meta: str  # the Python version's file of names
    labels: tuple[Label, ...]  # as a binary record starts with them; the last is the class

    def has_batch(self, name: str) -> bool:
        numbered = len(self.labels) == 1 and _NUMBERED.fullmatch(name)
        return name.removesuffix(".bin") in self.batches or bool(numbered)

    def lists(self, binary: bool) -> list[str]:
        """Return the names of the files that name the classes, in either version."""
        return [label.list_name for label in self.labels] if binary else [self.meta]


_BATCHES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")
_ONLY = Label("label", "batches.meta.txt", 10)
_COARSE = Label("coarse_label", "coarse_label_names.txt", 20)
_FINE = Label("fine_label", "fine_label_names.txt", 100)
_KINDS = (
    Kind("cifar10", "CIFAR-10", _BATCHES, "batches.meta", (_ONLY,)),
    Kind("cifar100", "CIFAR-100", ("train", "test"), "meta", (_COARSE, _FINE)),
)


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a CIFAR batch or a folder of them, or None."""
    whole = path.is_dir()
    folder, files = (path, entries(path, "[dt]*")) if whole else (path.parent, [path])
    for binary, kind in product((True, False), _KINDS):
        if batches := [file for file in files if _is_batch(kind, binary, file)]:
            break
    else:
        if whole or path.suffix != ".bin":
            return None
        size, binary, batches = path.stat().st_size, True, [path]
        if not (fitting := [k for k in _KINDS if size % (len(k.labels) + _PIXEL_BYTES) == 0]):
            raise DatasetError(
                f"{path}: its {size:,} bytes are no multiple of a CIFAR-10 record (3,073 bytes) or "
                "a CIFAR-100 record (3,074). If it is CIFAR, download it again."
            )
        kind = fitting[0]
    lists = [file for name in kind.lists(binary) if (file := folder / name).is_file()]
    name = dataset_name(folder, None if whole else _split_of(path.name))
    return _Cifar(folder, batches, lists, whole, kind).source(kind.format, name)


def _is_batch(kind: Kind, binary: bool, file: Path) -> bool:
    if not (kind.has_batch(file.name) and (file.suffix == ".bin") == binary and file.is_file()):
        return False
    is_certain = binary or "batch" in file.name or file.with_name(kind.meta).is_file()
    return is_certain or head_of(file, 1) == b"\x80"  # any file may be called `train` or `test`


def recognise_file(file: Path, asked: bool) -> Source | None:
    """Return the source for CIFAR's archive, known by its name or, if asked, its members."""
    if not (named := _ARCHIVE.fullmatch(file.name)):
        return None
    kinds = [kind for kind in _KINDS if kind.format == f"cifar{named[1]}"]
    with suppress(*DAMAGE), closing(members(file)) as listed:
        for member in islice(listed, MAX_MEMBERS if asked else 0):
            name = PurePosixPath(member.name).name
            own = [kind for kind in _KINDS if member.is_file and kind.has_batch(name)]
            if own or member.size > 1 << 20:  # to see further would take long
                kinds = own or kinds
                break
    if not kinds:
        return None
    name = re.sub(r"\.t(ar|gz).*", "", file.name, flags=re.I)
    return _Cifar(file.parent, [file], [], True, kinds[0]).source(kinds[0].format, name)


def _split_of(name: str) -> str:
    return "train" if _NUMBERED.fullmatch(name) else split_in(Path(name).stem) or NO_SPLIT


@dataclass
class _Cifar(ArrayDataset):
    whole: bool  # the folder or the archive was asked for, rather than one batch
    kind: Kind
    archived_lists: dict[Path, bytes] = field(default_factory=dict)  # once the archive is read

    def read(self, file: Path, progress: Progress) -> Iterator[Batch]:
        if _ARCHIVE.fullmatch(file.name):
            yield from (self._batch(*each) for each in self._unpack(file, progress, True))
        else:
            yield self._batch(file, _content_of(file))

    def _unpack(self, archive: Path, progress: Progress, batches: bool) -> Iterator[_File]:
        """Keep the lists of names and, if asked, yield the batches as if it were a folder."""
        kind, seen, unpacked = self.kind, set(), 0
        with explaining_damage(archive):
            for count, member in enumerate(members(archive), 1):
                progress("", min(1, unpacked / archive.stat().st_size))
                unpacked += abs(member.size)
                if unpacked > MAX_UNPACKED_BYTES or count > MAX_MEMBERS:
                    raise DatasetError(
                        f"{archive}: it unpacks to over the limit of {MAX_MEMBERS} files or "
                        f"{MAX_UNPACKED_BYTES:,} bytes, which CIFAR does not. If you trust it, "
                        "unpack it and give the folder."
                    )
                name = PurePosixPath(member.name).name
                is_list = name in (kind.meta, *kind.lists(binary=True))
                if not (member.is_file and (is_list or kind.has_batch(name))):
                    continue
                if name.removesuffix(".bin") in seen:
                    raise DatasetError(
                        f"{archive}: it holds {name} twice. Unpack it, and give one of its folders."
                    )
                seen.add(name.removesuffix(".bin"))
                if is_list:
                    self.archived_lists[archive / name] = member.open().read()
                elif batches:
                    yield archive / name, member.open().read()

    def _batch(self, file: Path, content: bytes) -> Batch:
        """Decode one batch, which is binary if its name ends in `.bin` and otherwise pickled."""
        title, keys = self.kind.title, [label.key for label in self.kind.labels]
        if not content:
            raise damaged(file, "the file is empty")
        if file.suffix == ".bin":
            if len(content) % (length := len(keys) + _PIXEL_BYTES):
                problem = f"its {len(content):,} bytes are no multiple of a {title} record's"
                raise damaged(file, f"{problem} {length:,}, so it is cut off or not {title}")
            rows = np.frombuffer(content, np.uint8).reshape(-1, length)
            planes, columns = rows[:, len(keys) :], list(rows.T[: len(keys)])
        else:
            planes = (pickled := Pickled(content, file)).numbers("data")
            if planes.dtype != np.uint8 or planes.shape[1:] != (_PIXEL_BYTES,) or not len(planes):
                raise DatasetError(
                    f'{file}: its "data" are {planes.dtype} in the shape {planes.shape}, but '
                    f"{title} has rows of {_PIXEL_BYTES:,} uint8. Use the official files."
                )
            given = (pickled.numbers(f"{key}s") for key in keys)
            columns = [arrays.class_numbers(own, len(planes), file, '"data"') for own in given]
        pixels = planes.reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        numbered = _NUMBERED.fullmatch(file.name)
        # An image keeps its official number when an earlier batch is absent.
        earlier = int(numbered[1]) - 1 if numbered and len(pixels) == BATCH_RECORDS else 0
        labels, fields = columns[-1].astype(np.int32), dict(zip(keys, columns, strict=True))
        split = _split_of(file.name)
        return Batch(split, file.name, pixels, labels, fields, earlier * BATCH_RECORDS)

    def _class_names(self) -> dict[Label, list[str]]:
        """Return the names for each level of labels that some file covers."""
        labels, names = self.kind.labels, dict[Label, list[str]]()
        contents = self.archived_lists or {file: _content_of(file) for file in self.other_files}
        for file, content in contents.items():
            if file.name == self.kind.meta:
                pickled = Pickled(content, file)
                names |= {own: pickled.names(f"{own.key}_names", most=256) for own in labels}
            else:
                lines = lines_of(decode_text(content, file))
                names |= {own: lines for own in labels if own.list_name == file.name}
        return names

    def collect(self, batches: Iterator[Batch]) -> tuple[list[Batch], Classes]:
        kind, read = self.kind, sorted(batches, key=lambda batch: (len(batch.file), batch.file))
        if not read:
            raise damaged(self.image_files[0], f"it holds none of {kind.title}'s batches")
        binary, names, levels = read[0].file.endswith(".bin"), self._class_names(), []
        for label in kind.labels:
            expected = max(label.classes, *(int(b.fields[label.key].max()) + 1 for b in read))
            file = label.list_name if binary else kind.meta
            levels.append(in_order(names.get(label, []), file, expected))
        findings = [finding for level in levels for finding in level.findings]
        present = [file.name for file in (*self.image_files, *self.other_files)]
        present += [*(batch.file for batch in read), *(file.name for file in self.archived_lists)]
        usual = [name + ".bin" * binary for name in kind.batches if self.whole] + kind.lists(binary)
        if absent := ", ".join(name for name in usual if name not in present):
            message = f"{kind.title} also has {absent}. Put them with the rest to use them."
            findings.append(Finding("missing-files", "warning", message))
        numbers = {number: str(number) for number in range(kind.labels[-1].classes)}
        return read, Classes(levels[-1].names or numbers, levels[0].names, findings)

    def write(self, index: Index, rows: Rows) -> Iterator[Written]:
        """Write the binary version. Each image stays in the batch that it came from."""
        for name, own in arrays.by_file(index, rows).items():
            if not self.kind.has_batch(name):  # a folder is recognised only by the official names
                name = self.kind.batches[-1 if _split_of(name) == "test" else 0]
            labels = np.stack([arrays.raw_values(index, own, k.key) for k in self.kind.labels], 1)
            if len(wrong := own[(labels != labels.astype(np.uint8)).any(axis=1)]):
                raise OutputError(
                    f"{index.item_id(wrong[0])} has a label outside 0 to 255, which CIFAR's binary "
                    "version cannot hold. Filter by category to leave such images out."
                )
            yield f"{name.removesuffix('.bin')}.bin", _binary(index, own, labels), own
        if _ARCHIVE.fullmatch(self.image_files[0].name) and not self.archived_lists:
            list(self._unpack(self.image_files[0], no_progress, False))  # the index was cached
        for label, names in self._class_names().items():
            yield label.list_name, [f"{name}\n".encode() for name in names], []


def _content_of(file: Path) -> bytes:
    arrays.check_array_size(file, file.stat().st_size)
    return file.read_bytes()


def _binary(index: Index, rows: Rows, labels: Rows) -> Iterator[bytes]:
    assert index.pixels is not None
    for start in range(0, len(rows), BATCH_RECORDS):
        part = slice(start, start + BATCH_RECORDS)
        planes = index.pixels[rows[part]].transpose(0, 3, 1, 2).reshape(-1, _PIXEL_BYTES)
        yield np.hstack([labels[part].astype(np.uint8), planes]).tobytes()
