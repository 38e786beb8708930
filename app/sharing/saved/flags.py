"""Flags on images and objects."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from msgspec.structs import astuple

from ...dataset.dataset import Dataset
from ...dataset.filters import ANY_FLAG
from ...dataset.index import Index
from ...dataset.query import Query
from ...dataset.selection import Selection
from ...dataset.splits import Flags, Rows
from ...errors import SavedError
from ...words import counted
from .database import now, reading, writing
from .deletions import Deletion, record_deletion
from .fingerprints import NOWHERE, box_fingerprints, image_fingerprints, locate, twin_counts
from .records import Flag, columns, placeholders

MAX_AT_ONCE = 200_000
_JOIN_NOTES = """UPDATE SET note = ltrim(note || char(10) || excluded.note, char(10))
    WHERE excluded.note != '' AND instr(note, excluded.note) = 0"""


@dataclass(frozen=True)
class Added:
    flagged: int
    # The range of the new flags' keys, by which they can be removed again. It may be empty.
    first: int
    last: int


@dataclass(frozen=True, eq=False)
class Flagged:
    """A dataset's flags, and where each lies in one version of its index."""

    index: Index
    keys: Rows  # in the database
    flags: list[Flag]
    items: Rows
    objects: Rows

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array([flag.label for flag in self.flags], object)

    def having(self, labels: Sequence[str]) -> Flags:
        """Say for each flag, orphans too, whether it has one of the labels."""
        found = [self._labels == label for label in set(labels)]
        return np.asarray(np.logical_or.reduce(found) | (ANY_FLAG in labels))

    def rows(self, labels: Sequence[str]) -> tuple[Rows, Rows]:
        """Return the rows of the images, and of the objects, that have one of the labels."""
        wanted = self.having(labels) & (self.items != NOWHERE)
        whole = self.objects == NOWHERE
        return self.items[wanted & whole], self.objects[wanted & ~whole]

    def within(self, selection: Selection, on_objects: bool) -> Flags:
        """Say for each flag whether it is on a selected object, or on a selected image itself."""
        if not on_objects:
            chosen = np.append(selection.item_flags, False)[self.items]  # the last is NOWHERE
            return np.asarray(chosen & (self.objects == NOWHERE))
        return np.asarray(np.append(selection.object_flags, False)[self.objects])


def flagged(data: Dataset) -> Flagged:
    with reading() as database:
        [stamp] = database.execute("SELECT stamp FROM revision").fetchone()
    return _flagged(data.name, data.index, stamp)


def flagged_if_readable(data: Dataset) -> Flagged:
    """Return no flags if they cannot be read. The Views page and the viewer say what is wrong."""
    try:
        return flagged(data)
    except SavedError:
        nothing = np.empty(0, np.int64)
        return Flagged(data.index, nothing, [], nothing, nothing)


@lru_cache(maxsize=8)
def _flagged(dataset: str, index: Index, stamp: str) -> Flagged:
    with reading() as database:
        found = flags_in(database, dataset)
    flags = list(found.values())
    return Flagged(index, np.array(list(found), np.int64), flags, *locate(index, flags))


def with_flags(query: Query, data: Dataset) -> Query:
    """The query, able to answer its `flag` filter if it has one."""
    return replace(query, flagged=flagged(data)) if query.flag else query


def flags_in(database: sqlite3.Connection, dataset: str | None) -> dict[int, Flag]:
    """A dataset's flags, or all, by their keys."""
    rows = database.execute(
        f"SELECT rowid, {columns(Flag)} FROM flags "
        "WHERE deletion IS NULL AND dataset = ifnull(?, dataset) ORDER BY rowid",
        [dataset],
    )
    return {key: Flag(*fields) for key, *fields in rows}


def add_flags(data: Dataset, rows: Rows, on_objects: bool, label: str, note: str) -> Added:
    """Flag items or objects. One that has the label already keeps its note, and gains this one."""
    if len(rows) > MAX_AT_ONCE:
        raise SavedError(
            f"That would set {len(rows):,} flags, and the limit is {MAX_AT_ONCE:,} at once. "
            "Narrow the filter, or save it as a view."
        )
    if (label := label.strip()) == ANY_FLAG:
        raise SavedError(f"In a filter, {ANY_FLAG} stands for any flag. Give another label.")
    index = data.index
    time = now()
    items = index.object_items[rows] if on_objects else rows
    images = zip(
        index.items["id"].take(items).to_pylist(), image_fingerprints(index, items), strict=True
    )
    objects: Iterable[tuple[str | None, str | None, int]] = [(None, None, 0)] * len(rows)
    if on_objects:
        ids = index.objects["id"].take(rows).to_pylist()
        objects = zip(ids, box_fingerprints(index, rows), twin_counts(index, rows), strict=True)
    flags = [
        Flag(data.name, item, own, label, note, image, box, twins, time)
        for (item, image), (own, box, twins) in zip(images, objects, strict=True)
    ]
    with writing() as database:
        first = _last_key(database) + 1
        insert_flags(database, flags, _JOIN_NOTES)
        return Added(len(flags), first, _last_key(database))


def _last_key(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT ifnull(max(rowid), 0) FROM flags").fetchone()[0])


def insert_flags(database: sqlite3.Connection, flags: list[Flag], on_conflict: str) -> int:
    """Insert flags, and return how many changed anything. `on_conflict` is SQL's action."""
    insert = f"INSERT INTO flags ({columns(Flag)}) VALUES ({placeholders(Flag)})"
    insert += f" ON CONFLICT DO {on_conflict}"
    return database.executemany(insert, map(astuple, flags)).rowcount


def remove_flags(dataset: str, keys: Iterable[int], label: str | None) -> Deletion:
    with writing() as database:
        deletion = record_deletion(database, dataset, "")
        hide = "UPDATE flags SET deletion = ? WHERE rowid = ? AND dataset = ? AND deletion IS NULL"
        count = database.executemany(hide, ((deletion.id, key, dataset) for key in keys)).rowcount
        if count < 1:
            raise SavedError("There is no such flag to remove. Someone may have removed it.")
        what = counted(count, "flag") + (f" “{label}”" if label else "")
        database.execute("UPDATE deletions SET what = ? WHERE id = ?", (what, deletion.id))
    return replace(deletion, what=what)
