"""Parquet datasets of images with labels, as Hugging Face serves and caches them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...core.records import RecordWriter
from ...core.selection import Selection
from ...core.source import Source, Subset
from ...core.splits import Finding, Split
from ...errors import DatasetError
from ...progress import Progress
from ...words import some_of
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
from ..unpacked_exports import is_export_folder
from ..unread_files import BrokenFiles
from .parquet_columns import Columns, columns_of, images_in, in_colour, opened, read_shard
from .pixel_arrays import (
    ORIGINS,
    Batch,
    Classes,
    by_file,
    check_array_size,
    groups_of,
    item_records,
    origins,
    splits_of_batches,
)

LOOKS_FOR = "Hugging Face's *.parquet, with the columns image or img, and label"
_PATTERN = "*.[pP][aA][rR][qQ][uU][eE][tT]"
_SHARD = re.compile(r"(.*?)[-_]?(\d{4,5})(?:-of-(\d{5})(?:-[0-9a-f]+)?)?")
_CACHED = re.compile(r"datasets--(?:.+--)?(.+)")


@dataclass(frozen=True)
class Shard:
    """One file of a split, as a name like `train-00001-of-00004.parquet` describes it."""

    path: Path
    split: str
    series: str  # the name that it shares with the other shards of its split
    number: int
    total: int  # of the series, or 0 if the name does not say

    @classmethod
    def of(cls, path: Path) -> "Shard":
        found = _SHARD.fullmatch(path.stem)
        stem, number, total = found.groups("0") if found else (path.stem, "0", "0")
        in_folder = split_in(path.parent.name) if is_split_folder(path.parent) else None
        split = split_in(stem) or in_folder or (stem if int(total) else "") or NO_SPLIT
        return cls(path, split, f"{path.parent.name}/{stem}", int(number), int(total))


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a Parquet file of images or a folder of them, or None."""
    if snapshot := _current_snapshot(path):
        inside = [each for each in (snapshot, *subfolders(snapshot)) if _parquet_files(each)]
        return recognise(inside[0], images) if len(inside) == 1 else None
    whole = path.is_dir()
    files = [file for file in _parquet_files(path) if _has_images(file, named=not whole)]
    if not files:
        return None
    folder = path if whole else path.parent
    shards, others = _choose_shards(files)
    return Source(
        format=_format(shards[0].path),
        name=_repository_name(folder, None if whole else shards[0].split),
        root=folder,
        files=[shard.path for shard in shards],
        read=partial(_read, folder, shards, whole),
        as_folder=partial(_as_folder, folder),
        alternatives=others,
    )


def _parquet_files(path: Path) -> list[Path]:
    """Return the file itself, or those in the folder and in its splits' folders."""
    if not path.is_dir():
        return [path] if path.match(_PATTERN) else []
    splits = filter(is_split_folder, subfolders(path))
    folders = [path, *(each for each in splits if not is_export_folder(each))]
    return [file for each in folders for file in entries(each, _PATTERN) if not file.is_dir()]


def _current_snapshot(folder: Path) -> Path | None:
    """Return the latest revision's folder in the hub's cache, or None for any other folder."""
    if not (_CACHED.fullmatch(folder.name) and (note := folder / "refs" / "main").is_file()):
        return None
    wanted = os.fsdecode(head_of(note, 100).strip())
    snapshots = subfolders(folder / "snapshots")
    return next((each for each in snapshots if each.name == wanted), None)


def _choose_shards(files: list[Path]) -> tuple[list[Shard], list[Path]]:
    """Return one series of shards for each split, in order, and the files that are left out."""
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
    read = {shard.path for shard in chosen.values()}
    return list(chosen.values()), [file for file in files if file not in read]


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


def _repository_name(folder: Path, split: str | None) -> str:
    """Name a dataset after its repository, not after `plain_text` or a snapshot's hash."""
    for each in (folder, *folder.parents[:4]):
        if cached := _CACHED.fullmatch(each.name):
            return dataset_name(Path(cached[1]), split)
    return dataset_name(folder.parent if folder.name == "plain_text" else folder, split)


def _has_images(file: Path, named: bool) -> bool:
    """A broken file counts if it was asked for or is a split's, so that its fault is reported."""
    try:
        return columns_of(file) is not None
    except (DatasetError, OSError):
        return named or Shard.of(file).split != NO_SPLIT


def _columns(file: Path) -> Columns:
    if not (columns := columns_of(file)):
        raise DatasetError(f"{file}: it has changed while it was read. Open it again.")
    return columns


def _format(file: Path) -> str:
    """Name the format after MNIST or CIFAR only if the images and columns are like theirs."""
    try:
        columns = _columns(file)
        images = islice(images_in(file, columns), 16)
        shape = next((each.shape for each in images if not isinstance(each, str)), None)
    except DatasetError:  # which reading will report
        return "parquet"
    if shape == (32, 32, 3) and columns.label == "fine_label":
        return "cifar100"
    if shape == (32, 32, 3) and columns.image == "img":
        return "cifar10"
    return "mnist" if shape == (28, 28) else "parquet"


def _read(
    folder: Path, shards: list[Shard], whole: bool, records: RecordWriter, progress: Progress
) -> list[Split]:
    batches: list[Batch] = []
    names: dict[str, list[str]] = {}
    broken = BrokenFiles(folder)
    for done, shard in enumerate(shards):
        progress(f"reading {shard.path.name}", done / len(shards))
        named: dict[str, list[str] | None] = {}
        with broken.skipping(shard.path):
            columns, name = _columns(shard.path), shard.path.relative_to(folder).as_posix()
            batches.append(read_shard(shard.path, name, shard.split, columns))
            named["class"] = columns.names.get(columns.label or "")
            named["group"] = columns.names.get("coarse_label")
        for level, own in named.items():
            if own and names.setdefault(level, own) != own:
                raise DatasetError(
                    f"{shard.path}: it names its classes otherwise than {batches[-2].file}. "
                    "Open each file by itself."
                )
        check_array_size(folder, sum(batch.pixels.size for batch in batches))
    broken.refuse_unless(bool(batches))
    if any(batch.pixels.ndim == 4 for batch in batches):
        batches = [replace(b, pixels=in_colour(folder / b.file, b.pixels)) for b in batches]
    classes = Classes(
        dict(enumerate(names.get("class", []))),
        groups_of(batches, dict(enumerate(names.get("group", [])))),
        [*broken.findings, *(_missing_shards(shards) if whole else [])],
    )
    return splits_of_batches(folder, batches, classes, records)


def _as_folder(folder: Path, selection: Selection, progress: Progress) -> Subset:
    """A file for each split, with the source's own rows and metadata."""
    index, selected = selection.index, np.sort(selection.items)
    files, homes = {}, {}
    for split, members in index.split_members.items():
        if len(rows := selected[members[selected]]):
            name = portable(f"{split}-00000-of-00001.parquet")
            shards = by_file(index, rows)
            homes[name] = np.concatenate(list(shards.values()))
            rows_by_file = {
                folder / shard: [fields["index"] for fields in item_records(index, own)]
                for shard, own in shards.items()
            }
            files[name] = _table(rows_by_file)
    return Subset({**files, ORIGINS: origins(index, homes)})


def _table(rows_by_file: dict[Path, list[int]]) -> Iterator[bytes]:
    from pyarrow import parquet

    parts = []
    for path, rows in rows_by_file.items():
        with opened(path) as file:
            parts.append(file.read().take(rows))
    sink = pa.BufferOutputStream()
    table = pa.concat_tables(parts, promote_options="permissive")
    parquet.write_table(without_paths_in(table), sink)
    yield sink.getvalue().to_pybytes()
