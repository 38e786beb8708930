"""What all pages share: their template's frame and policy, and their scripts and styles.

This does without FastAPI, so that a page can be shown while that is imported.
"""

import secrets
from functools import lru_cache, partial
from importlib.resources import files
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.templating import Jinja2Templates

from ..browse.assets import assets_version, logo_url, scripts, styles

templates = Jinja2Templates(str(files("anchorscope.templates")))
# A page names the version of its assets in their URLs, so a browser can keep them.
_IMMUTABLE = {"Cache-Control": "max-age=31536000, immutable"}
_MEDIA_TYPES = {
    "modules.js": "text/javascript",
    "later-modules.js": "text/javascript",
    "styles.css": "text/css",
}


def root_of(request: Request) -> str:
    """The path prefix of the public URL, or an empty string."""
    return str(request.scope.get("root_path", ""))


def html_page(
    request: Request, template: str, context: dict[str, Any], framers: str, status: int = 200
) -> Response:
    """Fill a template. `framers` are the origins that may show it in a frame."""
    nonce = secrets.token_urlsafe(16)
    policy = (
        f"default-src 'self'; script-src 'self' 'nonce-{nonce}'; img-src 'self' blob: data:; "
        f"object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors {framers}"
    )
    shared = {"nonce": nonce, "root": root_of(request), "logo": logo_url()}
    context = context | shared | {"assets": _assets.version(request)}
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return templates.TemplateResponse(request, template, context, status, headers)


class _Assets:
    """The scripts and styles, which are joined once for each version of their files."""

    def __init__(self) -> None:
        self._version: str | None = None

    def version(self, request: Request) -> str:
        """The files are looked at again only for a browser's reload, which sends this header."""
        if self._version is None or "cache-control" in request.headers:
            self._version = assets_version()
        return self._version

    async def respond(self, name: str, request: Request) -> Response:
        """This must not wait behind the grid's first requests, for a thread or for the disk."""
        version = self.version(request)
        headers = _IMMUTABLE if request.query_params.get("v") == version else {}
        return Response(joined_assets(version)[name], 200, headers, _MEDIA_TYPES[name])


@lru_cache(maxsize=1)
def joined_assets(version: str) -> dict[str, bytes]:
    """`version` is only the cache's key."""
    texts = (*scripts(), styles())
    return {name: text.encode() for name, text in zip(_MEDIA_TYPES, texts, strict=True)}


_assets = _Assets()
ASSET_ROUTES = [Route(f"/static/{name}", partial(_assets.respond, name)) for name in _MEDIA_TYPES]
