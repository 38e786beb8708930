"""A folder of images that have no labels. It is tried last, when no other format is found."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import pyarrow as pa

from ..core.index import whole
from ..core.records import RecordWriter
from ..core.source import Source
from ..core.splits import Category, Items, Split
from ..core.tables import merge_categories
from ..progress import Progress, part_of
from ..storage.memory import MemoryCache
from ..words import readable
from ..workspace import Workspace
from .classification.folder_layout import is_in_project
from .classification.folders import image_ids, image_sizes, strays_finding
from .export_marks import is_exported_picture
from .image_files import hints_at, stamp_of
from .naming import NO_SPLIT, dataset_name, split_rank
from .nearest import Contents, labels_around
from .sidecar_labels.folders import split_of

_BESIDE_SPLITS = "other"  # the split of images that lie in no split's folder, where others do


def recognise(path: Path, images: Path | None, found: Contents) -> Source | None:
    """Return None if some files may be labels, unless `images` names this very folder."""
    if not found.images:
        return None
    if images != path and (found.labels or is_in_project(path)):
        return None
    return Source(
        format="images",
        name=dataset_name(path),
        root=path,
        files=[],
        read=partial(_read, path, found.images, images),
        image_hints=defaultdict(lambda: partial(hints_at, path, images)),
        change_key=partial(stamp_of, found.images),
        file_per_image=True,
        alternatives=[*map(Path, found.labels[:3]), *labels_around(path)],
    )


def with_categories(workspace: Workspace, names: Sequence[str]) -> Workspace:
    """Return plain images with categories that have no objects, such as a model's classes."""
    index = workspace.index
    own = [Category(str(k), name, class_index=k) for k, name in enumerate(names)]
    categories, _ = merge_categories([own])

    def named(table: pa.Table) -> pa.Table:
        rows = pa.nulls(len(table), pa.int32())
        values = pa.DictionaryArray.from_arrays(rows, whole(categories, "name"))
        return table.set_column(table.column_names.index("category"), "category", values)

    items, objects = named(index.items), named(index.objects)
    index = replace(index, categories=categories, items=items, objects=objects)
    return replace(workspace, index=index, cache=MemoryCache())


def _read(
    root: Path, files: Sequence[str], images: Path | None, records: RecordWriter, progress: Progress
) -> list[Split]:
    listed, strays = defaultdict(list), []
    start = len(f"{str(root).rstrip(os.sep)}{os.sep}")
    for file in [each for each in files if not is_exported_picture(each)] or files:
        name = file[start:].replace(os.sep, "/")
        if readable(name) == name:
            listed[next(filter(None, map(split_of, name.split("/")[:-1])), NO_SPLIT)].append(name)
        else:
            strays.append(readable(name))
    if len(listed) > 1 and NO_SPLIT in listed:
        listed[_BESIDE_SPLITS] = listed.pop(NO_SPLIT)
    splits, done = [], 0
    for split in sorted(listed, key=split_rank) or [NO_SPLIT]:
        names, share = listed[split], len(listed[split]) / len(files)
        part = part_of(progress, "measuring images", done / len(files), share)
        sizes_wh, findings = image_sizes(root, names, images, part)
        folders = {name.rpartition("/")[0] for name in names} or {""}
        folder = os.path.commonpath(folders).replace(os.sep, "/") or "."
        raw = [msgspec.json.encode({"file": name}) for name in names]
        details = {"file_name": pa.array(names, pa.string())}
        items = Items(image_ids(split, folder, names), sizes_wh, records.add(raw)[0], None, details)
        splits.append(Split(split, folder, [], items, findings=findings))
        done += len(names)
    splits[0].findings += [strays_finding(strays)] if strays else []
    return splits
