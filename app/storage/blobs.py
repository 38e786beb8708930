"""Keep many small files in one SQLite file, since a million are slow to count or clear."""

import os
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from .cache import cache_folder
from .cache_space import cache_limit, trim

_SHARE = 1 / 4  # of the cache's limit, for each store
_SLACK = 1 / 64  # of the limit, written between two looks at the whole cache
_SETUP = """
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = MEMORY;
    CREATE TABLE IF NOT EXISTS blobs (key TEXT UNIQUE, checksum INTEGER, content BLOB);
"""
_USED_BYTES = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
_DROP_OLDEST = """DELETE FROM blobs WHERE rowid IN
    (SELECT rowid FROM blobs ORDER BY rowid LIMIT 8)"""
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Blobs:
    """A store of bytes by key, in which the oldest give way to new ones.

    A store that cannot be used acts as an empty one. It has no journal on disk, so each blob has a
    checksum and a damaged file is started afresh.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._written = 0

    def get(self, key: str) -> bytes | None:
        """Return the bytes stored under a key, or None if they are absent or damaged."""
        with self._ignoring_failure():
            asked = "SELECT checksum, content FROM blobs WHERE key = ?"
            for checksum, content in self._database().execute(asked, [key]).fetchall():
                if isinstance(content, bytes) and zlib.crc32(content) == checksum:
                    return content
        return None

    def put(self, blobs: Mapping[str, bytes]) -> None:
        """Store bytes by key, and drop the oldest until the store is within its share."""
        limit = cache_limit()
        rows = [(key, zlib.crc32(content), content) for key, content in blobs.items()]
        with self._ignoring_failure():
            with self._database() as database:
                database.executemany("INSERT OR REPLACE INTO blobs VALUES (?, ?, ?)", rows)
                while database.execute(_USED_BYTES).fetchone()[0] > _SHARE * limit:
                    if not database.execute(_DROP_OLDEST).rowcount:
                        break
            self._written += sum(map(len, blobs.values()))
            if self._written > _SLACK * limit:
                self._written = 0
                trim(cache_folder(), newest=self._path)

    def _database(self) -> sqlite3.Connection:
        if self._connection and not self._path.exists():  # it was cleared
            self._close()
        if self._connection is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self._path, timeout=0.2, check_same_thread=False)
            self._connection.executescript(_SETUP)
        return self._connection

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    @contextmanager
    def _ignoring_failure(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError) as error:
                self._close()
                if getattr(error, "sqlite_errorname", "").startswith(_DAMAGED):
                    with suppress(OSError):
                        self._path.unlink()


def blobs(kind: str) -> Blobs:
    """Return this process's store for one of the kinds in `cache_space.REBUILT`."""
    return _store(cache_folder() / kind / "blobs.sqlite", os.getpid())


@cache
def _store(path: Path, process: int) -> Blobs:
    """A connection must not be carried into a forked process."""
    return Blobs(path)
