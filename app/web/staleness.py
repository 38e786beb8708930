"""Whether datasets' files have changed, at a small share of the server's time."""

import threading
from dataclasses import dataclass, field
from time import monotonic

from ..dataset.dataset import Dataset
from ..formats.opening import is_stale, mirrors_behind

_SHARE = 0.02  # of the time, for all datasets together
_CREDIT = 10.0  # seconds of waiting that are let off, so that a quick check is always made afresh
_REMOTE_SECONDS = 20.0  # between two looks at a server, whose requests may cost money,
_SECONDS_A_REQUEST = 2.0  # and this much more for each that a look takes


@dataclass
class _Watch:
    stale_version: str | None = None
    paid_until: float = float("-inf")  # each check is paid for by a wait
    version: str | None = None
    asked: float = 0  # when a server last was, about that version
    checking: threading.Lock = field(default_factory=threading.Lock)


class Staleness:
    """Every open page asks every few seconds, and one check may look at 200,000 files."""

    def __init__(self) -> None:
        self._watches: dict[str, _Watch] = {}

    def of(self, data: Dataset) -> bool:
        """The last answer is given while the next check is not due, or is under way."""
        watch = self._watches.setdefault(data.name, _Watch())
        if requests := sum(
            own.requests for each in mirrors_behind(data) if (own := each.shape.watch)
        ):
            if watch.version != data.version:  # it has only just been read
                watch.version, watch.asked = data.version, monotonic()
            if monotonic() - watch.asked < _REMOTE_SECONDS + requests * _SECONDS_A_REQUEST:
                return watch.stale_version == data.version
            watch.asked = monotonic()
        if watch.checking.acquire(blocking=False):
            try:
                if (start := monotonic()) >= watch.paid_until - _CREDIT:
                    watch.stale_version = data.version if is_stale(data) else None
                    wait = (monotonic() - start) * len(self._watches) / _SHARE
                    watch.paid_until = max(watch.paid_until, start) + wait
            finally:
                watch.checking.release()
        return watch.stale_version == data.version
