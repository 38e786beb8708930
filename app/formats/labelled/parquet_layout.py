"""Which Parquet files make a dataset, as Hugging Face serves and caches them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ...core.splits import Finding
from ...words import some_of
from ..naming import (
    NO_SPLIT,
    dataset_name,
    entries,
    is_split_folder,
    split_in,
    split_rank,
    subfolders,
)
from ..unpacked_exports import is_export_folder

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


def parquet_files(path: Path) -> list[Path]:
    """Return the file itself, or those in the folder and in its splits' folders."""
    if not path.is_dir():
        return [path] if path.match(_PATTERN) else []
    splits = filter(is_split_folder, subfolders(path))
    places = [path, *(each for each in splits if not is_export_folder(each))]
    return [file for place in places for file in entries(place, _PATTERN) if not file.is_dir()]


def current_snapshot(folder: Path) -> Path | None:
    """Return the latest revision's folder in the hub's cache, or None for any other folder."""
    if not (_CACHED.fullmatch(folder.name) and (note := folder / "refs" / "main").is_file()):
        return None
    with note.open("rb") as file:
        wanted = os.fsdecode(file.read(100).strip())
    snapshots = subfolders(folder / "snapshots")
    return next((each for each in snapshots if each.name == wanted), None)


def choose_shards(files: list[Path]) -> tuple[list[Shard], list[Path]]:
    """Return one series of shards for each split, in order, and the files that are left out."""
    shards = sorted(
        map(Shard.of, files),
        key=lambda s: (
            s.split == NO_SPLIT,
            split_rank(s.split),
            s.split,
            len(s.series),
            s.series,
            s.number,
        ),
    )
    leads: dict[str, Shard] = {}
    chosen: dict[tuple[str, int], Shard] = {}
    for shard in shards:
        # A file of no split may hold them all, so it is never added to others.
        lead = shards[0] if shard.split == NO_SPLIT else leads.setdefault(shard.split, shard)
        if (shard.series, shard.total) == (lead.series, lead.total):
            chosen.setdefault((shard.split, shard.number), shard)
    read = {shard.path for shard in chosen.values()}
    return list(chosen.values()), [file for file in files if file not in read]


def missing_shards(shards: list[Shard]) -> list[Finding]:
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


def repository_name(folder: Path, split: str | None) -> str:
    """Name a dataset after its repository, not after `plain_text` or a snapshot's hash."""
    for each in (folder, *folder.parents[:4]):
        if cached := _CACHED.fullmatch(each.name):
            return dataset_name(Path(cached[1]), split)
    return dataset_name(folder.parent if folder.name == "plain_text" else folder, split)
