"""Every kind of export, by its file's ending."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..core.kept_objects import keeping
from ..core.selection import Selection
from ..errors import OutputError, suggest
from ..formats.export_marks import is_export
from ..progress import Progress
from .files import check_target, write_files
from .inputs import Inputs
from .offline.page import html_export
from .options import Export, Options
from .rows import table_export
from .sheets import png_export
from .subsets import json_export, zip_export
from .tables import write_csv, write_parquet

_CHOICES = ("mode", "layers", "item_id", "object_id", "scale", "limit")


@dataclass(frozen=True)
class Kind:
    prepare: Callable[[Selection, Options, Progress], Export]
    media_type: str
    takes: Collection[str] = ()  # the options that it heeds, of `_CHOICES`
    may_be_empty: bool = False  # the export itself deals with a filter that selects no image
    is_subset: bool = False  # it may be trained on
    shows_predictions: bool = False


KINDS = {
    "json": Kind(json_export, "application/json", is_subset=True),
    "zip": Kind(zip_export, "application/zip", is_subset=True),
    "csv": Kind(
        partial(table_export, write_csv),
        "text/csv",
        ["mode"],
        may_be_empty=True,
        shows_predictions=True,
    ),
    "parquet": Kind(
        partial(table_export, write_parquet),
        "application/vnd.apache.parquet",
        ["mode"],
        may_be_empty=True,
        shows_predictions=True,
    ),
    "png": Kind(png_export, "image/png", _CHOICES, may_be_empty=True, shows_predictions=True),
    "html": Kind(html_export, "text/html", ["mode", "layers", "item_id", "object_id"]),
}


def kind_of(path: Path) -> Kind:
    if (ending := path.suffix.lower().removeprefix(".")) not in KINDS:
        endings = suggest(path.suffix, [f".{known}" for known in KINDS])
        raise OutputError(f"{path}: its ending names no kind of export. {endings}")
    return KINDS[ending]


def check_options(kind: Kind, options: Options, place: str = "") -> None:
    """Refuse an option that this kind of export would not heed."""
    for name in _CHOICES:
        if getattr(options, name) != getattr(Options, name) and name not in kind.takes:
            others = " or ".join(f".{key}" for key, other in KINDS.items() if name in other.takes)
            option = name.removesuffix("_id")
            raise OutputError(
                f"{place}the option {option} is for {others}. Leave it out, or export such a file."
            )


def prepare(selection: Selection, kind: Kind, options: Options, progress: Progress) -> Export:
    if not (len(selection.items) or kind.may_be_empty):
        raise OutputError("The filter selects no image, so there is nothing to export. Widen it.")
    if selection.query.needs_recipe:
        options = replace(options, audited=True)
    if kind.is_subset or options.keep == "all":
        selection = keeping(selection, options.keep)
    return kind.prepare(selection, options, progress)


def export_to(
    selection: Selection, path: Path, options: Options, inputs: Inputs, progress: Progress
) -> tuple[list[Path], list[str]]:
    """Return the paths written, and notes on what was left out or changed."""
    kind = kind_of(path)
    check_options(kind, options, f"{path}: ")
    check_target(path, inputs)
    export = prepare(selection, kind, options, progress)
    writers = {
        path.with_stem(f"{path.stem}_{split}") if split else path: write
        for split, write in export.writers.items()
    }
    for unnamed in writers.keys() - {path}:
        check_target(unnamed, inputs)
        if os.path.lexists(unnamed) and not is_export(unnamed):
            raise OutputError(
                f"{unnamed}: one split's annotations would replace this file, which is no earlier "
                f"export. Give another name than {path.name}, or delete it first."
            )
    write_files(writers, inputs)
    notes = list(export.notes)
    if selection.query.has_false_positives and not kind.shows_predictions:
        notes.append(
            "This has the images of the false positives, with their ground truth. "
            "For the predictions themselves, export a .csv, .parquet or .png."
        )
    return list(writers), notes
