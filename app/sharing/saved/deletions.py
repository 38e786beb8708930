"""Deleting only hides, so it can be undone at any time."""

import sqlite3
from dataclasses import dataclass

from ...errors import NotFoundError
from .database import new_id, now, reading, writing


@dataclass(frozen=True)
class Deletion:
    id: str
    what: str
    time: str


def record_deletion(database: sqlite3.Connection, dataset: str, what: str) -> Deletion:
    deletion = Deletion(new_id() + new_id(), what, now())
    database.execute(
        "INSERT INTO deletions VALUES (?, ?, ?, ?)", (deletion.id, dataset, what, deletion.time)
    )
    return deletion


def list_deletions(dataset: str) -> list[Deletion]:
    with reading() as database:
        rows = database.execute(
            "SELECT id, what, time FROM deletions WHERE dataset = ? ORDER BY rowid DESC", [dataset]
        )
        return [Deletion(*row) for row in rows]


def undo(dataset: str, deletion: str) -> None:
    with writing() as database:
        found = "DELETE FROM deletions WHERE id = ? AND dataset = ?"
        if not database.execute(found, (deletion, dataset)).rowcount:
            raise NotFoundError("That deletion is not there to undo. It may be undone already.")
        database.execute("UPDATE views SET deletion = NULL WHERE deletion = ?", [deletion])
        # A flag that has been set again since stays as it is now.
        database.execute(
            "UPDATE OR IGNORE flags SET deletion = NULL WHERE deletion = ?", [deletion]
        )
