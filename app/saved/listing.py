"""What is saved for a dataset, as its screens show it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from ..core.splits import RowMask
from ..workspace import Workspace
from .database import reading
from .deletions import Deletion, deletions_in
from .fingerprints import NOWHERE
from .flags import StoredFlags, flagged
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


@dataclass(frozen=True)
class FlagEntry:
    key: int
    item: str
    object: str | None
    label: str
    note: str  # all of `notes`, one below the other
    image: str
    notes: list[NoteEntry]


@dataclass(frozen=True)
class LabelCount:
    label: str
    items: int
    objects: int


@dataclass(frozen=True)
class Listing:
    views: list[ViewEntry]
    labels: list[LabelCount]
    orphans: list[FlagEntry]  # the first of them
    orphan_count: int
    deletions: list[Deletion]


def listing(workspace: Workspace) -> Listing:
    scope = scope_of(workspace)
    with reading() as database:
        views = views_in(database, scope)
        deletions = deletions_in(database, scope)
    found = flagged(workspace)
    firsts = np.unique(found.groups)
    orphans = firsts[found.items[firsts] == NOWHERE]
    counts = Counter(
        (found.flags[place].label, found.flags[place].object is not None)
        for place in np.setdiff1d(firsts, orphans).tolist()
    )
    labels = sorted({label for label, _ in counts})
    return Listing(
        views=list(map(ViewEntry.of, views)),
        labels=[LabelCount(label, counts[label, False], counts[label, True]) for label in labels],
        orphans=_entries(found, np.isin(found.groups, orphans[:_ORPHANS_LISTED])),
        orphan_count=len(orphans),
        deletions=deletions,
    )


def flags_of_item(workspace: Workspace, item: int) -> list[FlagEntry]:
    """Return the image's flags and its objects', with the IDs that they have now."""
    found = flagged(workspace)
    return _entries(found, found.items == item)


def _entries(found: StoredFlags, chosen: RowMask) -> list[FlagEntry]:
    keys: defaultdict[int, dict[str, int]] = defaultdict(dict)  # of each flag's notes, by text
    for place in np.flatnonzero(chosen).tolist():
        own = keys[int(found.groups[place])]
        own.setdefault(found.flags[place].note, int(found.keys[place]))
    return [
        _entry(found, first, [NoteEntry(key, text) for text, key in own.items() if text])
        for first, own in keys.items()
    ]


def _entry(found: StoredFlags, place: int, notes: list[NoteEntry]) -> FlagEntry:
    flag, item, row = found.flags[place], int(found.items[place]), int(found.objects[place])
    return FlagEntry(
        key=int(found.keys[place]),
        item=flag.item if item == NOWHERE else found.index.item_id(item),
        object=flag.object if row == NOWHERE else found.index.object_id(row),
        label=flag.label,
        note="\n".join(note.text for note in notes),
        image=flag.image,
        notes=notes,
    )
