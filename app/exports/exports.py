"""Every kind of export, by its file's ending."""

import os
import re
import tempfile
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO

from ..core.kept_objects import keeping
from ..core.selection import Selection
from ..errors import NotFoundError, OutputError, suggest
from ..progress import Progress
from .files import check_target, write_files
from .inputs import Inputs, is_untouched_export
from .offline.page import html_export
from .options import Export, Options
from .rows import table_export
from .sheets import png_export
from .subsets import json_export, write_csv, write_parquet, write_zip, zip_export

_LONGEST_NAME = 60


@dataclass(frozen=True)
class Attachment:
    name: str
    media_type: str
    file: IO[bytes]  # open at its start; closing it deletes it
    size: int


def attachment(selection: Selection, kind: str, options: Options, progress: Progress) -> Attachment:
    if kind not in KINDS:
        raise NotFoundError(f"{kind!r} is no kind of export. {suggest(kind, list(KINDS))}")
    check_options(KINDS[kind], options)
    stem = re.sub(r"[^\w-]+", "-", selection.workspace.name)[:_LONGEST_NAME].strip("-") or "dataset"
    writers = prepare(selection, KINDS[kind], options, progress).writers
    if not (write := writers.get("")):
        members = {f"{stem}_{split}.{kind}": each for split, each in writers.items()}
        write = partial(write_zip, members, (), progress)
        kind = "zip"
    try:
        with ExitStack() as unless_done:
            file = unless_done.enter_context(tempfile.TemporaryFile())
            write(file)
            size = file.tell()
            file.seek(0)
            unless_done.pop_all()
    except OSError as error:
        raise OutputError(
            f"The server cannot hold the export ({error.strerror}). "
            "Narrow the filter, or use anchorscope export."
        ) from error
    return Attachment(f"{stem}.{kind}", KINDS[kind].media_type, file, size)


_CHOICES = ("mode", "layers", "item_id", "object_id", "scale", "limit")


@dataclass(frozen=True)
class Kind:
    prepare: Callable[[Selection, Options, Progress], Export]
    media_type: str
    takes: Collection[str] = ()  # the options that it uses, of `_CHOICES`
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
    """Refuse an option that this kind of export would not use."""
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
        if os.path.lexists(unnamed) and not is_untouched_export(unnamed):
            raise OutputError(
                f"{unnamed}: one split's annotations would replace this file, which is no earlier "
                f"export or has been edited. Give another name than {path.name}, "
                "or delete it first."
            )
    write_files(writers, inputs)
    notes = list(export.notes)
    if selection.query.has_false_positives and not kind.shows_predictions:
        notes.append(
            "This has the images of the false positives, with their ground truth. "
            "For the predictions themselves, export a .csv, .parquet or .png."
        )
    return list(writers), notes
