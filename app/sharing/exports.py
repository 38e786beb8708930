"""Every kind of export, by its file's ending."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from ..dataset.dataset import Dataset
from ..dataset.source import Progress
from ..errors import OutputError, suggest
from .files import check_target, write_all
from .offline.page import html_export
from .options import Export, Options
from .rows import table_export
from .sheets import png_export
from .subsets import json_export, zip_export
from .tables import write_csv, write_parquet

_CHOICES = ("mode", "layers", "item_id", "object_id", "scale", "limit", "all_objects")
_OF_TABLES = ("mode", "all_objects")


@dataclass(frozen=True)
class Kind:
    prepare: Callable[[Dataset, Options, Progress], Export]
    media_type: str
    takes: Collection[str]  # the options that it heeds, of `_CHOICES`
    may_be_empty: bool = False  # the export itself deals with a filter that selects no image


KINDS = {
    "json": Kind(json_export, "application/json", ["all_objects"]),
    "zip": Kind(zip_export, "application/zip", ["all_objects"]),
    "csv": Kind(partial(table_export, write_csv), "text/csv", _OF_TABLES, may_be_empty=True),
    "parquet": Kind(
        partial(table_export, write_parquet),
        "application/vnd.apache.parquet",
        _OF_TABLES,
        may_be_empty=True,
    ),
    "png": Kind(png_export, "image/png", _CHOICES, may_be_empty=True),
    "html": Kind(html_export, "text/html", ["mode", "layers", "item_id", "object_id"]),
}


def kind_of(path: Path) -> Kind:
    if (ending := path.suffix.lower().removeprefix(".")) not in KINDS:
        endings = suggest(path.suffix, [f".{known}" for known in KINDS])
        raise OutputError(f"{path}: its ending names no kind of export. {endings}")
    return KINDS[ending]


def prepare(data: Dataset, kind: Kind, options: Options, progress: Progress) -> Export:
    if not (len(data) or kind.may_be_empty):
        raise OutputError("The filter selects no image, so there is nothing to export. Widen it.")
    selection = data.selection
    if selection.query.needs_analysis:
        options = replace(options, audited=True)
    if options.all_objects:
        flags = np.repeat(selection.item_flags, data.index.object_counts)
        data = replace(data, selection=replace(selection, object_flags=flags))
    return kind.prepare(data, options, progress)


def export_to(
    data: Dataset, path: Path, options: Options, progress: Progress
) -> tuple[list[Path], list[str]]:
    """Return the paths written, and notes on what was left out or changed."""
    kind = kind_of(path)
    for name in _CHOICES:
        if getattr(options, name) != getattr(Options, name) and name not in kind.takes:
            others = " or ".join(f".{key}" for key, other in KINDS.items() if name in other.takes)
            option = name.removesuffix("_id").replace("_", "-")
            raise OutputError(
                f"{path}: the option {option} is for {others}. Leave it out, or give such a name."
            )
    check_target(path, data.source, data.pixel_source)
    export = prepare(data, kind, options, progress)
    writers = {
        path.with_stem(f"{path.stem}_{split}") if split else path: write
        for split, write in export.writers.items()
    }
    write_all(writers, data)
    return list(writers), list(export.notes)
