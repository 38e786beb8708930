"""Thumbnails, remote images and other values that are too many for a file each, in diskcache."""

import sqlite3
import threading
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .cache import cache_folder, cache_limit, trim
from .memory import per_process

_SHARE = 1 / 4  # of the cache's limit, for each store
_TRIM_EVERY = 1 / 64  # of the limit, written between two trims of the whole cache
_DAMAGED = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Blobs:
    """Bytes by key. The oldest are evicted first, and a store that fails acts as an empty one."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()  # SQLite's own locks would make threads sleep and retry
        self._cache: Any = None
        self._written = 0

    def get(self, key: str) -> bytes | None:
        """Return the bytes stored under a key, or None if they are absent or damaged."""
        with self._ignoring_failure():
            stored = self._opened().get(key)
            if isinstance(stored, bytes) and _checksum(content := stored[4:]) == stored[:4]:
                return content
        return None

    def put(self, blobs: Mapping[str, bytes]) -> None:
        """Store bytes by key, and evict the oldest until the store is within its share."""
        limit = cache_limit()
        with self._ignoring_failure():
            with (store := self._opened()).transact():
                for key, content in blobs.items():
                    store.set(key, _checksum(content) + content)
            store.size_limit = _SHARE * limit
            if store.volume() > store.size_limit:  # the file shrinks only at a commit
                store.cull()
            self._written += sum(map(len, blobs.values()))
            if self._written > _TRIM_EVERY * limit:
                self._written = 0
                trim(cache_folder(), newest=self._file)

    def _opened(self) -> Any:
        if self._cache is None or not self._file.exists():  # the user may have cleared the cache
            self._cache = _open(self._file.parent)
        return self._cache

    @contextmanager
    def _ignoring_failure(self) -> Iterator[None]:
        import diskcache

        with self._lock:
            try:
                yield
            except (sqlite3.Error, OSError, diskcache.Timeout) as error:
                if self._cache is not None:
                    self._cache.close()  # this ends any transaction that is left open
                if getattr(error, "sqlite_errorname", "").startswith(_DAMAGED):
                    with suppress(OSError):
                        self._file.unlink()


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _open(folder: Path) -> Any:
    """diskcache is imported only now, to keep start-up quick."""
    import diskcache

    class RawBytes(diskcache.Disk):  # type: ignore[misc]
        def fetch(self, mode: int, filename: object, value: object, read: bool) -> object:
            return value  # never unpickled, whatever the database says

    class Cache(diskcache.Cache):  # type: ignore[misc]
        def _sql_retry(self, *statement: object) -> Any:
            """diskcache saves its settings when it opens, which a read-only disk does not allow."""
            try:
                return super()._sql_retry(*statement)
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_READONLY"):
                    raise

    return Cache(
        folder,
        timeout=0.2,
        disk=RawBytes,
        disk_min_file_size=2**62,  # a million separate files would be slow to count or clear
        cull_limit=0,  # `put` evicts once for all its values
        # The default, WAL, does not work on a network file system. Checksums catch any damage.
        sqlite_journal_mode="memory",
        sqlite_synchronous=0,
        sqlite_mmap_size=0,
        sqlite_cache_size=128,  # pages, for each thread
    )


_store = per_process(Blobs)


def blobs(kind: str) -> Blobs:
    """Return this process's store for one of the kinds in `cache.REBUILT`."""
    return _store(cache_folder() / kind / "cache.db")
