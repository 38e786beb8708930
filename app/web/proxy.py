"""Serve at a public URL: another scheme and host, and a path prefix."""

import re
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from ..errors import AnchorscopeError

OWN_FOLDERS = ("api", "d", "datasets", "healthz", "static", "v")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_HOST = re.compile(r"[a-z0-9_.-]+|\[[0-9a-f:.]+\]")
_PREFIX = re.compile(r"(/(?!\.\.?(/|$))[A-Za-z0-9_.~@-]+)*")
_PROXY_HEADER = re.compile(
    r"via|.*forwarded.*|.*-(real|client|connecting)-ip|x-(original|envoy)-.*"
)


def is_forwarded(request: Request) -> bool:
    """Whether a request shows signs of a proxy. nginx adds no header, but speaks HTTP/1.0."""
    return request.scope.get("http_version") == "1.0" or any(
        map(_PROXY_HEADER.fullmatch, request.headers)
    )


@dataclass(frozen=True)
class PublicUrl:
    scheme: str
    host: str  # as a browser sends it: lower case, and with a port unless that is the default
    prefix: str  # "" or "/a/b"

    @classmethod
    def parse(cls, text: str) -> "PublicUrl":
        def refusal(cause: str) -> AnchorscopeError:
            return AnchorscopeError(
                f"--public-url {text}: {cause}. Give the address that browsers will use, "
                "such as https://tools.example.org/anchorscope."
            )

        try:
            parts = urlsplit(text)
            name, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError as error:
            raise refusal("its host or port cannot be read") from error
        host, prefix = f"[{name}]" if ":" in name else name, parts.path.rstrip("/")
        if parts.scheme not in _DEFAULT_PORTS or not _HOST.fullmatch(host):
            raise refusal("it must start with http:// or https:// and a host")
        if parts.query or parts.fragment or "@" in parts.netloc:
            raise refusal("it cannot hold a user name, a query or a fragment")
        if not _PREFIX.fullmatch(prefix):
            raise refusal("its path takes names of letters, digits and _ . ~ @ - only")
        # Under such a prefix, a path that a proxy stripped would look like one that it did not.
        if prefix and (first := prefix.split("/")[1]) in OWN_FOLDERS:
            raise refusal(f"its path cannot start with /{first}, which Anchorscope uses itself")
        if port not in (None, _DEFAULT_PORTS[parts.scheme]):
            host = f"{host}:{port}"
        return cls(parts.scheme, host, prefix)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}{self.prefix}/"


class AtPublicUrl:
    """Make each request look as the browser sent it, whatever a proxy did to host and path.

    After this, `root_path` is the prefix and `request.url` is public. No forwarding header is
    trusted, since any client can send one.
    """

    def __init__(self, app: ASGIApp, url: PublicUrl) -> None:
        self._app = app
        self._url = url

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            prefix, path = self._url.prefix, scope["path"]
            if f"{path}/".startswith(f"{prefix}/"):
                path = path.removeprefix(prefix) or "/"
            scope = dict(
                scope,
                scheme=self._url.scheme,
                root_path=prefix,
                path=prefix + path,
                raw_path=(prefix + quote(path)).encode(),
            )
            MutableHeaders(scope=scope)["host"] = self._url.host
        await self._app(scope, receive, send)
