"""Whether datasets' files have changed, at a small share of the server's time."""

import threading
from dataclasses import dataclass, field
from time import monotonic

from ..dataset.dataset import Dataset
from ..formats.opening import is_stale

_SHARE = 0.02  # of the time, for all datasets together
_CREDIT = 10.0  # seconds of waiting that are let off, so that a quick check is always made afresh


@dataclass
class _Watch:
    stale_version: str | None = None
    paid_until: float = float("-inf")  # each check is paid for by a wait
    checking: threading.Lock = field(default_factory=threading.Lock)


class Staleness:
    """Every open page asks every few seconds, and one check may look at 200,000 files."""

    def __init__(self) -> None:
        self._watches: dict[str, _Watch] = {}

    def of(self, data: Dataset) -> bool:
        """The last answer is given while the next check is not due, or is under way."""
        watch = self._watches.setdefault(data.name, _Watch())
        if watch.checking.acquire(blocking=False):
            try:
                if (start := monotonic()) >= watch.paid_until - _CREDIT:
                    watch.stale_version = data.version if is_stale(data) else None
                    wait = (monotonic() - start) * len(self._watches) / _SHARE
                    watch.paid_until = max(watch.paid_until, start) + wait
            finally:
                watch.checking.release()
        return watch.stale_version == data.version
