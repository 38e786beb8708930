"""Saved views and flags to and from JSON."""

from dataclasses import dataclass
from typing import TypeVar

import msgspec

from ...anchors.recipes import parse_recipe
from ...errors import RecipeError, SavedError
from ...words import counted
from .database import reading, writing
from .flags import flags_in, insert_flags
from .records import Flag, SavedView
from .views import insert_view, views_in

FORMAT_VERSION = 1
MAX_BYTES = 256 << 20

T = TypeVar("T", SavedView, Flag)


class _File(msgspec.Struct):
    anchorscope: int
    views: list[msgspec.Raw] = []
    flags: list[msgspec.Raw] = []


@dataclass(frozen=True)
class ImportResult:
    views: int  # that were not here already
    flags: int
    problems: list[str]
    summary: str


def export_saved(dataset: str | None) -> bytes:
    """Return the views and flags of one dataset, or of all, as JSON."""
    with reading() as database:
        views, flags = views_in(database, dataset), list(flags_in(database, dataset).values())
    document = {"anchorscope": FORMAT_VERSION, "views": views, "flags": flags}
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def import_saved(text: str, file_name: str) -> ImportResult:
    """Add to what is saved. Nothing that is here is changed, so a second import does nothing."""
    try:
        document = msgspec.json.decode(text, type=_File)
    except (msgspec.DecodeError, RecursionError) as error:
        raise SavedError(
            f"{file_name}: this is not a file of saved views and flags ({error}). "
            "Give one that Anchorscope exported."
        ) from error
    if document.anchorscope > FORMAT_VERSION:
        raise SavedError(f"{file_name}: a later Anchorscope wrote this file. Upgrade to read it.")
    problems: list[str] = []
    views = _read(document.views, SavedView, f"{file_name}: views", problems)
    flags = _read(document.flags, Flag, f"{file_name}: flags", problems)

    with writing() as database:
        present = set(map(_content, views_in(database, None)))
        new = list({_content(v): v for v in views if _content(v) not in present}.values())
        for view in reversed(new):
            insert_view(database, view)
        added = max(0, insert_flags(database, flags, "NOTHING"))
    datasets = sorted({view.dataset for view in views} | {flag.dataset for flag in flags})
    summary = f"Added {counted(len(new), 'view')} and {counted(added, 'flag')}"
    summary += f", for {', '.join(datasets)}." if datasets else "."
    return ImportResult(len(new), added, problems, summary)


def _content(view: SavedView) -> tuple[object, ...]:
    """Return all of a view but its ID, which may have changed in an earlier import."""
    return msgspec.structs.astuple(view)[1:]


def _read(raws: list[msgspec.Raw], kind: type[T], place: str, problems: list[str]) -> list[T]:
    records = []
    for number, raw in enumerate(raws):
        try:
            record = msgspec.json.decode(raw, type=kind)
            if isinstance(record, SavedView):
                for recipe in filter(None, (record.recipe, record.versus)):
                    parse_recipe(recipe)
            records.append(record)
        except (msgspec.DecodeError, RecipeError) as error:
            problems.append(f"{place}[{number}] is left out: {str(error).rstrip('.')}.")
    return records
