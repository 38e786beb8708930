"""Many requests at once, since each mostly waits."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import TypeVar

from ...progress import Progress, no_progress

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 16
_TICK = 0.1  # seconds between reports


class RequestPool:
    """Threads for one step of work. A failure, or a `progress` that raises, stops the rest."""

    def __init__(self, progress: Progress = no_progress, step: str = "", total: int = 0) -> None:
        """With a `total`, progress is what `advance` is told; otherwise it counts items."""
        self._progress, self._step, self._total = progress, step, total
        self._advanced = 0
        self._stopped = False
        self._lock = threading.Lock()

    def advance(self, amount: int = 0) -> None:
        """Add to the progress, or raise if the pool has stopped. Call it between requests."""
        if self._stopped:
            raise CancelledError
        with self._lock:
            self._advanced += amount

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Apply `work` to many items at once, and return the results in order."""
        results: dict[int, R] = {}
        waiting = iter(range(len(items)))

        def work_through() -> None:
            while not self._stopped:
                with self._lock:
                    place = next(waiting, None)
                if place is None:
                    return
                results[place] = work(items[place])

        with ThreadPoolExecutor(_THREADS, "remote") as pool:
            try:
                busy = {pool.submit(work_through) for _ in range(min(_THREADS, len(items)))}
                while busy:
                    done = self._advanced if self._total else len(results)
                    self._progress(self._step, min(1, done / (self._total or len(items))))
                    ended, busy = wait(busy, _TICK, FIRST_EXCEPTION)
                    for each in ended:
                        each.result()
            except BaseException:
                self._stopped = True
                raise
        return [results[place] for place in range(len(items))]
