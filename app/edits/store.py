"""Edits in the database. A row is only ever added, and then marked as undone or not."""

import sqlite3
from collections.abc import Collection

import msgspec

from ..saved.database import as_json, now
from .schema import Edit, Step

_HEAD = "id, dataset, splits, author, created, summary, undone, undone_by"


def has_edits(database: sqlite3.Connection) -> bool:
    """Whether any dataset has."""
    return bool(database.execute("SELECT 1 FROM edits LIMIT 1").fetchone())


def edits_in(database: sqlite3.Connection, splits: Collection[str] | None) -> dict[int, Edit]:
    """Return by key the edits of some stored splits, or all, in order and without their steps."""
    rows = database.execute(
        f"""SELECT key, {_HEAD} FROM edits WHERE ?1 IS NULL OR EXISTS (
            SELECT 1 FROM json_each(edits.splits) WHERE value IN (SELECT value FROM json_each(?1)))
        ORDER BY key""",
        [None if splits is None else as_json(list(splits))],
    )
    return {
        key: Edit(own_id, dataset, msgspec.json.decode(own), *rest)
        for key, own_id, dataset, own, *rest in rows
    }


def steps_of(database: sqlite3.Connection, key: int) -> list[Step]:
    [packed] = database.execute("SELECT steps FROM edit_steps WHERE key = ?", [key]).fetchone()
    return msgspec.msgpack.decode(packed, type=list[Step])


def insert_edit(database: sqlite3.Connection, edit: Edit) -> None:
    own_id, dataset, splits, *rest, steps = msgspec.structs.astuple(edit)
    row = database.execute(
        f"INSERT INTO edits ({_HEAD}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [own_id, dataset, as_json(splits), *rest],
    )
    packed = msgspec.msgpack.encode(steps)
    database.execute("INSERT INTO edit_steps VALUES (?, ?)", [row.lastrowid, packed])


def mark_undone(database: sqlite3.Connection, key: int, by: str | None) -> None:
    """Undo an edit in someone's name, or with None redo it."""
    database.execute(
        """UPDATE edits SET undone = ?, undone_by = ?,
            turn = (SELECT max(turn) + 1 FROM edits) WHERE key = ?""",
        [None if by is None else now(), by, key],
    )


def last_undone(database: sqlite3.Connection, keys: Collection[int]) -> int | None:
    row = database.execute(
        "SELECT key FROM edits WHERE undone IS NOT NULL "
        "AND key IN (SELECT value FROM json_each(?)) ORDER BY turn DESC, key DESC",
        [as_json(list(keys))],
    ).fetchone()
    return row and int(row[0])


def last_turn(database: sqlite3.Connection, keys: Collection[int]) -> int:
    """Return a number that grows with each undo and redo of these edits."""
    [turn] = database.execute(
        "SELECT max(turn) FROM edits WHERE key IN (SELECT value FROM json_each(?))",
        [as_json(list(keys))],
    ).fetchone()
    return int(turn or 0)


def whole_edits(database: sqlite3.Connection, splits: Collection[str] | None) -> list[Edit]:
    """Do as `edits_in` does, with the steps."""
    found = edits_in(database, splits).items()
    return [msgspec.structs.replace(edit, steps=steps_of(database, key)) for key, edit in found]
