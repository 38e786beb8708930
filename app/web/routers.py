"""The list of routers. Importing all of them takes half a second, so each waits until needed."""

from importlib import import_module
from typing import Any

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

_FIRST = ("pages", "routes.grid")
_LATER = (  # in the order in which a user is likely to need them
    "routes.saved",
    "routes.datasets",
    "routes.attributes",
    "routes.items",
    "routes.anchors",
    "routes.audit",
    "routes.stats",
    "routes.findings",
    "routes.predictions",
    "routes.recipes",
    "routes.exports",
    "routes.downloads",
)

# This only tells OpenAPI about the token. `Access` checks it.
_TOKEN = Depends(HTTPBearer(auto_error=False))


class Application(FastAPI):
    """An application that includes further routers when a request matches none of its routes.

    So all methods of one path must be in the same router.
    """

    def __init__(self) -> None:
        # FastAPI's own documentation pages load scripts from a CDN, so only the schema is served.
        super().__init__(
            title="Anchorscope", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None
        )
        self._waiting = [*_FIRST, *_LATER]
        for _ in _FIRST:
            self._include_next()
        self.add_middleware(self._including_routers)

    def openapi(self) -> dict[str, Any]:
        while self._waiting:
            self._include_next()
        return super().openapi()

    def _including_routers(self, app: ASGIApp) -> ASGIApp:
        async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
            while self._waiting and scope["type"] == "http" and not self._has_route(scope):
                self._include_next()
            await app(scope, receive, send)

        return middleware

    def _has_route(self, scope: Scope) -> bool:
        return any(route.matches(dict(scope))[0] is not Match.NONE for route in self.routes)

    def _include_next(self) -> None:
        module = import_module(f".{self._waiting[0]}", __package__)
        self.include_router(module.router, dependencies=[_TOKEN])
        del self._waiting[0]
