"""Recent results of long work, so that the many requests of one screen share one computation."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from .source import Progress

T = TypeVar("T")

_MOST_BYTES = 512 << 20  # an audit takes 30 to 50 bytes an object
_MOST_RESULTS = 64
_FEWEST_RESULTS = 3  # whatever their size: a screen may need two audits and a sweep


@dataclass
class _Work:
    lock: threading.Lock = field(default_factory=threading.Lock)
    state: tuple[str, float] = ("waiting", 0)
    result: Any = None


_works: OrderedDict[Hashable, _Work] = OrderedDict()
_lock = threading.Lock()


def remembered(key: Hashable, compute: Callable[[Progress], T], progress: Progress) -> T:
    """Return the result for a key. If another thread is computing it, follow its progress.

    If that thread gives up, the next one that waits starts again.
    """
    with _lock:
        work = _works.setdefault(key, _Work())
        _works.move_to_end(key)
    while not work.lock.acquire(timeout=0.1):
        progress(*work.state)

    def report(step: str, done: float) -> None:
        work.state = step, done
        progress(step, done)

    try:
        if work.result is None:
            work.result = compute(report)
        return cast(T, work.result)
    finally:
        work.lock.release()
        _forget_oldest()


def recalled(key: Hashable) -> object:
    """Return the result for a key if it is ready, and otherwise None."""
    with _lock:
        return _works[key].result if key in _works else None


def forget(key: Hashable) -> None:
    """Drop a result. Work that is under way goes on."""
    with _lock:
        if key in _works and _works[key].result is not None:
            del _works[key]


def _forget_oldest() -> None:
    with _lock:
        size = kept = 0
        for age, (key, work) in enumerate(reversed(list(_works.items()))):
            size += getattr(work.result, "nbytes", 0)
            kept += work.result is not None
            is_surplus = age >= _MOST_RESULTS or size > _MOST_BYTES
            may_go = work.result is None or kept > _FEWEST_RESULTS
            if is_surplus and may_go and not work.lock.locked():
                del _works[key]
