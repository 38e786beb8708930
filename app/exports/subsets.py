"""A selection as a dataset of its own: COCO's JSON, or a zip or a folder with its images."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import IO, cast

import pyarrow as pa

from ..attributes.columns import PREFIX, Column
from ..attributes.fields import attributes_of, joined_fields
from ..core.index import Edited, column
from ..core.selection import Selection
from ..core.source import Subset
from ..core.splits import Rows
from ..edits.exported import exported_edits
from ..edits.view import applied_edits
from ..errors import OutputError
from ..formats.export_marks import EDITS_FILE, with_json_mark
from ..formats.naming import NO_SPLIT, split_rank
from ..progress import Progress
from ..storage.files import ImageFile
from ..words import counted, some_of
from ..workspace import Workspace
from .convert.conversion import Conversion, Request
from .files import Member
from .options import FORMATS, Export, Options
from .packing import write_zip
from .tables import write_csv
from .tiles import tiled


@dataclass(frozen=True)
class ExportPlan:
    """What a subset will hold, and what it will lack."""

    format: str
    task: str | None  # of YOLO, if the labels are written anew
    images: int
    objects: int
    splits: dict[str, int]  # their numbers of images
    edits: int  # that are applied
    notes: Sequence[str]


def json_export(selection: Selection, options: Options, progress: Progress) -> Export:
    subset, _ = subset_of(selection, options, progress, as_json=True)
    documents = cast(Mapping[str, Iterable[bytes]], subset.files)
    more = _edits_of(selection.workspace)
    writers = {name: partial(_write, with_json_mark(own, more)) for name, own in documents.items()}
    return Export(writers, subset.notes)


def zip_export(selection: Selection, options: Options, progress: Progress) -> Export:
    subset, _ = subset_of(selection, options, progress, as_json=False)
    members: dict[str, Member] = {
        name: content if isinstance(content, ImageFile) else partial(_write, content)
        for name, content in subset.files.items()
    }
    if edits := _edits_of(selection.workspace):
        members[EDITS_FILE] = partial(_write, [json.dumps(edits, indent=1).encode()])
    return Export({"": partial(write_zip, members, subset.notes, progress)}, subset.notes, members)


def _edits_of(workspace: Workspace) -> dict[str, object]:
    """Return any edits as plain values, with the IDs of what they changed.

    If the source is an export itself, its edits come first.
    """
    applied = applied_edits(workspace)
    again = {own.id for own in applied}
    earlier = [own for own in exported_edits(workspace) if own["id"] not in again]
    if not (origin := workspace.index.origin):
        return {"edits": earlier} if earlier else {}

    def ids(name: str, marks: Rows, new_rows: Rows) -> dict[str, list[str]]:
        before, after = (getattr(index, name)["id"] for index in (origin.index, workspace.index))
        found = {str(kind.name).lower(): after.filter((marks & kind) > 0) for kind in Edited}
        found["removed"] = before.filter(new_rows[:-1] < 0)
        return {kind: own.to_pylist() for kind, own in found.items() if len(own)}

    keys = "id", "summary", "author", "created", "conflicts"
    return {
        "edits": earlier + [{key: getattr(own, key) for key in keys} for own in applied],
        "edited_images": ids("items", origin.item_edits, origin.new_items),
        "edited_objects": ids("objects", origin.object_edits, origin.new_objects),
    }


def subset_of(
    selection: Selection, options: Options, progress: Progress, as_json: bool
) -> tuple[Subset, ExportPlan]:
    """Prepare a subset. The source's own writer copies it, unless something has to differ."""
    workspace, whole = selection.workspace, selection
    format = _format_of(workspace, options, as_json)
    notes, splits = list[str](), dict[int, str]()
    if workspace.pixel_source.is_remote and not as_json:
        list(workspace.pixel_source.find_all(selection.items, progress))  # not one request each
    if options.val:
        from .splitting import train_and_val

        splits, notes = train_and_val(selection, options.val, options.seed or 0, progress)
    elif workspace.is_edited and not as_json:
        splits, notes = _rest_to_train(selection)
    if options.tiled:
        selection, about_tiles = tiled(selection, progress)
        notes += about_tiles
        sources = enumerate(column(selection.index.items, "row").tolist())
        splits = {tile: splits[row] for tile, row in sources if row in splits}
    copy = workspace.source.as_json if as_json else workspace.source.as_folder
    differs = options.format or options.task or options.val or workspace.is_edited
    # Only COCO's own writer takes its records from the index, where those of tiles are.
    if copy and not differs and (format == "coco" or not options.tiled):
        subset, task, format = copy(selection, progress), None, workspace.format
        counts = {name: count for name, count in selection.split_counts().items() if count}
    else:
        is_own = format == workspace.format
        if not (is_own or as_json or options.format):
            notes.append(
                f"This has the format {format}, which is the nearest to {workspace.format}."
            )
        request = Request(
            for_trainer=bool(options.format) or not is_own,
            task=options.task,
            splits=splits,
            attributes=_attributes(whole, selection, is_own, progress),
            declared=workspace.source.declared(workspace) if is_own else {},
            closes_gaps=_has_lost_categories(workspace),
        )
        job = Conversion(selection, request, progress)
        converter = import_module(f".convert.{format}", __package__)
        subset = (converter.as_json if as_json else converter.as_folder)(job)
        selection, task, counts = job.selection, job.task, job.split_counts
    subset.notes[:0] = notes
    sizes = len(selection.items), int(selection.object_mask.sum())
    edits = applied_edits(workspace)
    if unmade := [own.summary for own in edits if own.conflicts]:
        note = f"Not applied in full, since the source has changed: {counted(len(unmade), 'edit')}"
        subset.notes.insert(0, f"{note} ({some_of(unmade, 3)}).")
    return subset, ExportPlan(format, task, *sizes, counts, len(edits), subset.notes)


def _has_lost_categories(workspace: Workspace) -> bool:
    origin = workspace.index.origin
    return bool(origin and (origin.categories >= 0).sum() < len(origin.index.categories))


def _rest_to_train(selection: Selection) -> tuple[dict[int, str], list[str]]:
    """Once some images without a split are moved to val or test, the others are the train split."""
    index, used = selection.index, {name for name, n in selection.split_counts().items() if n}
    if not (used > {NO_SPLIT} and all(split_rank(name) for name in used - {NO_SPLIT})):
        return {}, []
    rows = selection.items[index.item_splits[selection.items] == index.split_names.index(NO_SPLIT)]
    note = (
        f"There is no train split, so it is made of the {counted(len(rows), 'image')} in no split."
    )
    return dict.fromkeys(rows.tolist(), "train"), [note]


def _format_of(workspace: Workspace, options: Options, as_json: bool) -> str:
    """Return the format that a converter would write: the one asked for, or the nearest."""
    name, has_objects = workspace.name, workspace.index.has_objects
    nearest = workspace.format if workspace.format in FORMATS else "coco"
    format = options.format or ("coco" if as_json else nearest if has_objects else "folders")
    if as_json and not has_objects:
        raise OutputError(
            f"{name} has one label per image, which COCO's JSON cannot hold. "
            "Export it as .zip for its own format, or as .csv."
        )
    if as_json and format != "coco":
        raise OutputError(f"A .json holds only COCO. For {format}, give a folder or a .zip.")
    if has_objects and format == "folders":
        raise OutputError(
            f"{name} has objects, which class folders cannot hold. Choose coco, yolo or voc."
        )
    if not has_objects and format != "folders":
        raise OutputError(
            f"{name} has one label per image, and no boxes for {format}. Choose the format "
            "folders, which Ultralytics and torchvision read."
        )
    if options.task and format != "yolo":
        raise OutputError("The task is for the format yolo. Choose that, or leave the task out.")
    return format


def _attributes(
    whole: Selection, written: Selection, is_own: bool, progress: Progress
) -> list[Column]:
    """Return the user's attributes for the rows that are written, which may be those of tiles.

    In the source's own format, those of its records go along with the records.
    """
    workspace, tables = (
        whole.workspace,
        {"image": written.index.items, "object": written.index.objects},
    )
    fields = joined_fields(workspace) if is_own else attributes_of(workspace, progress)
    columns = [
        Column(name.removeprefix(PREFIX), "image" if own.level == "image" else "object", own.values)
        for name, own in fields.items()
        if (workspace.format, name) != ("voc", f"{PREFIX}difficult")  # the index has it as `ignore`
    ]
    if written is whole:
        return columns
    return [
        replace(own, values=own.values.take(column(tables[own.owner], "row"))) for own in columns
    ]


def _write(content: pa.Table | Iterable[bytes], file: IO[bytes]) -> None:
    if isinstance(content, pa.Table):
        write_csv(content, file)
    else:
        file.writelines(content)
