"""Work for a request, off the event loop. It stops when its client goes away."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from ..errors import AnchorscopeError
from ..progress import Progress
from ..storage.cores import CORES
from ..words import readable
from ..workspace import Workspace

T = TypeVar("T")
Work = Callable[[Progress], T]

NDJSON = "application/x-ndjson"
_SECONDS_BETWEEN_LINES = 0.1  # of progress
_MAX_JOBS = 256
# A thread for every long job: most only wait for another, and none may queue behind those.
_long_threads = ThreadPoolExecutor(_MAX_JOBS, "work")
_jobs: set[object] = set()
# Short jobs queue, so that those which are abandoned while they wait never start.
_short_threads = ThreadPoolExecutor(CORES + 1, "short work")
_remote_threads = ThreadPoolExecutor(32, "remote work")  # these mostly wait for a bucket


class AbandonedError(AnchorscopeError):
    """The client no longer waits for the answer."""


@contextmanager
def _long_job(work: Work[T]) -> Iterator[tuple[asyncio.Future[T], dict[str, object]]]:
    """Start work on a thread of its own; yield its future, and its progress as that goes on.

    Once the block is left, the work's next report of progress raises.
    """
    if len(_jobs) >= _MAX_JOBS:
        raise AnchorscopeError(
            f"The server has {_MAX_JOBS} long requests in progress. Try again soon."
        )
    state, abandoned = {"step": "waiting", "done": 0.0}, threading.Event()

    def report(step: str, done: float) -> None:
        if abandoned.is_set():
            raise AbandonedError
        state.update(step=step, done=done)

    _jobs.add(future := asyncio.get_running_loop().run_in_executor(_long_threads, work, report))
    try:
        yield future, state
    finally:
        abandoned.set()
        future.cancel()
        _jobs.remove(future)


async def _results(request: Request, futures: Sequence[asyncio.Future[T]]) -> list[T]:
    """Wait for each in turn. If one fails, or the client leaves, the others are cancelled."""

    async def disconnect() -> None:
        if request.method != "GET":  # listening would consume the request's body
            await asyncio.Future()
        while (await request.receive())["type"] != "http.disconnect":
            pass

    gone: asyncio.Future[Any] = asyncio.ensure_future(disconnect())
    results = []
    try:
        for future in futures:
            if not future.done():
                await asyncio.wait([future, gone], return_when=asyncio.FIRST_COMPLETED)
            if not future.done():
                raise AbandonedError
            results.append(future.result())
        return results
    finally:
        for each in (gone, *futures):
            each.cancel()


async def run_long(request: Request, work: Work[T]) -> T:
    """Run work on a thread of its own. It must report progress often, so that it can be stopped."""
    with _long_job(work) as (future, _):
        return (await _results(request, [future]))[0]


async def run_short(
    request: Request, workspace: Workspace, works: Iterable[Callable[[], T]]
) -> list[T]:
    """Run pieces of short work on the shared threads, and return their results in order."""
    loop = asyncio.get_running_loop()
    threads = _remote_threads if workspace.pixel_source.is_remote else _short_threads
    return await _results(request, [loop.run_in_executor(threads, work) for work in works])


async def short_response(
    request: Request, workspace: Workspace, work: Callable[[], object]
) -> Response:
    """Run short work, and send the response that it returns, or else its result as JSON."""
    [result] = await run_short(request, workspace, [work])
    return result if isinstance(result, Response) else _json(result)


async def long_response(request: Request, work: Work[object]) -> Response:
    """Run long work, and send its result as JSON.

    A client that accepts `NDJSON` gets lines of progress, and then one with `result` or `detail`.
    """
    if NDJSON in request.headers.get("accept", ""):
        return StreamingResponse(_lines(work), media_type=NDJSON)
    return _json(await run_long(request, work))


def _json(result: object) -> Response:
    return Response(msgspec.json.encode(result), media_type="application/json")


async def _lines(work: Work[object]) -> AsyncIterator[bytes]:
    try:
        with _long_job(work) as (future, state):
            while not (await asyncio.wait([future], timeout=_SECONDS_BETWEEN_LINES))[0]:
                yield msgspec.json.encode(state) + b"\n"
            last = {"result": future.result()}
    except AnchorscopeError as error:
        last = {"detail": readable(str(error))}
    yield msgspec.json.encode(last) + b"\n"
