"""Work for a request, off the event loop. It stops when its client goes away."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Generic, TypeVar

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


class _Job(Generic[T]):
    """Long work on its own thread. Once it is abandoned, its next report of progress raises."""

    def __init__(self, work: Work[T]) -> None:
        if len(_jobs) >= _MAX_JOBS:
            raise AnchorscopeError(
                f"The server has {_MAX_JOBS} long requests in progress. Try again soon."
            )
        self._state = {"step": "waiting", "done": 0.0}
        self._abandoned = False
        self.future = asyncio.get_running_loop().run_in_executor(_long_threads, work, self._report)
        _jobs.add(self.future)
        self.future.add_done_callback(_jobs.discard)

    def _report(self, step: str, done: float) -> None:
        if self._abandoned:
            raise AbandonedError
        self._state = {"step": step, "done": done}

    def abandon(self) -> None:
        self._abandoned = True
        self.future.cancel()

    async def states(self) -> AsyncGenerator[object, None]:
        """Yield the progress until the work ends. Closing this early stops the work."""
        try:
            while True:
                done, _ = await asyncio.wait([self.future], timeout=_SECONDS_BETWEEN_LINES)
                if done:
                    return
                yield self._state
        finally:
            self.abandon()


async def _until_disconnect(request: Request, result: Awaitable[T]) -> T:
    if request.method != "GET":  # listening for a disconnect would consume the request's body
        return await result

    async def disconnected() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    answer = asyncio.ensure_future(result)
    disconnect = asyncio.ensure_future(disconnected())
    try:
        await asyncio.wait([answer, disconnect], return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise AbandonedError
        return answer.result()
    finally:
        answer.cancel()
        disconnect.cancel()


async def run_long(request: Request, work: Work[T]) -> T:
    """Run work on a thread of its own. It must report progress often, so that it can be stopped."""
    job = _Job(work)
    try:
        return await _until_disconnect(request, job.future)
    finally:
        job.abandon()


async def run_short(
    request: Request, workspace: Workspace, works: Iterable[Callable[[], T]]
) -> list[T]:
    """Run pieces of short work on the shared threads, and return their results in order."""
    loop = asyncio.get_running_loop()
    threads = _remote_threads if workspace.pixel_source.is_remote else _short_threads
    pieces = [loop.run_in_executor(threads, work) for work in works]

    async def results() -> list[T]:  # a `gather` that is cancelled and never awaited is logged
        return await asyncio.gather(*pieces)

    try:
        return await _until_disconnect(request, results())
    finally:
        for piece in pieces:
            piece.cancel()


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
        job = _Job(work)
        async with aclosing(job.states()) as states:
            async for state in states:
                yield msgspec.json.encode(state) + b"\n"
        last = {"result": job.future.result()}
    except AnchorscopeError as error:
        last = {"detail": readable(str(error))}
    yield msgspec.json.encode(last) + b"\n"
