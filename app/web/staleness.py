"""Whether datasets' files have changed, at a small share of the server's time."""

import threading
from dataclasses import dataclass, field
from time import monotonic

from ..formats.opening import is_stale, mirrors_behind
from ..workspace import Workspace

_TIME_SHARE = 0.02  # of the server's time that checks may take, for all datasets together
_GRACE_SECONDS = 10.0  # a check may come this early, so that a quick one is always made afresh
# Requests to a remote store may cost money, so checks of one are this far apart,
_REMOTE_SECONDS = 20.0
_SECONDS_PER_REQUEST = 2.0  # and this much further for each request that a check takes


@dataclass
class _State:
    """What is known of one dataset. Times are `monotonic`."""

    stale_version: str | None = None  # the version that the last check found stale
    next_check: float = float("-inf")
    remote_version: str | None = None
    remote_checked: float = 0  # when the remote store was last asked about that version
    checking: threading.Lock = field(default_factory=threading.Lock)

    def take_remote_turn(self, version: str, requests: int) -> bool:
        """Whether a remote store may be asked now. If so, the wait for the next turn starts."""
        if self.remote_version != version:  # it has only just been read
            self.remote_version = version
            self.remote_checked = monotonic()
        if monotonic() - self.remote_checked < _REMOTE_SECONDS + requests * _SECONDS_PER_REQUEST:
            return False
        self.remote_checked = monotonic()
        return True


class Staleness:
    """Spaces out the checks: each open page asks every few seconds, about up to 200,000 files."""

    def __init__(self) -> None:
        self._states: dict[str, _State] = {}

    def of(self, workspace: Workspace) -> bool:
        """Whether its files have changed. The last answer stands until the next check is done."""
        state = self._states.setdefault(workspace.name, _State())
        requests = _remote_requests(workspace)
        allowed = not requests or state.take_remote_turn(workspace.version, requests)
        if allowed and state.checking.acquire(blocking=False):
            try:
                self._check_if_due(workspace, state)
            finally:
                state.checking.release()
        return state.stale_version == workspace.version

    def _check_if_due(self, workspace: Workspace, state: _State) -> None:
        start = monotonic()
        if start < state.next_check - _GRACE_SECONDS:
            return
        state.stale_version = workspace.version if is_stale(workspace) else None
        wait = (monotonic() - start) * len(self._states) / _TIME_SHARE
        state.next_check = max(state.next_check, start) + wait


def _remote_requests(workspace: Workspace) -> int:
    """The requests that one check sends to remote stores."""
    watches = [mirror.coverage.watch for mirror in mirrors_behind(workspace)]
    return sum(watch.requests for watch in watches if watch)
