"""The SQLite file. A write is on disk when its transaction ends, and nothing is ever erased."""

import atexit
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from ..errors import SavedError
from ..storage.cache import data_folder
from ..storage.memory import per_process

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
    [
        # Work belongs to a `StoredSplit`, and to a name until a split claims it.
        "CREATE TABLE splits (id TEXT PRIMARY KEY, json TEXT NOT NULL)",
        # A row is one act of flagging. An object's rows with one label are shown as one flag, so
        # no note is ever written over. `origin` is the first key of a row that came with a name
        # only, and `replaces` the deletion that holds the note of which this one is an edit.
        "ALTER TABLE flags RENAME TO old_flags",
        """CREATE TABLE flags (
            key INTEGER PRIMARY KEY, dataset TEXT NOT NULL, item TEXT NOT NULL, object TEXT,
            label TEXT NOT NULL, note TEXT NOT NULL, image TEXT NOT NULL, box TEXT,
            twins INTEGER NOT NULL, created TEXT NOT NULL, deletion TEXT REFERENCES deletions,
            split TEXT REFERENCES splits, origin INTEGER, replaces TEXT REFERENCES deletions,
            checksum TEXT NOT NULL)""",
        # Version 1 left a flag hidden for good if it had been set again before it was restored.
        """UPDATE old_flags SET deletion = 'restored ' || dataset
            WHERE deletion NOT IN (SELECT id FROM deletions) AND deletion IS NOT NULL""",
        "INSERT INTO flags SELECT rowid, *, NULL, rowid, NULL, '' FROM old_flags",
        "DROP TABLE old_flags",
        """INSERT INTO deletions
            SELECT lower(hex(randomblob(8))), dataset, 'the earlier notes of flags set again',
                max(created)
            FROM flags WHERE deletion = 'restored ' || dataset GROUP BY dataset""",
        """UPDATE flags SET deletion = (
                SELECT id FROM deletions WHERE dataset = flags.dataset ORDER BY rowid DESC)
            WHERE deletion = 'restored ' || dataset""",
        "CREATE INDEX flags_by_split ON flags (split)",
        "CREATE INDEX flags_by_name ON flags (dataset, origin) WHERE origin IS NOT NULL",
        "CREATE INDEX flags_by_deletion ON flags (deletion) WHERE deletion IS NOT NULL",
        "ALTER TABLE views ADD COLUMN splits TEXT NOT NULL DEFAULT '[]'",
        "ALTER TABLE views ADD COLUMN origin TEXT",
        "UPDATE views SET origin = id",
        # A deletion is listed wherever its rows are. Only those of version 1 have a `dataset`.
        # One that an edit made has the earlier `note`, and the `view` if the note was a view's.
        "ALTER TABLE deletions ADD COLUMN note TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE deletions ADD COLUMN view TEXT REFERENCES views",
    ],
    [
        # A reply is one more row of its flag. A row with a box and no object flags that box.
        "ALTER TABLE flags ADD COLUMN author TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE flags ADD COLUMN author_key TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE flags ADD COLUMN is_reply INTEGER NOT NULL DEFAULT 0",
    ],
    [
        # `turn` orders the acts of undoing. The steps are apart, since they may take megabytes.
        """CREATE TABLE edits (
            key INTEGER PRIMARY KEY, id TEXT NOT NULL, dataset TEXT NOT NULL, splits TEXT NOT NULL,
            author TEXT NOT NULL, created TEXT NOT NULL, summary TEXT NOT NULL, undone TEXT,
            undone_by TEXT, turn INTEGER NOT NULL DEFAULT 0)""",
        "CREATE TABLE edit_steps (key INTEGER PRIMARY KEY REFERENCES edits, steps BLOB NOT NULL)",
    ],
    [
        # `json` is a `Decision`. `edit` follows it, since a proposal gets its edit later.
        """CREATE TABLE decisions (
            key INTEGER PRIMARY KEY, split TEXT NOT NULL REFERENCES splits, id TEXT NOT NULL,
            json TEXT NOT NULL, edit TEXT, withdrawn TEXT, UNIQUE (split, id))""",
    ],
]
_LOCK_SECONDS = 60  # for which a writer waits its turn


def database_path() -> Path:
    return data_folder() / "saved.sqlite"


def new_id() -> str:
    return secrets.token_hex(4)


def now(precision: str = "seconds") -> str:
    return datetime.now(UTC).isoformat(timespec=precision)


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def revision_in(database: sqlite3.Connection) -> str:
    """Return a text that changes with every write."""
    return str(database.execute("SELECT stamp FROM revision").fetchone()[0])


def revision() -> str:
    """Return what a page watches to notice anyone's writes. It is empty if it cannot be read."""
    try:
        with reading() as database:
            return revision_in(database)
    except SavedError:
        return ""


@contextmanager
def reading() -> Iterator[sqlite3.Connection]:
    """Until something is saved there is no file, and reading makes none."""
    with _transaction("BEGIN", may_create=False) as database:
        yield database


@contextmanager
def writing() -> Iterator[sqlite3.Connection]:
    with _transaction("BEGIN IMMEDIATE", may_create=True) as database:
        before = database.total_changes
        yield database
        if database.total_changes != before:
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
            if place is not path:
                _empty().backup(database)
            database.row_factory = sqlite3.Row
            if _version(database) != len(MIGRATIONS):
                _migrate(database, path)
            database.execute(begin)
            yield database
            database.execute("COMMIT")
    except (sqlite3.DatabaseError, OSError) as error:
        raise SavedError(
            f"{path}: saved views, flags and edits cannot be used ({error}). Check that the file "
            "can be written and that the disk has room; if it is damaged, move it aside."
        ) from error


@per_process
def _empty() -> sqlite3.Connection:
    """Return the tables without rows. Copying them is far quicker than making them."""
    database = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    atexit.register(database.close)
    _migrate(database, database_path())
    return database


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
