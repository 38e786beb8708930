"""What a subset takes from each split, and where its records depart from the source's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.index import Index, column
from ...core.selection import Selection
from ...core.splits import Rows
from ...progress import Progress
from ...words import counted
from .files import CAPTIONS, INSTANCES, PANOPTIC, AnnotationFile
from .header import Header, read_header

_Changes = dict[int, dict[str, object]]  # by record


@dataclass(frozen=True)
class Part:
    """What is selected of one split."""

    file: AnnotationFile
    header: Header
    kind: str  # of its annotations: instances, panoptic or captions
    items: Rows
    objects: Rows


@dataclass
class Draft:
    """A subset under way, with the fields in which it departs from the source."""

    selection: Selection
    progress: Progress
    changes: _Changes = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def change(self, table: pa.Table, rows: Rows, key: str, values: Iterable[object]) -> None:
        """Set the field `key` in the records of these rows, to one value for each."""
        for record, value in zip(column(table, "record")[rows].tolist(), values, strict=True):
            self.changes.setdefault(record, {})[key] = value

    def record(self, number: int, **members: object) -> bytes:
        """Return a record's text, with its changes and any further members."""
        record, changes = (
            self.selection.index.record(number),
            self.changes.get(number, {}) | members,
        )
        if not changes:
            return record
        return msgspec.json.encode(
            msgspec.json.decode(record, type=dict[str, msgspec.Raw]) | changes
        )


def selected_parts(
    files: Sequence[AnnotationFile], selection: Selection, progress: Progress
) -> list[Part]:
    """Return a part for each split of which an image is selected."""
    index, items = selection.index, selection.items
    objects = np.flatnonzero(selection.object_mask)
    objects = objects[np.argsort(column(index.objects, "record")[objects])]  # as in the source
    object_splits = index.item_splits[index.object_items[objects]]
    parts = []
    for split, file in enumerate(files):
        if len(own := items[index.item_splits[items] == split]):
            progress(f"reading {file.path.name}", 0)
            header, kind = read_header(file.path, selection.workspace), _kind(index, split, file)
            parts.append(Part(file, header, kind, own, objects[object_splits == split]))
    return parts


def _kind(index: Index, split: int, file: AnnotationFile) -> str:
    items = index.items.filter(index.item_splits == split)
    if items["segments_record"].null_count < len(items):
        return PANOPTIC
    captioned = items["captions"].null_count < len(items) and CAPTIONS not in file.companions
    return CAPTIONS if captioned and not column(items, "object_count").any() else INSTANCES


def new_draft(selection: Selection, progress: Progress) -> Draft:
    """Start a draft, with the fields filled in without which pycocotools loads nothing."""
    index, draft = selection.index, Draft(selection, progress)
    objects = np.flatnonzero(selection.object_mask)
    for table, rows, noun in (
        (index.items, selection.items, "image"),
        (index.objects, objects, "annotation"),
    ):
        if len(without := rows[table["source_id"].take(rows).is_null().to_numpy()]):
            draft.change(table, without, "id", _unused_ids(table, 0, len(without)))
            draft.notes.append(f"{counted(len(without), noun)} had no ID, and now has a new one.")
    _renumber_repeats(draft, objects)
    unnamed = pc.index(index.categories["name"], "unknown category null").as_py()
    rows = objects[index.object_categories[objects] == unnamed]
    draft.change(index.objects, rows, "category_id", [None] * len(rows))
    return draft


def _unused_ids(table: pa.Table, skipped: int, count: int) -> range:
    ids = table["source_id"]
    numbers = ids.filter(pc.match_substring_regex(ids, r"^[0-9]{1,18}$")).cast(pa.int64())
    first = (pc.max(numbers).as_py() or 0) + 1 + skipped
    return range(first, first + count)


def _renumber_repeats(draft: Draft, objects: Rows) -> None:
    """pycocotools keeps only the last annotation that has an ID, so each repeat gets a new one."""
    index = draft.selection.index
    faults = index.findings.filter(pc.field("code") == "repeated-object-id")["object"]
    if not len(faults):
        return
    rows = objects[np.asarray(pc.is_in(index.objects["id"].take(objects), faults))]
    # A panoptic segment's ID is its colour in the PNG.
    rows = rows[np.asarray(index.items["segments_record"].take(index.object_items[rows]).is_null())]
    if len(rows):
        ids = _unused_ids(index.objects, index.objects["source_id"].null_count, len(rows))
        draft.change(index.objects, rows, "id", ids)
        for record, new in zip(
            index.objects["pose_record"].take(rows).to_pylist(), ids, strict=True
        ):
            if record is not None:
                draft.changes[record] = {"id": new}
        draft.notes.append(
            f"{counted(len(rows), 'annotation')} shared an ID, and now has a new one."
        )


def rename(draft: Draft, rows: Rows, names: pa.Array) -> None:
    """Give these items new file names, and note how many differ from the source's."""
    items = draft.selection.index.items
    same = pc.equal(items["file_name"].take(rows).fill_null(""), names.fill_null(""))
    if len(places := np.flatnonzero(~np.asarray(same))):
        draft.change(items, rows[places], "file_name", names.take(places).to_pylist())
        draft.notes.append(
            f'{counted(len(places), "image")} got a new "file_name", which holds on any machine.'
        )
