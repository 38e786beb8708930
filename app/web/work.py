"""Work for a request, off the event loop. It stops when its client goes away."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Any, Generic, TypeVar

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from ..dataset.cores import CORES
from ..dataset.dataset import Dataset
from ..dataset.source import Progress
from ..errors import AnchorscopeError

T = TypeVar("T")
Work = Callable[[Progress], T]

LINES = "application/x-ndjson"
_TICK = 0.1  # seconds between lines of progress
_MOST_JOBS = 256
# A thread for every long job: most only wait for another, and none may queue behind those.
_threads = ThreadPoolExecutor(_MOST_JOBS, "work")
_jobs: set[object] = set()
# Short jobs queue, so that those which are abandoned meanwhile are never begun.
_few_threads = ThreadPoolExecutor(CORES + 1, "short work")
_waiting_threads = ThreadPoolExecutor(32, "remote work")  # these mostly wait for a bucket


class AbandonedError(AnchorscopeError):
    """Nobody waits for the answer any more."""


class _Job(Generic[T]):
    def __init__(self, work: Work[T]) -> None:
        if len(_jobs) >= _MOST_JOBS:
            raise AnchorscopeError(f"The server has {_MOST_JOBS} audits under way. Try again soon.")
        self._state, self._abandoned = {"step": "waiting", "done": 0.0}, False
        self.future = asyncio.get_running_loop().run_in_executor(_threads, work, self._report)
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
            while not (await asyncio.wait([self.future], timeout=_TICK))[0]:
                yield self._state
        finally:
            self.abandon()


async def _unless_abandoned(request: Request, result: Awaitable[T]) -> T:
    if request.method != "GET":  # listening for its end would swallow its body
        return await result

    async def gone() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    wanted, leaving = asyncio.ensure_future(result), asyncio.ensure_future(gone())
    try:
        await asyncio.wait([wanted, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not wanted.done():
            raise AbandonedError
        return wanted.result()
    finally:
        wanted.cancel()
        leaving.cancel()


async def result_of(request: Request, work: Work[T]) -> T:
    """For long work, which calls its `Progress` often."""
    job = _Job(work)
    try:
        return await _unless_abandoned(request, job.future)
    finally:
        job.abandon()


async def results_of(request: Request, data: Dataset, works: Iterable[Callable[[], T]]) -> list[T]:
    """For pieces of short work."""
    loop = asyncio.get_running_loop()
    threads = _waiting_threads if data.pixel_source.is_remote else _few_threads
    pieces = [loop.run_in_executor(threads, work) for work in works]
    try:
        return await _unless_abandoned(request, asyncio.gather(*pieces))
    finally:
        for piece in pieces:
            piece.cancel()


async def short_answer(request: Request, data: Dataset, work: Callable[[], object]) -> Any:
    """The work's own response, or else its result as JSON."""
    [result] = await results_of(request, data, [work])
    return result if isinstance(result, Response) else _json(result)


async def answer(request: Request, work: Work[object]) -> Any:
    """JSON; or, for a client that accepts `LINES`, lines of progress and then a last one."""
    if LINES in request.headers.get("accept", ""):
        return StreamingResponse(_lines(work), media_type=LINES)
    return _json(await result_of(request, work))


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
        last = {"detail": str(error)}
    yield msgspec.json.encode(last) + b"\n"
