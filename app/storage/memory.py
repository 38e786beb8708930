"""Budgets of memory: for recent results, which many requests share, and for work in progress."""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, TypeVar, cast

from ..progress import Progress, no_progress

T = TypeVar("T")

BUDGET_BYTES = 512 << 20  # an audit takes 30 to 50 bytes an object
_MIN_BYTES = 256 << 10  # every result counts as at least this, since not all know their size
_MIN_RESULTS = 8  # one screen may need two audits and a sweep
_WORKING_BYTES = 256 << 20  # for the large images that are being decoded or drawn
_SMALL_BYTES = 10 << 20  # work that takes less never waits
_LONGEST_STALL = 120  # seconds


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    state: tuple[str, float] = ("waiting", 0)
    result: Any = None
    size: int = 0


class MemoryCache:
    """Keeps the most recently used results within a budget. A result's `nbytes` is its size."""

    def __init__(self, budget_bytes: int = BUDGET_BYTES, min_results: int = _MIN_RESULTS) -> None:
        """The latest `min_results` results are kept even if they exceed the budget."""
        self._min_results = min_results
        self._room = budget_bytes
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def get(
        self, key: Hashable, compute: Callable[[Progress], T], progress: Progress = no_progress
    ) -> T:
        """Return the result for a key. If another thread is computing it, follow its progress.

        If that thread gives up, the next one that waits starts again.
        """
        with self._lock:
            entry = self._entries.setdefault(key, _Entry())
            self._entries.move_to_end(key)
        while not entry.lock.acquire(timeout=0.1):
            progress(*entry.state)

        def report(step: str, done: float) -> None:
            entry.state = step, done
            progress(step, done)

        try:
            if entry.result is None:
                entry.result = compute(report)
            return cast(T, entry.result)
        finally:
            entry.lock.release()
            self._count(key, entry)

    def peek(self, key: Hashable) -> object:
        """Return the result for a key if it is ready, and otherwise None."""
        with self._lock:
            return self._entries[key].result if key in self._entries else None

    def discard(self, key: Hashable) -> None:
        """Drop a result. Work that is under way goes on."""
        with self._lock:
            if key in self._entries and self._entries[key].result is not None:
                self._room += self._entries.pop(key).size

    def clear(self) -> None:
        """Drop all results, which may refer to the cache's owner and so keep it in memory."""
        for key in list(self._entries):
            self.discard(key)

    def _count(self, key: Hashable, entry: _Entry) -> None:
        """Take an entry's size from the budget, and drop the oldest results until all fit."""
        size = max(getattr(entry.result, "nbytes", 0), _MIN_BYTES)
        with self._lock:
            if self._entries.get(key) is entry:
                self._room -= size - entry.size
                entry.size = size
                self._entries.move_to_end(key)
            if self._room >= 0:
                return
            for old in list(self._entries)[: -self._min_results]:
                if self._room < 0 and not self._entries[old].lock.locked():
                    self._room += self._entries.pop(old).size


def per_process(make: Callable[..., T]) -> Callable[..., T]:
    """Cache a function's results. A forked process makes its own, so it inherits no held lock."""
    of_process = cache(lambda process, *arguments: make(*arguments))
    return lambda *arguments: of_process(os.getpid(), *arguments)


def per_process_cache(budget_bytes: int, min_results: int) -> Callable[[], MemoryCache]:
    """Return the getter of a module's cache."""
    return per_process(partial(MemoryCache, budget_bytes, min_results))


class _Reservations:
    """The bytes that each thread's work takes, by the thread's ID."""

    def __init__(self) -> None:
        self.held: dict[int, int] = {}
        self.changed = threading.Condition()


_reservations = per_process(_Reservations)


def _trim_heap() -> None:
    """Unless it is asked, glibc keeps the freed memory that lies between blocks in use."""
    import ctypes
    import platform

    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def reserved(nbytes: int) -> Iterator[None]:
    """Wait until work of that many bytes fits beside that of other threads, or is alone.

    A thread that has a reservation does not wait again. Nor does any go on waiting once nothing
    has ended for `_LONGEST_STALL`, since the others may be waiting for a result of its own.
    """
    own, thread = _reservations(), threading.get_ident()
    if nbytes < _SMALL_BYTES or thread in own.held:
        yield
        return
    with own.changed:
        while own.held and sum(own.held.values()) + nbytes > _WORKING_BYTES:
            if not own.changed.wait(_LONGEST_STALL):
                break
        own.held[thread] = nbytes
    try:
        if nbytes > _WORKING_BYTES // 2:
            _trim_heap()
        yield
    finally:
        with own.changed:
            del own.held[thread]
            own.changed.notify_all()
