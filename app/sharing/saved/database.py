"""The SQLite file. A write is on disk when its transaction ends, and nothing is ever erased."""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from ...dataset.cache import data_folder
from ...errors import SavedError

# A file of version N has had the first N of these. Add to the list; never change an entry.
MIGRATIONS = [
    [
        """CREATE TABLE views (
            id TEXT PRIMARY KEY, dataset TEXT NOT NULL, name TEXT NOT NULL, note TEXT NOT NULL,
            view TEXT NOT NULL, recipe TEXT NOT NULL, versus TEXT, created TEXT NOT NULL,
            deletion TEXT)""",
        """CREATE TABLE flags (
            dataset TEXT NOT NULL, item TEXT NOT NULL, object TEXT, label TEXT NOT NULL,
            note TEXT NOT NULL, image TEXT NOT NULL, box TEXT, twins INTEGER NOT NULL,
            created TEXT NOT NULL, deletion TEXT)""",
        """CREATE UNIQUE INDEX one_of_each_flag
            ON flags (dataset, item, ifnull(object, ''), label, image, ifnull(box, ''))
            WHERE deletion IS NULL""",
        """CREATE TABLE deletions (
            id TEXT PRIMARY KEY, dataset TEXT NOT NULL, what TEXT NOT NULL, time TEXT NOT NULL)""",
        "CREATE TABLE revision (stamp TEXT NOT NULL)",
        "INSERT INTO revision VALUES ('')",
    ],
]
_LOCK_SECONDS = 60  # for which a writer waits its turn


def database_path() -> Path:
    return data_folder() / "saved.sqlite"


def new_id() -> str:
    return secrets.token_hex(4)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def reading() -> Iterator[sqlite3.Connection]:
    """Until something is saved there is no file, and reading makes none."""
    with _transaction("BEGIN", may_create=False) as database:
        yield database


@contextmanager
def writing() -> Iterator[sqlite3.Connection]:
    with _transaction("BEGIN IMMEDIATE", may_create=True) as database:
        yield database
        database.execute("UPDATE revision SET stamp = ?", [secrets.token_hex()])


@contextmanager
def _transaction(begin: str, may_create: bool) -> Iterator[sqlite3.Connection]:
    path = database_path()
    try:
        if may_create:
            path.parent.mkdir(parents=True, exist_ok=True)
        # The default journal stays: a write-ahead log does not work in a home folder on NFS.
        place = path if may_create or path.exists() else ":memory:"
        with closing(
            sqlite3.connect(place, timeout=_LOCK_SECONDS, isolation_level=None)
        ) as database:
            database.row_factory = sqlite3.Row
            if _version(database) != len(MIGRATIONS):
                _migrate(database, path)
            database.execute(begin)
            yield database
            database.execute("COMMIT")
    except (sqlite3.DatabaseError, OSError) as error:
        raise SavedError(
            f"{path}: saved views and flags cannot be used ({error}). Check that the file can be "
            "written and that the disk has room; if it is damaged, move it aside."
        ) from error


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    database.execute("BEGIN IMMEDIATE")
    if (version := _version(database)) > len(MIGRATIONS):
        raise SavedError(f"{path}: a later Anchorscope wrote this file. Upgrade to open it.")
    for statements in MIGRATIONS[version:]:
        for statement in statements:
            database.execute(statement)
    database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    database.execute("COMMIT")
