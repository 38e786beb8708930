"""Flags on images and objects."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import astuple
from msgspec.structs import replace as replace_fields

from ..core.index import Index
from ..core.selection import Selection
from ..core.splits import RowMask, Rows
from ..errors import NotFoundError, SavedError
from ..words import counted
from ..workspace import Workspace
from .database import now, reading, writing
from .deletions import Deletion, record_deletion
from .fingerprints import NOWHERE, box_fingerprints, flag_checksums, image_fingerprints, twin_counts
from .schema import Flag, columns, placeholders
from .scope import OWN_FLAG, Scope, adding_to, scope_of

ANY_FLAG = "*"
MAX_AT_ONCE = 200_000


@dataclass(frozen=True)
class Added:
    flagged: int
    # The range of the new keys. Removing those takes back these flags and notes, and no others.
    first: int
    last: int


@dataclass(frozen=True, eq=False)
class StoredFlags:
    """A dataset's flags, and where each lies in one version of its index."""

    index: Index
    keys: Rows  # in the database
    flags: list[Flag]
    items: Rows
    objects: Rows

    @property
    def nbytes(self) -> int:
        return 600 * len(self.flags)

    @cached_property
    def _labels(self) -> np.ndarray:
        return np.array([flag.label for flag in self.flags], object)

    def having(self, labels: Sequence[str]) -> RowMask:
        """Return for each flag, orphans too, whether it has one of the labels."""
        found = [self._labels == label for label in set(labels)]
        return np.asarray(np.logical_or.reduce(found) | (ANY_FLAG in labels))

    @cached_property
    def groups(self) -> Rows:
        """For each record, the first one with its label and object. They are shown as one flag."""
        first: dict[tuple[object, ...], int] = {}
        located = zip(self.flags, self.items.tolist(), self.objects.tolist(), strict=True)
        keys = (
            (flag.label, item, row)
            if item != NOWHERE
            else (flag.label, flag.item, flag.object, flag.image, flag.box)
            for flag, item, row in located
        )
        return np.array([first.setdefault(key, k) for k, key in enumerate(keys)], np.int64)

    def shown_with(self, key: int) -> RowMask:
        """Return for each record whether it is part of the same flag as the one with this key."""
        return np.isin(self.groups, self.groups[self.keys == key])

    def rows(self, labels: Sequence[str]) -> tuple[Rows, Rows]:
        """Return the rows of the images, and of the objects, that have one of the labels."""
        wanted = self.having(labels) & (self.items != NOWHERE)
        whole = self.objects == NOWHERE
        return self.items[wanted & whole], self.objects[wanted & ~whole]

    def within(self, selection: Selection, on_objects: bool) -> RowMask:
        """Return a mask of the flags on selected objects, or on selected images themselves."""
        if not on_objects:
            chosen = np.append(selection.item_mask, False)[self.items]  # the last is NOWHERE
            return np.asarray(chosen & (self.objects == NOWHERE))
        return np.asarray(np.append(selection.object_mask, False)[self.objects])


def flagged(workspace: Workspace) -> StoredFlags:
    scope = scope_of(workspace)
    return workspace.cache.get(("flags", scope), lambda _: _flagged(scope))


def flagged_if_readable(workspace: Workspace) -> StoredFlags:
    """Return no flags if they cannot be read. The Views page and the viewer say what is wrong."""
    try:
        return flagged(workspace)
    except SavedError:
        nothing = np.empty(0, np.int64)
        return StoredFlags(workspace.index, nothing, [], nothing, nothing)


def _flagged(scope: Scope) -> StoredFlags:
    with reading() as database:
        found = flags_in(database, scope)
    flags = list(found.values())
    keys = np.array(list(found), np.int64)
    return StoredFlags(scope.identity.workspace.index, keys, flags, *scope.locate(flags))


def only_flagged(workspace: Workspace, label: str, on_objects: bool) -> Selection:
    """Select the objects, or the images, on which a label itself is set."""
    index = workspace.index
    items, objects = flagged(workspace).rows([label])
    if on_objects:
        items = index.object_items[objects]
    else:
        objects = index.objects_of_all(items)
    item_mask = np.isin(np.arange(len(index.items)), items)
    object_mask = np.isin(np.arange(len(index.objects)), objects)
    return Selection.of_masks(workspace, item_mask, object_mask)


def flags_in(database: sqlite3.Connection, scope: Scope | None) -> dict[int, Flag]:
    """Return a scope's flags, or all, by their keys. The oldest comes first."""
    rows = database.execute(
        f"SELECT key, {columns(Flag)} FROM flags "
        f"WHERE +deletion IS NULL AND {OWN_FLAG if scope else 1} ORDER BY created, key",
        scope.parameters if scope else {},
    )
    return {key: Flag(*fields) for key, *fields in rows}


def add_flags(workspace: Workspace, rows: Rows, on_objects: bool, label: str, note: str) -> Added:
    """Flag items or objects. One that has the label already keeps its note, and gains this one."""
    if len(rows) > MAX_AT_ONCE:
        raise SavedError(
            f"That would set {len(rows):,} flags, and the limit is {MAX_AT_ONCE:,} at once. "
            "Narrow the filter, or save it as a view."
        )
    if (label := label.strip()) == ANY_FLAG:
        raise SavedError(f"In a filter, {ANY_FLAG} stands for any flag. Give another label.")
    index = workspace.index
    time = now()
    items = index.object_items[rows] if on_objects else rows
    ids = index.items["id"].take(items).to_pylist()
    checksums = flag_checksums(workspace, items)
    images = zip(ids, image_fingerprints(index, items), checksums, strict=True)
    objects: Iterable[tuple[str | None, str | None, int]] = [(None, None, 0)] * len(rows)
    if on_objects:
        own_ids = index.objects["id"].take(rows).to_pylist()
        objects = zip(own_ids, box_fingerprints(index, rows), twin_counts(index, rows), strict=True)
    flags = [
        Flag(workspace.name, item, own, label, note, image, box, twins, time, checksum)
        for (item, image, checksum), (own, box, twins) in zip(images, objects, strict=True)
    ]
    with adding_to(workspace) as (database, splits):
        for flag, number in zip(flags, index.item_splits[items].tolist(), strict=True):
            flag.split = splits[number]
        return insert_flags(database, flags)


def insert_flags(database: sqlite3.Connection, flags: Sequence[Flag]) -> Added:
    [last] = database.execute("SELECT ifnull(max(key), 0) FROM flags").fetchone()
    database.executemany(
        f"INSERT INTO flags (key, origin, {columns(Flag)}) VALUES (?, ?, {placeholders(Flag)})",
        (
            (key, None if flag.split else key, *astuple(flag))
            for key, flag in enumerate(flags, last + 1)
        ),
    )
    return Added(len(flags), last + 1, last + len(flags))


def remove_flags(found: StoredFlags, chosen: RowMask, label: str | None) -> Deletion:
    """Hide the chosen records. Any that others have added since they were read stay."""
    what = counted(len(np.unique(found.groups[chosen])), "flag") + (f" “{label}”" if label else "")
    with writing() as database:
        deletion = record_deletion(database, what)
        if not _hide(database, found.keys[chosen].tolist(), deletion):
            raise SavedError("There is no such flag to remove. Someone may have removed it.")
    return deletion


def _hide(database: sqlite3.Connection, keys: Iterable[int], deletion: Deletion) -> int:
    hide = "UPDATE flags SET deletion = ? WHERE key = ? AND deletion IS NULL"
    return max(0, database.executemany(hide, ((deletion.id, key) for key in keys)).rowcount)


def change_note(workspace: Workspace, key: int, note: str) -> Deletion | None:
    """Put a note in the place of the one with this key, and return the deletion of that one.

    If the flag had no note, or someone else has changed or removed it, the note is only added.
    """
    parameters = scope_of(workspace).parameters | {"key": key}
    found = flagged(workspace)
    with writing() as database:
        query = f"SELECT {columns(Flag)} FROM flags WHERE key = :key AND {OWN_FLAG}"
        if not (row := database.execute(query, parameters).fetchone()):
            raise NotFoundError(f"This dataset has no flag with the key {key}. Reload the page.")
        old = Flag(*row)
        places = np.flatnonzero(found.shown_with(key)).tolist()
        same = [int(found.keys[k]) for k in places if found.flags[k].note == old.note]
        added = insert_flags(database, [replace_fields(old, note=note)])
        if not (old.note and same):
            return None
        deletion = record_deletion(database, f"the earlier note of a flag “{old.label}”", old.note)
        database.execute("UPDATE flags SET replaces = ? WHERE key = ?", (deletion.id, added.first))
        return deletion if _hide(database, same, deletion) else None
