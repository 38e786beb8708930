"""A model's pass on a thread of its own, while a server runs."""

import atexit
import logging
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any

from ..core.predictions import Run
from ..errors import AnchorscopeError
from ..progress import Progress

_RATE_SECONDS = 20  # the time left goes by the recent rate, since cached images take no time

_starting = threading.Lock()


class _StoppedError(Exception):
    pass


class Job:
    """A request that needs the same pass follows it, through the workspace's cache."""

    def __init__(self) -> None:
        self.done = 0.0  # from 0 to 1
        self.result: Run | None = None
        self.error: str | None = None
        self._marks: list[tuple[float, float]] = []  # two earlier times, each with `done`
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, ()

    @property
    def seconds_left(self) -> float | None:
        if self.result or self.error or not (marks := self._marks) or self.done <= marks[0][1]:
            return None
        since, done_then = marks[0]
        return (1 - self.done) * (monotonic() - since) / (self.done - done_then)

    def start(self, work: Callable[[Progress], Run]) -> None:
        """Start the work, unless it runs or has ended by itself."""
        with _starting:
            if not self._thread:
                self._thread = threading.Thread(None, self._run, "model", [work], daemon=True)
                atexit.register(self.stop)  # the runtime aborts if Python ends under it
                self._thread.start()

    def stop(self) -> None:
        """Stop after the present image, once what is done has been cached."""
        if thread := self._thread:
            self._stopped.set()
            thread.join()
            self._thread = None if not (self.result or self.error) else thread
            self._stopped.clear()

    def _report(self, step: str, done: float) -> None:
        if self._stopped.is_set():
            raise _StoppedError
        self.done, now = done, monotonic()
        if done and (not self._marks or now - self._marks[-1][0] > _RATE_SECONDS):
            self._marks = [*self._marks[-1:], (now, done)]

    def _run(self, work: Callable[[Progress], Run]) -> None:
        try:
            self.result, self.done = work(self._report), 1
        except _StoppedError:
            pass
        except AnchorscopeError as error:
            self.error = str(error)
        except Exception as error:  # such as that of a user's function
            self.error = f"The model failed with {type(error).__name__}: {error}"
            if threading.main_thread().is_alive():  # or else pools refuse work, as Python ends
                logging.getLogger(__name__).exception(self.error)
        finally:
            atexit.unregister(self.stop)
