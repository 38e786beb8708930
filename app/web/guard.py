"""Refuse requests that another web site made a browser send."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SAFE_METHODS = ("GET", "HEAD")

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_UNLESS_SET = {
    "Cache-Control": "private, no-cache",
    # Pages set their own. Browsers style an image that is opened alone with inline rules.
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
    ),
}

_NOT_LOCAL = (
    "This server answers only its own machine. Use the address that anchorscope printed. "
    "To serve through a proxy, start it with --public-url and the proxy's address."
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def serves_only_owner(host: str, public_url: str | None) -> bool:
    """Whether a server is private: only this machine reaches it, and its owner needs no token."""
    return public_url is None and is_loopback(host)


class Guard:
    """Refuse changes that another site asks for, and add the security headers to each response.

    With `local_only`, the Host header must be loopback too, since a site can point its own name at
    this machine, and the owner's browser needs no token. A server that asks everyone for a token
    can go by any name: that site has none.
    """

    def __init__(self, app: ASGIApp, local_only: bool) -> None:
        self._app = app
        self._local_only = local_only

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                for name, value in _UNLESS_SET.items():
                    headers.setdefault(name, value)
            await send(message)

        refused = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refused or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        has_key = hasattr(request.state, "notebook")  # and a proxy whose address is not known
        if self._local_only and not (has_key or is_local(request)):
            return _refuse(request, _NOT_LOCAL, 400)
        origin = f"{request.scope['scheme']}://{request.headers.get('host', '')}"
        if has_key:
            origin = request.headers.get("origin", origin)
        if request.method not in SAFE_METHODS and not _comes_from(request, origin):
            message = (
                f"Another site may not change anything here. Use the page at {origin}"
                f"{request.scope.get('root_path', '')}/, or start anchorscope with --public-url "
                "and the address that browsers use."
            )
            return _refuse(request, message, 403)
        return None


def _refuse(request: Request, message: str, status: int) -> Response:
    from .pages import refusal  # which would keep `opening.py` waiting for FastAPI

    return refusal(request, message, status)


def is_local(request: Request) -> bool:
    try:
        host = urlsplit(f"//{request.headers.get('host', '')}").hostname or ""
    except ValueError:
        return False
    return is_loopback(host)


def _comes_from(request: Request, origin: str) -> bool:
    """Programs send neither header. `same-site` is not enough: another port is the same site."""
    site = request.headers.get("sec-fetch-site", "none")
    return site in ("same-origin", "none") and request.headers.get("origin", origin) == origin
