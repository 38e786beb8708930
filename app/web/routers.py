"""The routers. Defining them takes longer than opening a dataset, so most wait until needed."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from fastapi import FastAPI, params
from starlette.types import Receive, Scope, Send

_FIRST = ("pages", "routes.grid")
_LATER = (  # in the order in which a user is likely to need them
    "routes.saved",
    "routes.datasets",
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


class Routers:
    """A request that fits no route brings in the next router, and is tried again.

    So all methods of one path must be in the same router.
    """

    def __init__(self, app: FastAPI, dependencies: Sequence[params.Depends]) -> None:
        self._app = app
        self._dependencies = dependencies
        self._waiting = [*_FIRST, *_LATER]
        self._not_found = app.router.default
        self._describe = app.openapi
        app.router.default = self._try_next
        app.openapi = self._describe_all  # type: ignore[method-assign]
        for _ in _FIRST:
            self._include_next()

    def include_all(self) -> None:
        while self._waiting:
            self._include_next()

    def _include_next(self) -> None:
        module = import_module(f".{self._waiting[0]}", __package__)
        self._app.include_router(module.router, dependencies=self._dependencies)
        del self._waiting[0]

    async def _try_next(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not self._waiting:
            return await self._not_found(scope, receive, send)
        self._include_next()
        return await self._app.router.app(scope, receive, send)

    def _describe_all(self) -> dict[str, Any]:
        self.include_all()
        return self._describe()
