"""The FastAPI application, and the list of its routers."""

import warnings
from collections.abc import Iterable
from importlib import import_module
from threading import Lock
from typing import TYPE_CHECKING, Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Receive, Scope, Send

from ..browse.assets import STATIC
from ..errors import AnchorscopeError, NotAllowedError, NotFoundError, RemoteError
from ..workspace import Workspace
from . import pages
from .access import Access, Tickets
from .catalogue import Catalogue
from .guard import Guard, serves_only_owner
from .home import Downloads
from .notebooks import NotebookProxy, ThroughNotebook
from .proxy import AtPublicUrl, PublicUrl
from .templating import ASSET_ROUTES
from .tokens import Role, Tokens, new_token, tokens_for
from .visitors import least_role_of

if TYPE_CHECKING:
    from ..api.datasets import Dataset

# Importing all routers takes half a second, so only those of the first screen are included at once.
_FIRST = ("pages", "routes.grid")
_LATER = (  # in the order in which a user is likely to need them
    "routes.saved",
    "routes.datasets",
    "routes.edits",
    "routes.attributes",
    "routes.items",
    "routes.columns",
    "routes.similarity",
    "routes.anchors",
    "routes.audit",
    "routes.simulation",
    "routes.stats",
    "routes.findings",
    "routes.review",
    "routes.predictions",
    "routes.classifiers",
    "routes.models",
    "routes.changes",
    "routes.recipes",
    "routes.exports",
    "routes.downloads",
)

# FastAPI hides this false alarm with `catch_warnings`, which any other thread's use of it can undo.
warnings.filterwarnings("ignore", "The '.*alias' attribute", UserWarning, "pydantic")

# This only tells OpenAPI about the token. `Access` checks it.
_TOKEN = Depends(HTTPBearer(auto_error=False))


class _Application(FastAPI):
    """An application that includes further routers when a request matches none of its routes.

    So all methods of one path must be in the same router.
    """

    def __init__(self) -> None:
        # FastAPI's own documentation pages load scripts from a CDN, so only the schema is served.
        super().__init__(
            title="Anchorscope", openapi_url="/api/openapi.json", docs_url=None, redoc_url=None
        )
        self._waiting, self._including = [*_FIRST, *_LATER], Lock()
        self._included: list[BaseRoute] = []
        for _ in _FIRST:
            self._include_next()
        self.add_middleware(self._including_routers)

    def openapi(self) -> dict[str, Any]:
        while self._waiting:
            self._include_next()
        return super().openapi()

    def least_role(self, scope: Scope) -> Role:
        """Return the role that a request's route is open to: the writer, unless it is marked."""
        self._include_route(scope)
        routes = (own for own in self._included if own.matches(dict(scope))[0] is Match.FULL)
        return least_role_of(getattr(next(routes, None), "endpoint", None))

    def _including_routers(self, app: ASGIApp) -> ASGIApp:
        async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "http":
                self._include_route(scope)
            await app(scope, receive, send)

        return middleware

    def _include_route(self, scope: Scope) -> None:
        with self._including:  # a test client calls from several threads
            while self._waiting and not self._has_route(scope):
                self._include_next()

    def _has_route(self, scope: Scope) -> bool:
        return any(route.matches(dict(scope))[0] is not Match.NONE for route in self.routes)

    def _include_next(self) -> None:
        module = import_module(f".{self._waiting[0]}", __package__)
        self.include_router(module.router, dependencies=[_TOKEN])
        self._included += module.router.routes
        del self._waiting[0]


def create_app(
    datasets: Iterable["Workspace | Dataset"],
    host: str = "127.0.0.1",
    public_url: str | None = None,
    notebook: NotebookProxy | None = None,
) -> FastAPI:
    """Return the explorer for some datasets.

    `host` is the address that the server will listen on. If that is loopback and there is no
    `public_url`, the user who runs it needs no token, but only the key of any `notebook`.
    """
    workspaces = [each if isinstance(each, Workspace) else each.workspace for each in datasets]
    public = None if public_url is None else PublicUrl.parse(public_url)
    is_private = serves_only_owner(host, public_url)
    try:
        tokens = tokens_for(workspaces)
    except AnchorscopeError:
        if not is_private:
            raise
        tokens = Tokens(new_token(), new_token(), new_token())  # it shares no lasting link
    app = _Application()
    app.state.catalogue = Catalogue(workspaces)
    app.state.downloads = Downloads()
    app.state.share_origin = None  # its address for others, if that differs from the local one
    app.state.write_token = tokens.write
    app.state.share_token = None if is_private else tokens.read
    app.state.review_token = None if is_private else tokens.review
    app.state.tickets = Tickets()
    # The middleware that is added last sees a request first.
    app.add_middleware(
        Access,
        tokens=tokens,
        tickets=app.state.tickets,
        is_private=is_private,
        public=public,
        has_notebook_proxy=notebook is not None,
        least_role=app.least_role,
    )
    app.add_middleware(Guard, local_only=is_private)
    if public:
        app.add_middleware(AtPublicUrl, url=public)
    if notebook:
        app.add_middleware(ThroughNotebook, proxy=notebook)
    app.add_exception_handler(AnchorscopeError, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)
    app.router.routes += ASSET_ROUTES
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/healthz")
    async def get_health() -> dict[str, str]:
        """Answers once the server is up. It needs no token."""
        return {"status": "ok"}

    return app


def _refuse(request: Request, error: Exception) -> Response:
    message = str(error)
    if isinstance(error, RequestValidationError):
        message = " ".join(f"{problem['loc'][-1]}: {problem['msg']}." for problem in error.errors())
    statuses = {RemoteError: 503, NotFoundError: 404, NotAllowedError: 403}
    status = next((own for kind, own in statuses.items() if isinstance(error, kind)), 400)
    return pages.refusal(request, message, status)
