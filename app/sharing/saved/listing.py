"""What is saved for a dataset, as its screens show it."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ...dataset.dataset import Dataset
from .database import reading
from .deletions import Deletion, list_deletions
from .fingerprints import NOWHERE
from .flags import Flagged, flagged
from .records import SavedView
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
class FlagEntry:
    key: int
    item: str
    object: str | None
    label: str
    note: str
    image: str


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


def listing(data: Dataset) -> Listing:
    with reading() as database:
        views = views_in(database, data.name)
    found = flagged(data)
    orphans = np.flatnonzero(found.items == NOWHERE)
    counts = Counter(
        (flag.label, flag.object is not None)
        for flag, item in zip(found.flags, found.items.tolist(), strict=True)
        if item != NOWHERE
    )
    labels = sorted({label for label, _ in counts})
    return Listing(
        views=list(map(ViewEntry.of, views)),
        labels=[LabelCount(label, counts[label, False], counts[label, True]) for label in labels],
        orphans=[_entry(found, place) for place in orphans[:_ORPHANS_LISTED].tolist()],
        orphan_count=len(orphans),
        deletions=list_deletions(data.name),
    )


def flags_of_item(data: Dataset, item: int) -> list[FlagEntry]:
    """The image's flags and its objects', with the IDs that they have now."""
    found = flagged(data)
    return [_entry(found, place) for place in np.flatnonzero(found.items == item).tolist()]


def _entry(found: Flagged, place: int) -> FlagEntry:
    flag, item, row = found.flags[place], int(found.items[place]), int(found.objects[place])
    return FlagEntry(
        key=int(found.keys[place]),
        item=flag.item if item == NOWHERE else found.index.item_id(item),
        object=flag.object if row == NOWHERE else found.index.object_id(row),
        label=flag.label,
        note=flag.note,
        image=flag.image,
    )
