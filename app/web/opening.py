"""What a server answers while its datasets are still being opened."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Match, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from ..browse.assets import STATIC
from ..browse.preview import Preview, first_images
from ..core.source import Source
from ..errors import DatasetError
from ..progress import Progress
from ..words import readable
from .guard import Guard, is_local
from .proxy import is_forwarded
from .templating import ASSET_ROUTES, html_page

_PATIENCE = 0.4  # seconds, for which a page is held back in case the explorer is nearly ready
_POLL = 0.2  # seconds between two reports to the page
_FAILED = "Anchorscope could not open the dataset. Its terminal says why."


class Opening:
    """An application that holds each request until the explorer is `ready` to take it.

    Meanwhile, the browser of the user who started a private server gets a page with the progress
    and the first images. Anyone else waits, since tokens depend on the datasets.
    """

    def __init__(self, is_private: bool) -> None:
        self._is_private = is_private
        self._explorer: Future[ASGIApp] = Future()
        self._explorer.set_running_or_notify_cancel()  # so that no request can cancel it
        self._source: Source | None = None  # the first
        self._previews: list[Preview] | None = None
        self._name, self._step, self._done = "", "", 0.0
        self._own_routes = [
            Route("/opening", self._get_progress),
            Route("/opening/{number:int}", self._get_thumbnail),
        ]
        routes = [*self._own_routes, *ASSET_ROUTES, Route("/{path:path}", self._get_page)]
        self._meanwhile = Guard(Router(routes), local_only=True)

    def recognised(self, source: Source) -> None:
        self._source, self._name = self._source or source, source.name

    def reporting(self, progress: Progress) -> Progress:
        """Return a `Progress` that tells the page as well."""

        def report(step: str, done: float) -> None:
            self._step, self._done = step, done
            if self._source and self._previews is None:  # so there is long work to wait for
                self._previews = first_images(self._source) if self._is_private else []
            progress(step, done)

        return report

    def ready(self, explorer: ASGIApp) -> None:
        self._explorer.set_result(explorer)

    def close(self) -> None:
        """Refuse the requests that still wait."""
        if not self._explorer.done():
            self.ready(JSONResponse({"detail": _FAILED}, 503))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if await self._answers_itself(Request(scope)):
            return await self._meanwhile(scope, receive, send)
        await self._wait(None)
        return await self._explorer.result()(scope, receive, send)

    async def _answers_itself(self, request: Request) -> bool:
        is_own = _matches(self._own_routes, request)
        if (self._explorer.done() and not is_own) or not self._may_watch(request):
            return False
        if is_own or _matches(ASSET_ROUTES, request):
            return True
        if "text/html" not in request.headers.get("accept", "") or "/api/" in request.url.path:
            return False
        await self._wait(0 if self._step else _PATIENCE)
        return not self._explorer.done()

    def _may_watch(self, request: Request) -> bool:
        is_direct = request.method == "GET" and is_local(request) and not is_forwarded(request)
        return self._is_private and is_direct and request.state.peer.is_owner

    async def _wait(self, seconds: float | None) -> None:
        if not self._explorer.done():
            await asyncio.wait([asyncio.wrap_future(self._explorer)], timeout=seconds)

    async def _get_page(self, request: Request) -> Response:
        # A link with a filter leads to other images than the first.
        context = {
            "state": self._state(),
            "shows_images": request.query_params.keys() <= {"token"},
            "script": (STATIC / "opening.js").read_text("utf-8"),
        }
        return html_page(request, "opening.html", context, framers="'self'")

    async def _get_progress(self, request: Request) -> Response:
        await self._wait(_POLL)
        return JSONResponse(self._state(), headers={"Cache-Control": "no-store"})

    def _state(self) -> dict[str, object]:
        is_over = self._explorer.done()
        return {
            "name": self._name,
            "step": readable(self._step),
            "done": self._done,
            "sizes": [preview.size_wh for preview in self._previews or []],
            "ready": is_over and not isinstance(self._explorer.result(), Response),
        }

    def _get_thumbnail(self, request: Request) -> Response:
        with suppress(DatasetError, IndexError):
            image = (self._previews or [])[request.path_params["number"]].thumbnail()
            return Response(image.content, 200, {"Cache-Control": "no-store"}, image.media_type)
        return Response(status_code=204)


def _matches(routes: Iterable[Route], request: Request) -> bool:
    return any(route.matches(request.scope)[0] is Match.FULL for route in routes)
