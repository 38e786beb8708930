"""Let in the user who started the server, and let anyone else do what their token allows."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from ipaddress import ip_address
from time import monotonic
from typing import cast
from urllib.parse import quote, unquote_plus

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..storage.cache import digest
from .guard import SAFE_METHODS
from .pages import refusal
from .peers import Peer
from .proxy import PublicUrl, is_forwarded
from .tokens import Role, Tokens, is_same, new_token, signature

_COOKIE_SECONDS = 30 * 24 * 3600
_TICKET_SECONDS = 120
_NO_STORE = {"Cache-Control": "no-store"}

_WRONG_TOKEN = "This token is not valid. It may be cut short, replaced, or for other datasets."
_PRIVATE = (
    "This server is private to the user who started it. If that is you, use the link with a token "
    "that anchorscope printed.\nAfter launch() in Python, the token is explorer.token."
)
_SHARED = "Open the link that anchorscope printed, or ask whoever runs this server for one."
_FOR_PROGRAMS = "A program sends the token as ?token=TOKEN or as Authorization: Bearer TOKEN."
_READ_ONLY = (
    "Your link is read-only. To change anything, open the first link that anchorscope printed, "
    "or ask whoever runs it for that one."
)
_REVIEW_ONLY = (
    "Your link lets you flag, reply and review, but not do this. "
    "Ask whoever runs this server to do it, or for the link that can edit."
)


class Tickets:
    """Single-use tokens that are exchanged for the write token, and expire soon.

    A browser is started with its URL on the command line, which other users can read.
    """

    def __init__(self) -> None:
        self._deadlines: dict[str, float] = {}

    def issue(self, ticket: str | None = None) -> str:
        """Make a ticket, or begin to accept one that a browser has been started with."""
        ticket = ticket or new_token()
        self._deadlines[ticket] = monotonic() + _TICKET_SECONDS
        return ticket

    def redeem(self, given: str) -> bool:
        for ticket in self._deadlines:
            if is_same(given, ticket):
                return monotonic() < self._deadlines.pop(ticket)
        return False


@dataclass(eq=False, repr=False)
class Access:
    """Sets `request.state.role`. If the server `is_private`, its owner needs no token.

    It runs before the router, so every new route is protected.
    """

    app: ASGIApp
    tokens: Tokens
    tickets: Tickets
    is_private: bool
    public: PublicUrl | None
    has_notebook_proxy: bool  # which connects as the owner, and may leave no trace
    least_role: Callable[[Scope], Role]  # that the route of a request other than a GET takes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None
        if scope["type"] == "http":
            # Taken out here, so that no route can copy it into a page, an export or a saved view.
            scope["query_string"], linked = _take_tokens(scope["query_string"])
            answer = self._answer(Request(scope), linked)
        await (answer or self.app)(scope, receive, send)

    def _answer(self, request: Request, linked: list[str]) -> Response | None:
        """Return a refusal or a redirect, or None to let the request through."""
        path = request.scope["path"].removeprefix(request.scope.get("root_path", ""))
        safe = request.method in SAFE_METHODS
        peer, is_direct = _peer(request), not (is_forwarded(request) or self.has_notebook_proxy)
        # Another user may read a ticket and be quicker than the browser. Root could read the key
        # as well, and is who relays a browser's connection into WSL.
        may_redeem = is_direct and (peer.is_owner or peer.user == 0)
        if may_redeem and any(map(self.tickets.redeem, linked)):
            if self.public:
                link = f"{self.public}?token={self.tokens.write}"
                return RedirectResponse(link, 303, _NO_STORE)
            linked = [self.tokens.write]

        # The key is in the notebook's file, so it counts only from the owner's own proxy. A machine
        # of Colab's has no other user.
        notebook = getattr(request.state, "notebook", None)
        is_own = bool(notebook and (peer.is_owner or notebook.is_colab)) or (
            is_direct and peer.is_owner
        )
        is_owner = self.is_private and is_own
        given = [*linked, *_bearer_tokens(request)]
        role = request.state.role = Role.WRITER if is_owner else self._role(request, given)
        request.state.is_owner = is_own and role is Role.WRITER
        # Only the user who started a private server has its token.
        request.state.is_host = request.state.is_owner or (self.is_private and role is Role.WRITER)

        # The static files are the package's own, and the refusal page needs them.
        if safe and (path == "/healthz" or path.startswith("/static/")):
            return None
        if role is Role.STRANGER:
            advice = _PRIVATE if self.is_private else _SHARED
            message = f"{_WRONG_TOKEN}\n{advice}" if given else advice
            response = refusal(request, message, 401, for_programs=_FOR_PROGRAMS)
            response.headers["WWW-Authenticate"] = 'Bearer realm="Anchorscope"'
            return response
        if not safe and role is not Role.WRITER and role < self.least_role(request.scope):
            return refusal(request, _READ_ONLY if role is Role.READER else _REVIEW_ONLY, 403)
        if linked and safe and not path.startswith("/api/"):
            response = _without_token(request)
            if not is_owner:
                self._sign_in(request, response, role)
            return response
        return None

    def _role(self, request: Request, given: list[str]) -> Role:
        """Return the highest role, so that a read-only link takes no rights from a writer."""
        roles = list(map(self.tokens.role_of, given))
        if cookie := request.cookies.get(_cookie_name(request)):
            roles.append(self._cookies_for(request).role_of(cookie))
        return max(roles, default=Role.STRANGER)

    def _cookies_for(self, request: Request) -> Tokens:
        """Return the values that stand for the tokens in this client's cookie, and in no other's.

        Browsers send a cookie to every port of a host, and so to other users' servers too.
        """
        peer = _peer(request)
        # A proxy may have several addresses.
        is_proxied = is_forwarded(request) or request.scope["scheme"] == "https"
        client = peer.user, None if is_proxied else peer.address
        return Tokens(*(signature(token.encode(), client) for token in astuple(self.tokens)))

    def _sign_in(self, request: Request, response: Response, role: Role) -> None:
        # A notebook at localhost is another site than its frame at 127.0.0.1.
        is_framed = self.is_private and request.headers.get("sec-fetch-dest") == "iframe"
        response.set_cookie(
            _cookie_name(request),
            self._cookies_for(request).of(role),
            max_age=_COOKIE_SECONDS,
            path=request.scope.get("root_path") or "/",
            secure=is_framed or request.scope["scheme"] == "https",
            httponly=True,
            # A strict cookie is withheld when the link is in a mail or a chat.
            samesite="none" if is_framed else "lax",
        )
        if is_framed:
            response.headers["set-cookie"] += "; Partitioned"


def _peer(request: Request) -> Peer:
    """Return the client that `Server` identified. Under another server, it is a stranger."""
    if peer := getattr(request.state, "peer", None):
        return cast(Peer, peer)
    host = request.client.host if request.client else "::"
    try:
        return Peer(str(ip_address(host)))
    except ValueError:  # no connection brought this request, so this process made it itself
        return Peer(is_owner=True)


def _take_tokens(query: bytes) -> tuple[bytes, list[str]]:
    """Return the query without its tokens, otherwise unchanged, and the tokens."""
    kept, tokens = [], []
    for pair in query.split(b"&"):
        key, _, value = map(unquote_plus, pair.decode("latin-1").partition("="))
        if key == "token":
            tokens.append(value.rpartition("token=")[2].strip())  # a whole link may be pasted
        else:
            kept.append(pair)
    return b"&".join(kept), tokens


def _bearer_tokens(request: Request) -> list[str]:
    scheme, _, sent = request.headers.get("authorization", "").partition(" ")
    return [sent.strip()] if scheme.lower() in ("bearer", "token") else []


def _cookie_name(request: Request) -> str:
    # Browsers share cookies between the ports of a host, so the name tells the servers apart.
    return f"anchorscope-{digest(request.headers.get('host'), request.scope.get('root_path', ''))}"


def _without_token(request: Request) -> Response:
    """Take the token out of the address bar."""
    # A path that starts with two slashes would lead to another host.
    path = quote("/" + request.scope["path"].lstrip("/"), safe="/@")
    query = request.scope["query_string"].decode("latin-1")
    return RedirectResponse(f"{path}?{query}" if query else path, 303, _NO_STORE)
