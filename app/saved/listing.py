"""What is saved for a dataset, as its screens show it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..core.selection import Selection
from ..core.splits import Rows
from ..workspace import Workspace
from .authors import UNNAMED, Author
from .database import reading
from .deletions import Deletion, deletions_in
from .fingerprints import NOWHERE
from .flags import ANY_FLAG, StoredFlags, box_in, flagged
from .schema import SavedView
from .scope import scope_of
from .views import views_in

_ORPHANS_LISTED = 200


@dataclass(frozen=True)
class ViewEntry:
    id: str
    name: str
    note: str
    view: str
    created: str

    @classmethod
    def of(cls, saved: SavedView) -> "ViewEntry":
        return cls(saved.id, saved.name, saved.note, saved.view, saved.created)


@dataclass(frozen=True)
class NoteEntry:
    key: int  # by which it is edited
    text: str
    author: str
    created: str
    is_reply: bool
    can_edit: bool
    can_remove: bool


@dataclass(frozen=True)
class FlagEntry:
    key: int
    item: str
    object: str | None
    label: str
    note: str  # all of `notes`, one below the other
    image: str
    notes: list[NoteEntry]  # and replies, the oldest first
    box: list[float] | None  # x, y, w, h, if a box that is no object is flagged
    author: str
    created: str
    can_remove: bool


@dataclass(frozen=True)
class LabelCount:
    label: str
    items: int
    objects: int
    boxes: int


@dataclass(frozen=True)
class Listing:
    views: list[ViewEntry]
    labels: list[LabelCount]
    orphans: list[FlagEntry]  # the first of them
    orphan_count: int
    deletions: list[Deletion]


def listing(workspace: Workspace, visitor: Author = UNNAMED) -> Listing:
    scope = scope_of(workspace)
    with reading() as database:
        views = views_in(database, scope)
        deletions = deletions_in(database, scope)
    found = flagged(workspace)
    firsts = np.unique(found.groups)
    orphans = firsts[found.items[firsts] == NOWHERE]
    attached = (found.flags[place] for place in np.setdiff1d(firsts, orphans).tolist())
    counts = Counter(
        (own.label, 1 if own.object is not None else 2 if own.box else 0) for own in attached
    )
    return Listing(
        views=list(map(ViewEntry.of, views)),
        labels=[
            LabelCount(label, counts[label, 0], counts[label, 1], counts[label, 2])
            for label in sorted({label for label, _ in counts})
        ],
        orphans=entries(found, orphans[:_ORPHANS_LISTED], visitor),
        orphan_count=len(orphans),
        deletions=deletions,
    )


def flags_of_item(workspace: Workspace, item: int, visitor: Author = UNNAMED) -> list[FlagEntry]:
    """Return the flags of an image, its objects and its boxes, with the IDs that they have now."""
    found = flagged(workspace)
    return entries(found, np.unique(found.groups[found.items == item]), visitor)


def latest_first(found: StoredFlags, label: str) -> Rows:
    """Return the first record of each attached flag with a label, by the time of its last one."""
    groups = found.groups[found.having([label]) & (found.items != NOWHERE)][::-1]
    return np.asarray(groups[np.sort(np.unique(groups, return_index=True)[1])])


def _threads(found: StoredFlags, firsts: Rows) -> list[list[int]]:
    """Return the records of each flag, without those that repeat a note."""
    places: dict[int, dict[object, int]] = {first: {} for first in firsts.tolist()}
    for place in np.flatnonzero(np.isin(found.groups, firsts)).tolist():
        places[int(found.groups[place])].setdefault(found.flags[place].statement, place)
    return [list(own.values()) for own in places.values()]


def entries(found: StoredFlags, firsts: Rows, visitor: Author) -> list[FlagEntry]:
    """Describe the flags that start with these records."""
    return [_entry(found, places, visitor) for places in _threads(found, firsts)]


def _entry(found: StoredFlags, places: list[int], visitor: Author) -> FlagEntry:
    def note_at(place: int) -> NoteEntry:
        own = found.flags[place]
        can_remove = visitor.may_change(own.author_key)
        can_edit = can_remove and (bool(visitor.key) or own.author in ("", visitor.name))
        key = int(found.keys[place])
        return NoteEntry(key, own.note, own.author, own.created, own.is_reply, can_edit, can_remove)

    flag, records = found.flags[places[0]], list(map(note_at, places))
    item, row = int(found.items[places[0]]), int(found.objects[places[0]])
    notes = [note for note in records if note.text]
    return FlagEntry(
        key=records[0].key,
        item=flag.item if item == NOWHERE else found.index.item_id(item),
        object=flag.object if row == NOWHERE else found.index.object_id(row),
        label=flag.label,
        note="\n".join(note.text for note in notes),
        image=flag.image,
        notes=notes,
        box=box_in(flag.own_box) if flag.own_box else None,
        author=flag.author,
        created=flag.created,
        can_remove=all(note.can_remove for note in records),
    )


_TABLE = pa.schema(
    {"key": pa.int64()}
    | dict.fromkeys(["item_id", "file_name", "object_id"], pa.string())
    | {"bbox": pa.list_(pa.float64())}
    | dict.fromkeys(["label", "note", "author", "time"], pa.string())
    | dict.fromkeys(["is_reply", "is_orphan"], pa.bool_())
)


def flag_table(selection: Selection, label: str | None) -> pa.Table:
    """Return the flags within a selection, as `anchorscope.flags` describes them."""
    index, found = selection.index, flagged(selection.workspace)
    is_whole = not (selection.query.field_names or selection.within)
    chosen = np.append(selection.item_mask, is_whole)[found.items]  # the last is NOWHERE
    chosen &= np.append(selection.object_mask, True)[found.objects]
    firsts = np.unique(found.groups[chosen & found.having([label or ANY_FLAG])])
    rows = []
    for places in _threads(found, firsts):
        entry = _entry(found, places, UNNAMED)
        item, row = found.items[places[0]], found.objects[places[0]]
        box = entry.box
        if row != NOWHERE and np.isfinite(index.boxes_xywh[row]).all():
            box = index.boxes_xywh[row].tolist()
        name = entry.image if item == NOWHERE else index.items["file_name"][item].as_py()
        place = entry.key, entry.item, name, entry.object, box, entry.label
        for own in (found.flags[each] for each in places):
            values = *place, own.note, own.author, own.created, own.is_reply, bool(item == NOWHERE)
            rows.append(dict(zip(_TABLE.names, values, strict=True)))
    return pa.Table.from_pylist(rows, _TABLE)
