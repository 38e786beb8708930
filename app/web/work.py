"""Long work for a request. It has threads of its own, and stops when its client goes away."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from typing import Any, Generic, TypeVar

import msgspec
from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from ..dataset.source import Progress
from ..errors import AnchorscopeError

T = TypeVar("T")
Work = Callable[[Progress], T]

LINES = "application/x-ndjson"
_TICK = 0.1  # seconds between looks at the client, and between lines of progress
_MOST_JOBS = 256
# A thread for every job: most only wait for another, and none may queue behind those.
_threads = ThreadPoolExecutor(_MOST_JOBS, "work")
_jobs: set[object] = set()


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

    async def states(self) -> AsyncGenerator[object, None]:
        """Yield the progress until the work ends. Closing this early stops the work."""
        try:
            while not (await asyncio.wait([self.future], timeout=_TICK))[0]:
                yield self._state
        finally:
            self._abandoned = True
            self.future.cancel()


async def result_of(request: Request, work: Work[T]) -> T:
    job = _Job(work)
    async with aclosing(job.states()) as states:
        async for _ in states:
            if await request.is_disconnected():
                raise AbandonedError
    return job.future.result()


async def answer(request: Request, work: Work[object]) -> Any:
    """JSON; or, for a client that accepts `LINES`, lines of progress and then a last one."""
    if LINES in request.headers.get("accept", ""):
        return StreamingResponse(_lines(work), media_type=LINES)
    content = msgspec.json.encode(await result_of(request, work))
    return Response(content, media_type="application/json")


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
