"""The Parquet files that Hugging Face serves for MNIST, Fashion-MNIST and CIFAR."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...core.records import RecordWriter
from ...core.selection import Selection
from ...core.source import Source, Subset
from ...core.splits import Split
from ...errors import DatasetError
from ...progress import Progress
from ..broken_files import BrokenFiles
from ..export_names import without_paths_in
from ..naming import NO_SPLIT, portable, subfolders
from ..packed import ORIGINS, by_file, origins, packed_fields
from .batches import Batch, Classes, check_packed_size, groups_of, packed_splits
from .parquet_columns import Columns, columns_of, images_in, in_colour, opened, read_shard
from .parquet_layout import (
    Shard,
    choose_shards,
    current_snapshot,
    missing_shards,
    parquet_files,
    repository_name,
)

LOOKS_FOR = "Hugging Face's *.parquet, with the columns image or img, and label"


def recognise(path: Path, images: Path | None) -> Source | None:
    """Return the source for a Parquet file of images or a folder of them, or None."""
    if snapshot := current_snapshot(path):
        inside = [each for each in (snapshot, *subfolders(snapshot)) if parquet_files(each)]
        return recognise(inside[0], images) if len(inside) == 1 else None
    whole = path.is_dir()
    files = [file for file in parquet_files(path) if _has_images(file, named=not whole)]
    if not files:
        return None
    folder = path if whole else path.parent
    shards, others = choose_shards(files)
    return Source(
        format=_format(shards[0].path),
        name=repository_name(folder, None if whole else shards[0].split),
        root=folder,
        files=[shard.path for shard in shards],
        read=partial(_read, folder, shards, whole),
        as_folder=partial(_as_folder, folder),
        alternatives=others,
    )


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
        check_packed_size(folder, sum(batch.pixels.size for batch in batches))
    broken.refuse_unless(bool(batches))
    if any(batch.pixels.ndim == 4 for batch in batches):
        batches = [replace(b, pixels=in_colour(folder / b.file, b.pixels)) for b in batches]
    classes = Classes(
        dict(enumerate(names.get("class", []))),
        groups_of(batches, dict(enumerate(names.get("group", [])))),
        [*broken.findings, *(missing_shards(shards) if whole else [])],
    )
    return packed_splits(folder, batches, classes, records)


def _as_folder(folder: Path, selection: Selection, progress: Progress) -> Subset:
    """A file for each split, with the source's own rows and metadata."""
    index, selected = selection.index, np.sort(selection.items)
    files, homes = {}, {}
    for split, members in index.split_members.items():
        if len(rows := selected[members[selected]]):
            name = portable(f"{split}-00000-of-00001.parquet")
            shards = by_file(index, rows)
            homes[name] = np.concatenate(list(shards.values()))
            places = {
                folder / shard: [fields["index"] for fields in packed_fields(index, own)]
                for shard, own in shards.items()
            }
            files[name] = _table(places)
    return Subset({**files, ORIGINS: origins(index, homes)})


def _table(places: dict[Path, list[int]]) -> Iterator[bytes]:
    from pyarrow import parquet

    parts = []
    for path, rows in places.items():
        with opened(path) as file:
            parts.append(file.read().take(rows))
    sink = pa.BufferOutputStream()
    table = pa.concat_tables(parts, promote_options="permissive")
    parquet.write_table(without_paths_in(table), sink)
    yield sink.getvalue().to_pybytes()
