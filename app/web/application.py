"""The FastAPI application."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from ..browse.page import STATIC
from ..errors import AnchorscopeError, NotFoundError, RemoteError
from ..workspace import Workspace
from . import assets, pages
from .access import Access, Tickets
from .catalogue import Catalogue
from .guard import Guard, is_loopback
from .home import Downloads
from .proxy import AtPublicUrl, PublicUrl
from .routers import Application
from .tokens import Tokens, new_token, tokens_for

if TYPE_CHECKING:
    from ..api.datasets import Dataset


def create_app(
    datasets: Iterable["Workspace | Dataset"],
    host: str = "127.0.0.1",
    public_url: str | None = None,
) -> FastAPI:
    """Return the explorer for some datasets.

    The user who runs it needs no token, unless `host`, the address that will be listened on, is not
    loopback, or there is a `public_url`.
    """
    workspaces = [each if isinstance(each, Workspace) else each.workspace for each in datasets]
    public = None if public_url is None else PublicUrl.parse(public_url)
    is_private = not public and is_loopback(host)
    try:
        tokens = tokens_for(workspaces)
    except AnchorscopeError:
        if not is_private:
            raise
        tokens = Tokens(new_token(), new_token())  # no shared link has to outlast this server
    app = Application()
    app.state.catalogue = Catalogue(workspaces)
    app.state.downloads = Downloads()
    app.state.share_origin = None  # what others call this server, where that is not its own name
    app.state.write_token = tokens.write
    app.state.share_token = None if is_private else tokens.read
    app.state.tickets = Tickets()
    # A request meets these from last to first.
    app.add_middleware(
        Access, tokens=tokens, tickets=app.state.tickets, is_private=is_private, public=public
    )
    app.add_middleware(Guard, local_only=is_private)
    if public:
        app.add_middleware(AtPublicUrl, url=public)
    app.add_exception_handler(AnchorscopeError, _refuse)
    app.add_exception_handler(RequestValidationError, _refuse)
    app.include_router(assets.router)
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/healthz")
    async def get_health() -> dict[str, str]:
        """Answers once the server is up. It needs no token."""
        return {"status": "ok"}

    return app


def _refuse(request: Request, error: Exception) -> Response:
    message = str(error)
    if isinstance(error, RequestValidationError):
        message = " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
    return pages.refusal(request, message, _status_of(error))


def _status_of(error: Exception) -> int:
    if isinstance(error, NotFoundError):
        return 404
    return 503 if isinstance(error, RemoteError) else 400
