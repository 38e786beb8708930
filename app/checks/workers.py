"""The workers of a pass over the images: this machine's threads, or a Dask cluster."""

import logging
import math
import operator
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pkgutil import resolve_name
from time import monotonic, sleep
from typing import Any, TypeVar

from ..errors import AnchorscopeError, RemoteError, needs_extra
from ..progress import Progress
from ..storage.cores import all_cores

CONNECT_SECONDS = 5.0
FIRST_WORKER_SECONDS = 5.0
NEXT_WORKER_SECONDS = 60.0  # once all have gone, since they may be starting again
_REPLY_SECONDS = 60
_REPORT_SECONDS = 0.2
_RECOUNT_SECONDS = 1.0  # between counts of the workers' threads
_MOST_LOST_PER_THREAD = 16  # tasks that end their worker before any has been done
_TASKS_PER_THREAD = 2  # in flight, so that no thread waits and the scheduler holds no long queue

T = TypeVar("T")
R = TypeVar("R")

Chunk = list[int]
Results = Generator[tuple[Chunk, R | None], None, None]
"""Chunks of rows, each with its result. Closing it drops the work that is left."""


class Workers:
    """A thread for each of this machine's cores. `Cluster` does the same work elsewhere."""

    def map(
        self, work: Callable[[list[T]], R], chunks: Sequence[Chunk], item: Callable[[int], T]
    ) -> Results[R]:
        """Do `work` on the items of each chunk of rows. Every row comes back once.

        Chunks may come back in any order, or in parts. A row whose work kills the worker comes
        alone, with no result. An empty chunk says only that the work goes on.
        """
        with all_cores() as pool:
            results = pool.map(lambda chunk: work(list(map(item, chunk))), chunks)
            yield from zip(chunks, results, strict=True)


def workers_for(scheduler: str | None, progress: Progress) -> AbstractContextManager[Workers]:
    """Use this machine's threads, or a cluster. One that cannot work raises `RemoteError`."""
    if not scheduler:
        return nullcontext(Workers())
    return cluster_at(scheduler, f"{__package__}.fingerprints:VERSION", progress)


def deadly_note(name: str) -> str:
    return f"{name} ended every worker that tried it. Replace it, or give them more memory."


def unseen_error(scheduler: str, file: object, why: str) -> RemoteError:
    return RemoteError(
        f"{scheduler}: a worker cannot see {file} as this machine does ({why.rstrip('.')}). Give "
        "every worker the same paths and credentials, or leave out --scheduler."
    )


@contextmanager
def cluster_at(address: str, version: str, progress: Progress) -> Iterator["Cluster"]:
    """Connect to a scheduler, and wait for a worker. Leaving the block cancels every task.

    Args:
        version: As `module:NAME`, a constant that all machines must have, and agree on.
    """
    try:
        import distributed
    except ImportError:
        raise RemoteError(needs_extra(f"{address}: a scheduler", "cluster")) from None
    progress("reaching the cluster", 0)
    try:
        # A client that fails on the address's form would spoil the exit with a traceback.
        distributed.comm.get_address_host(address)
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise RemoteError(
            f"{address}: no Dask scheduler answers there ({error}). Give its address, such as "
            "tcp://10.0.0.5:8786, or start one with: dask scheduler"
        ) from None
    try:
        cluster = Cluster(address, client)
        while not cluster.threads(FIRST_WORKER_SECONDS):
            progress("waiting for workers", 0)
            sleep(_REPORT_SECONDS)
        cluster.require(version)
        yield cluster
    finally:
        # Closing a client logs tracebacks if it has lost its scheduler, or is fetching a result.
        logs = list(map(logging.getLogger, ("distributed.client", "tornado.application")))
        silence = logging.Filter("no such logger")  # it passes only that logger's records
        for log in logs:
            log.addFilter(silence)
        client.close()
        for log in logs:
            log.removeFilter(silence)


class Cluster(Workers):
    """The workers of a Dask cluster. Whatever fails there is raised as a `RemoteError`."""

    def __init__(self, address: str, client: Any) -> None:
        self._address, self._client = address, client
        self._last_had_workers = monotonic()

    def threads(self, timeout: float) -> int:
        """Count the workers' threads. To have none is an error once `timeout` seconds are up."""
        with self._explained():
            count = sum(self._client.nthreads(callback_timeout=_REPLY_SECONDS).values())
        if count:
            self._last_had_workers = monotonic()
        elif monotonic() - self._last_had_workers >= timeout:
            raise RemoteError(
                f"{self._address}: the scheduler has no workers. Start some with: "
                f"dask worker {self._address}"
            )
        return int(count)

    def require(self, version: str) -> None:
        """Check the version on every worker, and on the scheduler, which unpickles each task."""
        with self._explained():
            asked = {"on_error": "return", "callback_timeout": _REPLY_SECONDS}
            answers = self._client.run(resolve_name, version, **asked)
            answers = {f"the worker {worker}": answer for worker, answer in answers.items()}
            try:
                answers["the scheduler"] = self._client.run_on_scheduler(resolve_name, version)
            except (ImportError, AttributeError) as error:
                answers["the scheduler"] = error
        for who, answer in answers.items():
            # An OSError means only that the worker has left.
            if answer != resolve_name(version) and not isinstance(answer, OSError):
                raise self._version_error(who, answer)

    def map(
        self, work: Callable[[list[T]], R], chunks: Sequence[Chunk], item: Callable[[int], T]
    ) -> Results[R]:
        """As `Workers.map`, and find out which row kills a worker.

        Dask retries the tasks of a worker that dies, and in the end fails all of them, including
        the harmless ones. Their rows are then tried one by one. A row that fails again gets a last
        try with nothing else running.
        """
        from distributed import KilledWorker

        executor, sent = self._client.get_executor(pure=False), self._send(work)
        waiting, suspects = deque(chunks), deque[Chunk]()
        running: dict[Future[R], Chunk] = {}
        threads = lost = 0
        counted_at = -math.inf
        on_last_try = has_worked = False
        while waiting or suspects or running:
            if monotonic() - counted_at > _RECOUNT_SECONDS:
                threads = self.threads(NEXT_WORKER_SECONDS)
                counted_at = monotonic()
            if not running:
                on_last_try = not waiting
            source = suspects if on_last_try else waiting
            max_running = 1 if on_last_try else max(1, _TASKS_PER_THREAD * threads)
            with self._explained():
                while source and len(running) < max_running:
                    chunk = source.popleft()
                    running[executor.submit(operator.call, sent, list(map(item, chunk)))] = chunk
            ended, _ = wait(running, _REPORT_SECONDS, FIRST_COMPLETED)
            yield [], None
            for future in ended:
                chunk = running.pop(future)
                result = None
                with self._explained():
                    if not isinstance(future.exception(), KilledWorker):
                        result = future.result()
                has_worked, lost = has_worked or result is not None, lost + (result is None)
                if not has_worked and lost > _MOST_LOST_PER_THREAD * max(threads, 1):
                    raise RemoteError(
                        f"{self._address}: every task ends its worker. Give them more memory."
                    )
                if result is not None or on_last_try:
                    yield chunk, result
                elif len(chunk) > 1:
                    waiting.extend([row] for row in chunk)
                else:
                    suspects.append(chunk)

    def _send(self, work: object) -> Any:
        """Return a future of the work, which may hold a model. Each worker then loads it once.

        Unlike scattered data, a task's result is made again when its workers have gone.
        """
        import cloudpickle

        try:
            content = cloudpickle.dumps(work)
        except (TypeError, pickle.PicklingError) as error:
            raise RemoteError(
                f"{self._address}: the model cannot be sent to the workers ({error}). Export it to "
                "ONNX, or leave out the scheduler."
            ) from None
        with self._explained(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(pickle.loads, content, pure=False)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ImportError as error:
            if (package := (error.name or "anchorscope").partition(".")[0]) == "anchorscope":
                raise self._version_error("a worker", error) from None
            raise RemoteError(
                f"{self._address}: a worker lacks the module {package}. Install it there."
            ) from None
        except AnchorscopeError as error:
            raise RemoteError(f"{self._address}: on a worker, {error}") from None
        except Exception as error:  # whatever Dask, or the machine of a worker, may raise
            is_lost = isinstance(error, CancelledError) or self._client.status != "running"
            what = "the scheduler has gone" if is_lost else f"the cluster failed ({error!r})"
            raise RemoteError(
                f"{self._address}: {what}. See its log, and run this again: what is done is kept."
            ) from None

    def _version_error(self, who: str, answer: object) -> RemoteError:
        cause = f" ({answer})" if isinstance(answer, Exception) else ""
        return RemoteError(
            f"{self._address}: {who} lacks this version of Anchorscope{cause}. Install the same "
            'one there, from its folder, with: pip install ".[cluster]"'
        )
