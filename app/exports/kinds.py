"""Every kind of export, by its file's ending, written to a path or made for a download."""

import os
import re
import tempfile
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from ..core.kept_objects import keeping
from ..core.selection import Selection, about_predictions, select
from ..errors import NotFoundError, OutputError, suggest
from ..progress import Progress
from .files import check_folder, check_target, new_folder, write_files
from .inputs import Inputs, is_untouched_export
from .offline.page import html_export
from .options import Export, Options
from .packing import write_folder, write_zip
from .sheets import png_export
from .subsets import ExportPlan, json_export, subset_of, zip_export
from .tables import table_export, write_csv, write_parquet

_LONGEST_NAME = 60
_OF_A_PAGE = ("mode", "layers", "item_id", "object_id")
_OF_A_PNG = (*_OF_A_PAGE, "scale", "limit")
_OF_A_SUBSET = ("tiled", "format", "task", "val", "seed")
_OPTIONS = (*_OF_A_PNG, *_OF_A_SUBSET, "link")


class Kind(NamedTuple):
    """How one kind of file is exported."""

    prepare: Callable[[Selection, Options, Progress], Export]
    media_type: str
    takes: Collection[str] = ()  # the options that it uses, of `_OPTIONS`


KINDS = {
    "json": Kind(json_export, "application/json", _OF_A_SUBSET),
    "zip": Kind(zip_export, "application/zip", _OF_A_SUBSET),
    "csv": Kind(partial(table_export, write_csv), "text/csv", ["mode"]),
    "parquet": Kind(
        partial(table_export, write_parquet), "application/vnd.apache.parquet", ["mode"]
    ),
    "png": Kind(png_export, "image/png", _OF_A_PNG),
    "html": Kind(html_export, "text/html", _OF_A_PAGE),
}
FOLDER = "folder"  # what a zip holds, unpacked. It is no kind of download
_ALL_KINDS = KINDS | {FOLDER: Kind(zip_export, "", (*_OF_A_SUBSET, "link"))}
SUBSETS = ("json", "zip", FOLDER)  # these may be trained on
_OF_WHOLE_IMAGES = (*SUBSETS, "html")  # these hold images with their ground truth


def kind_of(path: Path) -> str:
    """Return the key in `KINDS` that a path's ending names, or `FOLDER` if it has no ending."""
    if (kind := path.suffix.lower().removeprefix(".")) in KINDS:
        return kind
    if not kind[:1].isalpha() or os.path.isdir(path):  # noqa: PTH112
        return FOLDER
    endings = suggest(path.suffix, [f".{known}" for known in KINDS])
    raise OutputError(f"{path}: its ending names no kind of export. {endings} A folder has none.")


def _prepare(
    selection: Selection, kind: str, options: Options, progress: Progress, place: str = ""
) -> Export:
    for name in _OPTIONS:
        if getattr(options, name) is not None and name not in _ALL_KINDS[kind].takes:
            takers = (key for key, other in _ALL_KINDS.items() if name in other.takes)
            others = " or ".join("a folder" if key == FOLDER else f".{key}" for key in takers)
            option = name.removesuffix("_id")
            raise OutputError(
                f"{place}the option {option} is for {others}. Leave it out, or export such a file."
            )
    selection = _exported(selection, kind, options)
    if kind in ("csv", "parquet", "png") and options.mode != "images":
        query = about_predictions(selection.workspace, selection.query)
        if query is not selection.query:
            selection = select(selection.workspace, query, progress, selection)
    options = replace(options, audited=options.audited or selection.query.needs_recipe)
    return _ALL_KINDS[kind].prepare(selection, options, progress)


def _exported(selection: Selection, kind: str, options: Options) -> Selection:
    if kind in _OF_WHOLE_IMAGES and not len(selection.items):
        raise OutputError("The filter selects no image, so there is nothing to export. Widen it.")
    return (
        keeping(selection, options.keep) if kind in SUBSETS or options.keep == "all" else selection
    )


def plan_of(selection: Selection, kind: str, options: Options, progress: Progress) -> ExportPlan:
    """Return what a subset of some kind would hold and lack."""
    return subset_of(_exported(selection, kind, options), options, progress, kind == "json")[1]


def export_to(
    selection: Selection, path: Path, options: Options, inputs: Inputs, progress: Progress
) -> list[Path]:
    """Report the notes on what is left out or changed, then write; return the paths."""
    kind = kind_of(path)
    (check_folder if kind == FOLDER else check_target)(path, inputs)
    export = _prepare(selection, kind, options, progress, f"{path}: ")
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
    known = len(notes := list(export.notes))
    if selection.index.has_no_labels and kind in SUBSETS:
        notes.append(
            "These images have no labels. To export a model's predictions as labels, accept them "
            "in an edit, and export the edited dataset."
        )
    elif selection.query.has_false_positives and kind in SUBSETS:
        notes.append(
            "This has the images of the false positives, with their ground truth. "
            "For the predictions themselves, export a .csv, .parquet or .png."
        )
    for note in notes:
        options.report_note(note)
    if options.dry_run:
        return list(writers)
    if kind == FOLDER:
        with new_folder(path) as draft:
            write_folder(export, bool(options.link), progress, draft)
    else:
        write_files(writers, inputs)
    for note in export.notes[known:]:  # some faults show only in writing
        options.report_note(note)
    return list(writers)


def download(
    selection: Selection, kind: str, options: Options, progress: Progress
) -> tuple[str, str, IO[bytes]]:
    """Return a download's name and media type, and its content in a file that closing deletes."""
    if kind not in KINDS:
        raise NotFoundError(f"{kind!r} is no kind of export. {suggest(kind, list(KINDS))}")
    stem = re.sub(r"[^\w-]+", "-", selection.workspace.name)[:_LONGEST_NAME].strip("-") or "dataset"
    writers = _prepare(selection, kind, options, progress).writers
    if not (write := writers.get("")):
        members = {f"{stem}_{split}.{kind}": each for split, each in writers.items()}
        write, kind = partial(write_zip, members, (), progress), "zip"
    try:
        with ExitStack() as unless_done:
            write(file := unless_done.enter_context(tempfile.TemporaryFile()))
            file.seek(0)
            unless_done.pop_all()
    except OSError as error:
        raise OutputError(
            f"The server cannot hold the export ({error.strerror}). "
            "Narrow the filter, or use anchorscope export."
        ) from error
    return f"{stem}.{kind}", KINDS[kind].media_type, file
