"""The workers of a Dask cluster. Dask is imported only when a scheduler is named."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from contextlib import contextmanager
from pkgutil import resolve_name
from time import monotonic, sleep
from typing import Any

from ...dataset.source import Progress
from ...errors import AnchorscopeError, RemoteError
from .workers import Chunk, R, Results, T

CONNECT_SECONDS = 5.0
FIRST_WORKER_SECONDS = 5.0
NEXT_WORKER_SECONDS = 60.0  # once all have gone, since they may be starting again
_REPLY_SECONDS = 60
_TICK = 0.2
_TASKS_A_THREAD = 2  # in flight, so that no thread waits and the scheduler holds no long queue


@contextmanager
def cluster_at(address: str, version: str, progress: Progress) -> Iterator["Cluster"]:
    """Leaving it cancels every task.

    Args:
        version: As `module:NAME`, a constant that all machines must have, and agree on.
    """
    try:
        import distributed
    except ImportError:
        raise RemoteError(
            f"{address}: a scheduler needs the cluster extra. In Anchorscope's folder, run: "
            'pip install ".[cluster]"'
        ) from None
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
            sleep(_TICK)
        cluster.require(version)
        yield cluster
    finally:
        # Closing a client that has lost its scheduler logs a traceback.
        log = logging.getLogger("distributed.client")
        log.addFilter(hush := logging.Filter("nothing"))
        client.close()
        log.removeFilter(hush)


class Cluster:
    def __init__(self, address: str, client: Any) -> None:
        self._address, self._client = address, client
        self._staffed = monotonic()  # when it last had a worker

    def threads(self, patience: float) -> int:
        """How many the workers have. It may be none for `patience` seconds."""
        with self._explained():
            count = sum(self._client.nthreads(callback_timeout=_REPLY_SECONDS).values())
        if count:
            self._staffed = monotonic()
        elif monotonic() - self._staffed >= patience:
            raise RemoteError(
                f"{self._address}: the scheduler has no workers. Start some with: "
                f"dask worker {self._address}"
            )
        return int(count)

    def require(self, version: str) -> None:
        """The scheduler too, since it unpickles each task."""
        with self._explained():
            asked = {"on_error": "return", "callback_timeout": _REPLY_SECONDS}
            answers = self._client.run(resolve_name, version, **asked)
            answers = {f"the worker {worker}": answer for worker, answer in answers.items()}
            try:
                answers["the scheduler"] = self._client.run_on_scheduler(resolve_name, version)
            except (ImportError, AttributeError) as error:
                answers["the scheduler"] = error
        for who, answer in answers.items():
            if answer != resolve_name(version) and not isinstance(answer, OSError):  # it has left
                raise self._lacking(who, answer)

    def map(
        self, work: Callable[[list[T]], R], chunks: Sequence[Chunk], item: Callable[[int], T]
    ) -> Results[R]:
        """Dask repeats the tasks of a worker that dies, until it gives up on those it blames.

        Their rows are then tried singly. It blames the bystanders too, so a row that fails again
        has a last try with nothing else in flight.
        """
        from distributed import KilledWorker

        executor = self._client.get_executor(pure=False)
        waiting, suspects = deque(chunks), deque[Chunk]()
        flying: dict[Future[R], Chunk] = {}
        threads, counted, is_alone = 0, -1e9, False
        while waiting or suspects or flying:
            if monotonic() - counted > 5 * _TICK:
                threads, counted = self.threads(NEXT_WORKER_SECONDS), monotonic()
            if not flying:
                is_alone = not waiting
            source, most = (suspects, 1) if is_alone else (waiting, _TASKS_A_THREAD * threads or 1)
            with self._explained():
                while source and len(flying) < most:
                    chunk = source.popleft()
                    flying[executor.submit(work, list(map(item, chunk)))] = chunk
            ended, _ = wait(flying, _TICK, FIRST_COMPLETED)
            yield [], None
            for future in ended:
                chunk, result = flying.pop(future), None
                with self._explained():
                    if not isinstance(future.exception(), KilledWorker):
                        result = future.result()
                if result is not None or is_alone:
                    yield chunk, result
                elif len(chunk) > 1:
                    waiting.extend([row] for row in chunk)
                else:
                    suspects.append(chunk)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ImportError as error:
            raise self._lacking("a worker", error) from None
        except AnchorscopeError as error:
            raise RemoteError(f"{self._address}: on a worker, {error}") from None
        except Exception as error:  # whatever Dask, or the machine of a worker, may raise
            is_lost = isinstance(error, CancelledError) or self._client.status != "running"
            what = "the scheduler has gone" if is_lost else f"the cluster failed ({error!r})"
            raise RemoteError(
                f"{self._address}: {what}. See its log, and run this again: what is done is kept."
            ) from None

    def _lacking(self, who: str, answer: object) -> RemoteError:
        cause = f" ({answer})" if isinstance(answer, Exception) else ""
        return RemoteError(
            f"{self._address}: {who} lacks this version of Anchorscope{cause}. Install the same "
            'one there, with: pip install ".[cluster,remote]"'
        )
