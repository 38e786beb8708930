"""Flags on images, objects and boxes, and the replies to them.

After the dataset changes, a flag follows its object by the image's file name and checksum and by
the object's box. If none fits, it is an orphan until the object returns.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import msgspec
import numpy as np
from msgspec.structs import astuple
from msgspec.structs import replace as replace_fields

from ..core.index import Index
from ..core.query import Mode
from ..core.selection import Selection
from ..core.splits import RowMask, Rows
from ..errors import NotFoundError, SavedError
from ..words import counted
from ..workspace import Workspace
from .authors import UNNAMED, Author
from .database import now, reading, writing
from .deletions import Deletion, record_deletion
from .fingerprints import (
    NOWHERE,
    after_edits,
    box_fingerprints,
    flag_checksums,
    image_fingerprints,
    twin_counts,
)
from .schema import Flag, Name, Note, columns, placeholders
from .scope import OWN_FLAG, Scope, adding_to, scope_of

ANY_FLAG = "*"
MAX_AT_ONCE = 200_000
_FARTHEST = 1e9  # pixels


def _checked_label(label: str, note: str) -> str:
    try:
        msgspec.convert([label, note], tuple[Name, Note])
    except msgspec.ValidationError as error:
        raise SavedError(
            "A flag takes a label of 1 to 200 characters, and a note of up to 10,000."
        ) from error
    if label.strip() == ANY_FLAG:
        raise SavedError(f"In a filter, {ANY_FLAG} stands for any flag. Give another label.")
    return label.strip()


def box_in(given: str | Iterable[float]) -> list[float]:
    """Return a flagged box as it is kept: x, y, w, h, to a hundredth of a pixel."""
    try:
        box = [
            round(float(x), 2) + 0.0
            for x in (given.split(",") if isinstance(given, str) else given)
        ]
    except (TypeError, ValueError):
        box = []
    if len(box) != 4 or not all(abs(x) <= _FARTHEST for x in box) or min(box[2:]) < 0:
        raise SavedError(f"The box {given!r} is not x,y,w,h in pixels, with no negative side.")
    return box


def _box_text(box_xywh: Iterable[float]) -> str:
    return ",".join(map(repr, box_in(box_xywh)))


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
        """For each record, the first one with its label and place. They are shown as one flag."""
        first: dict[tuple[object, ...], int] = {}
        located = zip(self.flags, self.items.tolist(), self.objects.tolist(), strict=True)
        keys = (
            (flag.label, item, row, flag.own_box)
            if item != NOWHERE
            else (flag.label, flag.item, flag.object, flag.image, flag.box)
            for flag, item, row in located
        )
        return np.array([first.setdefault(key, k) for k, key in enumerate(keys)], np.int64)

    @cached_property
    def boxes(self) -> dict[int, list[list[float]]]:
        """The flagged boxes that are no objects, by their images' rows."""
        texts: defaultdict[int, dict[str, None]] = defaultdict(dict)
        for flag, item in zip(self.flags, self.items.tolist(), strict=True):
            if flag.own_box:
                texts[item][flag.own_box] = None
        return {item: list(map(box_in, own)) for item, own in texts.items()}

    def has_box(self, item: int, box_xywh: Iterable[float]) -> bool:
        return item in self.boxes and box_in(drawable(box_xywh)) in self.boxes[item]

    def shown_with(self, key: int) -> RowMask:
        """Return for each record whether it is part of the same flag as the one with this key."""
        return np.isin(self.groups, self.groups[self.keys == key])

    def rows(self, labels: Sequence[str]) -> tuple[Rows, Rows]:
        """Return the rows of the images, and of the objects, that have one of the labels.

        The flag of a box that is no object counts as its image's.
        """
        wanted = self.having(labels) & (self.items != NOWHERE)
        whole = self.objects == NOWHERE
        return self.items[wanted & whole], self.objects[wanted & ~whole]

    def within(self, selection: Selection, mode: Mode) -> RowMask:
        """Return a mask of the flags that `flag_selection` could have set."""
        rows, on_objects, boxes = _selected(selection, mode)
        if on_objects:
            return np.isin(self.objects, rows)
        if boxes is None:
            return np.asarray(np.isin(self.items, rows) & (self.objects == NOWHERE))
        wanted = set(zip(rows.tolist(), map(_box_text, boxes), strict=True))
        own = zip(self.items.tolist(), (flag.own_box for flag in self.flags), strict=True)
        return np.array([each in wanted for each in own], np.bool_)


def flagged(workspace: Workspace) -> StoredFlags:
    scope = scope_of(workspace)
    found = workspace.unedited.cache.get(("flags", scope), lambda _: _flagged(scope))
    if not workspace.is_edited:
        return found
    return workspace.cache.get(("flags", scope), lambda _: _after_edits(found, workspace.index))


def _after_edits(found: StoredFlags, index: Index) -> StoredFlags:
    """The flags of what is removed are hidden with it."""
    if not found.flags:
        return StoredFlags(index, found.keys, [], found.items, found.objects)
    items, objects, kept = after_edits(index, found.flags, found.items, found.objects)
    flags = list(compress(found.flags, kept))
    return StoredFlags(index, found.keys[kept], flags, items[kept], objects[kept])


def flagged_if_readable(workspace: Workspace) -> StoredFlags:
    """Return no flags if they cannot be read. Flags & views and the viewer say what is wrong."""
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


_Boxes = Sequence[Iterable[float]]


def drawable(box_xywh: Iterable[float]) -> list[float]:
    """A prediction's box may be any four numbers."""
    box = np.nan_to_num(np.array(box_xywh, np.float64))
    return list(box.clip([-_FARTHEST, -_FARTHEST, 0, 0], _FARTHEST).tolist())


def _selected(selection: Selection, mode: Mode) -> tuple[Rows, bool, _Boxes | None]:
    """Return the grid's tiles as `add_flags` takes them. A false positive is a box of its image."""
    if mode == "images":
        return np.flatnonzero(selection.item_mask), False, None
    if not selection.query.only_false_positives:
        return np.flatnonzero(selection.object_mask), True, None
    run, rows = selection.matches.predictions, selection.false_positives
    return run.items[rows], False, list(map(drawable, run.boxes_xywh[rows[: MAX_AT_ONCE + 1]]))


def flag_selection(selection: Selection, mode: Mode, label: str, note: str, by: Author) -> Added:
    """Flag every image, or every object or false positive, that is selected."""
    rows, on_objects, boxes = _selected(selection, mode)
    return add_flags(selection.workspace, rows, on_objects, label, note, by, boxes)


def add_flags(
    workspace: Workspace,
    rows: Rows,
    on_objects: bool,
    label: str,
    note: str,
    by: Author = UNNAMED,
    boxes_xywh: _Boxes | None = None,
) -> Added:
    """Flag objects, items, or a box of each item. What has the label already gains the note."""
    flags = new_flags(workspace, rows, on_objects, label, note, by, boxes_xywh)
    items = workspace.index.object_items[rows] if on_objects else rows
    with adding_to(workspace) as (database, splits):
        for flag, number in zip(flags, workspace.index.source_splits[items].tolist(), strict=True):
            flag.split = splits[number]
        return insert_flags(database, flags)


def new_flags(
    workspace: Workspace,
    rows: Rows,
    on_objects: bool,
    label: str,
    note: str,
    by: Author,
    boxes_xywh: _Boxes | None,
) -> list[Flag]:
    """Return the records that `add_flags` stores, as yet without their splits."""
    if len(rows) > MAX_AT_ONCE:
        raise SavedError(
            f"That would set {len(rows):,} flags, and the limit is {MAX_AT_ONCE:,} at once. "
            "Narrow the filter, or save it as a view."
        )
    index = workspace.index
    label, time = _checked_label(label, note), now("microseconds")
    items = index.object_items[rows] if on_objects else rows
    ids = index.items["id"].take(items).to_pylist()
    checksums = flag_checksums(workspace, items)
    images = zip(ids, image_fingerprints(index, items), checksums, strict=True)
    objects: Iterable[tuple[str | None, str | None, int]] = [(None, None, 0)] * len(rows)
    if on_objects:
        own_ids = index.objects["id"].take(rows).to_pylist()
        objects = zip(own_ids, box_fingerprints(index, rows), twin_counts(index, rows), strict=True)
    elif boxes_xywh is not None:
        objects = [(None, _box_text(box), 0) for box in boxes_xywh]
    return [
        Flag(
            workspace.name,
            item,
            own,
            label,
            note,
            image,
            box,
            twins,
            time,
            checksum,
            by.name,
            by.key,
        )
        for (item, image, checksum), (own, box, twins) in zip(images, objects, strict=True)
    ]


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


def remove_flags(
    found: StoredFlags, chosen: RowMask, label: str | None, by: Author = UNNAMED
) -> Deletion:
    """Hide the chosen records. Any that others have added since they were read stay."""
    records = [found.flags[place] for place in np.flatnonzero(chosen).tolist()]
    by.check_may_change(flag.author_key for flag in records)
    what = counted(len(np.unique(found.groups[chosen])), "flag") + (f" “{label}”" if label else "")
    if len(records) == 1 and records[0].is_reply:
        what = f"a reply to the flag “{records[0].label}”"
    with writing() as database:
        deletion = record_deletion(database, what)
        if not _hide(database, found.keys[chosen].tolist(), deletion):
            raise SavedError("There is no such flag to remove. Someone may have removed it.")
    return deletion


def _hide(database: sqlite3.Connection, keys: Iterable[int], deletion: Deletion) -> int:
    hide = "UPDATE flags SET deletion = ? WHERE key = ? AND deletion IS NULL"
    return max(0, database.executemany(hide, ((deletion.id, key) for key in keys)).rowcount)


def _record(database: sqlite3.Connection, scope: Scope, key: int) -> Flag:
    """Return a record even if it is hidden, so that what was typed meanwhile is not lost."""
    query = f"SELECT {columns(Flag)} FROM flags WHERE key = :key AND {OWN_FLAG}"
    if not (row := database.execute(query, scope.parameters | {"key": key}).fetchone()):
        raise NotFoundError(f"This dataset has no flag with the key {key}. Reload the page.")
    return Flag(*row)


def add_reply(workspace: Workspace, key: int, text: str, by: Author) -> Added:
    """Reply to the flag that has this key. If it has just been removed, it comes back."""
    scope = scope_of(workspace)
    with writing() as database:
        flag = _record(database, scope, key)
        own = {"author": by.name, "author_key": by.key, "created": now("microseconds")}
        return insert_flags(database, [replace_fields(flag, note=text, is_reply=True, **own)])


def change_note(workspace: Workspace, key: int, note: str, by: Author = UNNAMED) -> Deletion | None:
    """Put a note in the place of the one with this key, and return the deletion of that one.

    If the flag had no note, or someone else has changed or removed it, the note is only added.
    """
    scope, found = scope_of(workspace), flagged(workspace)
    with writing() as database:
        old = _record(database, scope, key)
        by.check_may_change([old.author_key])
        same = [
            int(found.keys[k])
            for k in np.flatnonzero(found.shown_with(key)).tolist()
            if found.flags[k].statement == old.statement
            and by.may_change(found.flags[k].author_key)
        ]
        new = replace_fields(old, note=note, author=by.name, author_key=by.key)
        added = insert_flags(database, [new])
        if not (old.note and same):
            return None
        deletion = record_deletion(database, f"the earlier note of a flag “{old.label}”", old.note)
        database.execute("UPDATE flags SET replaces = ? WHERE key = ?", (deletion.id, added.first))
        return deletion if _hide(database, same, deletion) else None
