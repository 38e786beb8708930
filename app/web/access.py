"""Let a request do what its token allows."""

from urllib.parse import quote, unquote_plus

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..dataset.cache import digest
from .guard import SAFE_METHODS
from .pages import refusal
from .tokens import Role, Tokens, is_same, new_token

_STORES_NOTHING = {("POST", "/api/recipe/import")}
_COOKIE_SECONDS = 30 * 24 * 3600

_NO_TOKEN = (
    "This server needs a token. Open the link that anchorscope printed, "
    "or ask whoever runs it for one."
)
_WRONG_TOKEN = (
    "This token is not valid. It may be cut short, or have been replaced. "
    "Ask whoever runs this server for a new link."
)
_FOR_PROGRAMS = "A program sends the token as ?token=TOKEN or as Authorization: Bearer TOKEN."
_READ_ONLY = (
    "Your link is read-only. To change anything, open the first link that anchorscope printed, "
    "or ask whoever runs it for that one."
)


class Tickets:
    """Stand-ins for the write token that work once.

    A browser is started with its URL on the command line, which other users can read.
    """

    def __init__(self) -> None:
        self._unused: list[str] = []

    def issue(self) -> str:
        ticket = new_token()
        self._unused.append(ticket)
        return ticket

    def redeem(self, given: str) -> bool:
        for ticket in self._unused:
            if is_same(given, ticket):
                self._unused.remove(ticket)
                return True
        return False


class Access:
    """Sets `request.state.role`. Without tokens, everyone is a writer.

    It stands before the router, so a new route is protected without asking to be.
    """

    def __init__(self, app: ASGIApp, tokens: Tokens | None, tickets: Tickets) -> None:
        self._app = app
        self._tokens = tokens
        self._tickets = tickets

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None
        if scope["type"] == "http":
            # Taken out here, so that no route can copy it into a page, an export or a saved view.
            scope["query_string"], linked = _take_tokens(scope["query_string"])
            request = Request(scope)
            request.state.role = Role.WRITER
            if self._tokens:
                answer = self._answer(request, self._tokens, linked)
        await (answer or self._app)(scope, receive, send)

    def _answer(self, request: Request, tokens: Tokens, linked: list[str]) -> Response | None:
        """Return a refusal or a redirect, or None to let the request through."""
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        safe = request.method in SAFE_METHODS
        linked = [tokens.write if self._tickets.redeem(each) else each for each in linked]
        given = [*linked, *_held_tokens(request)]
        # The best counts, so that a read-only link takes nothing from a writer.
        role = request.state.role = max(map(tokens.role_of, given), default=Role.STRANGER)

        # The static files are the package's own, and the refusal page needs them.
        if safe and (path == "/healthz" or path.startswith("/static/")):
            return None
        if role is Role.STRANGER:
            message = _WRONG_TOKEN if given else _NO_TOKEN
            response = refusal(request, message, 401, for_programs=_FOR_PROGRAMS)
            response.headers["WWW-Authenticate"] = 'Bearer realm="Anchorscope"'
            return response
        if role is Role.READER and not safe and (request.method, path) not in _STORES_NOTHING:
            return refusal(request, _READ_ONLY, 403)
        if linked and safe and not path.startswith("/api/"):
            return _sign_in(request, tokens.write if role is Role.WRITER else tokens.read)
        return None


def _take_tokens(query: bytes) -> tuple[bytes, list[str]]:
    """Return the query without its tokens, otherwise spelt as it was, and the tokens."""
    kept, tokens = [], []
    for pair in query.split(b"&"):
        key, _, value = map(unquote_plus, pair.decode("latin-1").partition("="))
        if key == "token":
            tokens.append(value.strip())
        else:
            kept.append(pair)
    return b"&".join(kept), tokens


def _held_tokens(request: Request) -> list[str]:
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    in_header = sent.strip() if scheme.lower() in ("bearer", "token") else None
    return [token for token in (in_header, request.cookies.get(_cookie_name(request))) if token]


def _cookie_name(request: Request) -> str:
    # Browsers share cookies between the ports of a host, so the name tells the servers apart.
    return f"anchorscope-{digest(request.headers.get('host'), request.scope.get('root_path', ''))}"


def _sign_in(request: Request, token: str) -> Response:
    """Move the token from the address bar to a cookie."""
    # A path that starts with two slashes would lead to another host.
    path = quote("/" + request.scope["path"].lstrip("/"), safe="/@")
    query = request.scope["query_string"].decode("latin-1")
    response = RedirectResponse(
        f"{path}?{query}" if query else path, 303, {"Cache-Control": "no-store"}
    )
    response.set_cookie(
        _cookie_name(request),
        token,
        max_age=_COOKIE_SECONDS,
        path=request.scope.get("root_path") or "/",
        secure=request.scope["scheme"] == "https",
        httponly=True,
        samesite="lax",  # a strict cookie is withheld when the link is in a mail or a chat
    )
    return response
