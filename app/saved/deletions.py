"""Deleting only hides, and editing keeps the earlier note. So both can be undone at any time."""

import sqlite3
from dataclasses import dataclass

from ..errors import NotFoundError
from ..workspace import Workspace
from .authors import UNNAMED, Author
from .database import new_id, now, writing
from .scope import OWN_FLAG, OWN_VIEW, Scope, scope_of


@dataclass(frozen=True)
class Deletion:
    id: str
    what: str
    time: str
    note: str  # that an edit replaced


def record_deletion(
    database: sqlite3.Connection, what: str, note: str = "", view_id: str | None = None
) -> Deletion:
    deletion = Deletion(new_id() + new_id(), what, now(), note)
    database.execute(
        "INSERT INTO deletions (id, dataset, what, time, note, view) VALUES (?, '', ?, ?, ?, ?)",
        (deletion.id, what, deletion.time, note, view_id),
    )
    return deletion


def replace_view_note(database: sqlite3.Connection, view_id: str, note: str) -> None:
    name, old = database.execute("SELECT name, note FROM views WHERE id = ?", [view_id]).fetchone()
    if old:
        record_deletion(database, f"the earlier note of the view “{name}”", old, view_id)
    database.execute("UPDATE views SET note = ? WHERE id = ?", (note, view_id))


def deletions_in(database: sqlite3.Connection, scope: Scope) -> list[Deletion]:
    """Return the deletions that hide anything of a scope; the newest first."""
    rows = database.execute(
        f"""SELECT id, what, time, note FROM deletions
            WHERE id IN (SELECT deletion FROM flags WHERE deletion IS NOT NULL AND {OWN_FLAG})
            OR id IN (SELECT deletion FROM views WHERE {OWN_VIEW})
            OR view IN (SELECT id FROM views WHERE deletion IS NULL AND {OWN_VIEW})
            ORDER BY rowid DESC""",
        scope.parameters,
    )
    return [Deletion(*row) for row in rows]


def undo(workspace: Workspace, deletion_id: str, by: Author = UNNAMED) -> None:
    """Restore what a deletion hid. A note that had taken its place is then deleted in turn."""
    scope = scope_of(workspace)
    parameters = scope.parameters | {"id": deletion_id}
    with writing() as database:
        listed = {deletion.id: deletion for deletion in deletions_in(database, scope)}
        if not (deletion := listed.get(deletion_id)):
            raise NotFoundError("That deletion is not there to undo. It may be undone already.")
        [view_id] = database.execute(
            "SELECT view FROM deletions WHERE id = :id", parameters
        ).fetchone()
        keys = """SELECT author_key FROM flags
            WHERE deletion = :id OR replaces = :id AND deletion IS NULL"""
        by.check_may_change([key for [key] in database.execute(keys, parameters)] or [""])
        if view_id:
            database.execute("DELETE FROM deletions WHERE id = :id", parameters)
            replace_view_note(database, view_id, deletion.note)
            return
        edit = database.execute(
            "SELECT key, label, note FROM flags WHERE replaces = :id AND deletion IS NULL",
            parameters,
        ).fetchone()
        if edit and edit["note"]:
            what = f"the later note of a flag “{edit['label']}”"
            redo = record_deletion(database, what, edit["note"]).id
            database.execute("UPDATE flags SET deletion = ? WHERE key = ?", (redo, edit["key"]))
            database.execute(
                "UPDATE flags SET replaces = ? WHERE deletion = ?", (redo, deletion_id)
            )
        for table, own in (("views", OWN_VIEW), ("flags", OWN_FLAG)):
            database.execute(
                f"UPDATE {table} SET deletion = NULL WHERE deletion = :id AND {own}", parameters
            )
