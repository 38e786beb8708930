"""Parquet datasets of images with labels, as Hugging Face serves and caches them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ...core.index import Index
from ...core.source import Source
from ...core.splits import Finding, Rows
from ...errors import DatasetError
from ...progress import Progress
from ...words import some_of
from ..export_marks import is_export_folder
from ..export_names import without_paths_in
from ..naming import (
    NO_SPLIT,
    dataset_name,
    entries,
    is_split_folder,
    portable,
    split_in,
    split_rank,
    subfolders,
)
from ..text import head_of
from .parquet_columns import ImageTable, in_colour, opened
from .pixel_arrays import (
    ArrayDataset,
    Batch,
    Classes,
    Written,
    by_file,
    check_array_size,
    raw_values,
)

LOOKS_FOR = "Hugging Face's *.parquet, with the columns image or img, and label"
_PATTERN = "*.[pP][aA][rR][qQ][uU][eE][tT]"
_SHARD = re.compile(r"(.*?)[-_]?(\d{4,5})(?:-of-(\d{5})(?:-[0-9a-f]+)?)?")
_CACHED = re.compile(r"datasets--(?:.+--)?(.+)")


class Shard(NamedTuple):
    """One file of a split, as a name like `train-00001-of-00004.parquet` describes it."""

    split: str
    series: str  # the name that it shares with the other shards of its split
    number: int
    total: int  # of the series, or 0 if the name does not say
    path: Path

    @classmethod
    def of(cls, path: Path) -> "Shard":
        found = _SHARD.fullmatch(path.stem)
        stem, number, total = found.groups("0") if found else (path.stem, "0", "0")
        in_folder = split_in(path.parent.name) if is_split_folder(path.parent) else None
        split = split_in(stem) or in_folder or (stem if int(total) else "") or NO_SPLIT
        return cls(split, f"{path.parent.name}/{stem}", int(number), int(total), path)


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a Parquet file of images or a folder of them, or None."""
    if _CACHED.fullmatch(path.name) and (latest := path / "refs" / "main").is_file():
        revision = os.fsdecode(head_of(latest, 100).strip())
        for snapshot in (each for each in subfolders(path / "snapshots") if each.name == revision):
            inside = [each for each in (snapshot, *subfolders(snapshot)) if _parquet_files(each)]
            return recognise(inside[0], images) if len(inside) == 1 else None
    whole = path.is_dir()
    if not (files := [file for file in _parquet_files(path) if _has_images(file, named=not whole)]):
        return None
    folder, shards = path if whole else path.parent, _choose_shards(files)
    # A dataset is named after its repository, not after `plain_text` or a snapshot's hash.
    cached = [Path(m[1]) for f in (folder, *folder.parents[:4]) if (m := _CACHED.fullmatch(f.name))]
    named = cached[0] if cached else folder.parent if folder.name == "plain_text" else folder
    name, read = dataset_name(named, None if whole else shards[0].split), [s.path for s in shards]
    dataset = _Shards(folder, read, [], _missing_shards(shards) if whole else [])
    return dataset.source(_format(read[0]), name, sorted({*files} - {*read}))


def _parquet_files(path: Path) -> list[Path]:
    """Return the file itself, or those in the folder and in its splits' folders."""
    if not path.is_dir():
        return [path] if path.match(_PATTERN) else []
    splits = filter(is_split_folder, subfolders(path))
    folders = [path, *(each for each in splits if not is_export_folder(each))]
    return [file for each in folders for file in entries(each, _PATTERN) if not file.is_dir()]


def _has_images(file: Path, named: bool) -> bool:
    """A broken file counts if it was asked for or is a split's, so that its fault is reported."""
    try:
        return bool(ImageTable(file).image)
    except DatasetError:
        return named or Shard.of(file).split != NO_SPLIT


def _choose_shards(files: list[Path]) -> list[Shard]:
    """Return one series of shards for each split, in order."""
    shards = sorted(
        map(Shard.of, files), key=lambda s: (s.split, len(s.series), s.series, s.number)
    )
    shards.sort(key=lambda shard: (shard.split == NO_SPLIT, split_rank(shard.split)))
    leads: dict[str, Shard] = {}
    chosen: dict[tuple[str, int], Shard] = {}
    for shard in shards:
        # A file of no split may hold them all, so it is never added to others.
        lead = shards[0] if shard.split == NO_SPLIT else leads.setdefault(shard.split, shard)
        if (shard.series, shard.total) == (lead.series, lead.total):
            chosen.setdefault((shard.split, shard.number), shard)
    return list(chosen.values())


def _missing_shards(shards: list[Shard]) -> list[Finding]:
    """Report each split that has fewer files than their names promise."""
    findings = []
    for split, total in {shard.split: shard.total for shard in shards}.items():
        present = {shard.number for shard in shards if shard.split == split}
        if len(present) < total:
            absent = [f"{number:05}" for number in range(total) if number not in present]
            message = (
                f"The split {split} has {len(present):,} of its {total:,} files, without "
                f"{some_of(absent, 8)}. Download the rest."
            )
            findings.append(Finding("missing-files", "warning", message))
    return findings


def _format(file: Path) -> str:
    """Name the format after MNIST or CIFAR only if the images and columns are like theirs."""
    with suppress(DatasetError):  # which reading will report
        images = islice((table := ImageTable(file)).images(), 16)
        shape = next((each.shape for each in images if not isinstance(each, str)), None)
        if shape == (32, 32, 3) and (table.label == "fine_label" or table.image == "img"):
            return "cifar100" if table.label == "fine_label" else "cifar10"
        if shape == (28, 28):
            return "mnist"
    return "parquet"


@dataclass
class _Shards(ArrayDataset):
    findings: list[Finding]

    def read(self, file: Path, progress: Progress) -> Iterator[Batch]:
        yield ImageTable(file).batch(Shard.of(file).split, file.relative_to(self.folder).as_posix())

    def collect(self, batches: Iterator[Batch]) -> tuple[list[Batch], Classes]:
        read: list[Batch] = []
        names: list[list[str]] = [[], []]  # of the classes, and of their groups
        for batch in batches:
            table = ImageTable(self.folder / batch.file)
            for level, own in enumerate(map(table.names.get, (table.label, "coarse_label"))):
                if own and names[level] not in ([], own):
                    raise DatasetError(
                        f"{table.path}: it names its classes otherwise than {read[-1].file}. "
                        "Open each file by itself."
                    )
                names[level] = own or names[level]
            read.append(batch)
            check_array_size(self.folder, sum(each.pixels.size for each in read))
        if any(batch.pixels.ndim == 4 for batch in read):
            read = [replace(b, pixels=in_colour(self.folder / b.file, b.pixels)) for b in read]
        return read, Classes(dict(enumerate(names[0])), dict(enumerate(names[1])), self.findings)

    def write(self, index: Index, rows: Rows) -> Iterator[Written]:
        """Write a file for each split, with the source's own rows and metadata."""
        rows = np.sort(rows)
        for split, members in index.split_members.items():
            if shards := by_file(index, rows[members[rows]]):
                name = portable(f"{split}-00000-of-00001.parquet")
                yield name, self._table(index, shards), np.concatenate([*shards.values()])

    def _table(self, index: Index, shards: dict[str, Rows]) -> Iterator[bytes]:
        from pyarrow import parquet

        parts = []
        for name, rows in shards.items():
            with opened(self.folder / name) as file:
                parts.append(file.read().take(raw_values(index, rows, "index")))
        table = without_paths_in(pa.concat_tables(parts, promote_options="permissive"))
        parquet.write_table(table, sink := pa.BufferOutputStream())
        yield sink.getvalue().to_pybytes()
