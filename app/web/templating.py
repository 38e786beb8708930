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
    context = context | shared | {"assets": assets_version()}
    headers = {"Content-Security-Policy": policy, "Cache-Control": "no-store"}
    return templates.TemplateResponse(request, template, context, status, headers)


# These two are `async` so that they do not wait behind the grid's first requests.
async def _get_script(number: int, request: Request) -> Response:
    version = assets_version()
    content = encoded_scripts(version)[number]
    return Response(content, 200, _kept(request, version), "text/javascript")


async def _get_styles(request: Request) -> Response:
    return Response(styles(), 200, _kept(request, assets_version()), "text/css")


def _kept(request: Request, version: str) -> dict[str, str]:
    return _IMMUTABLE if request.query_params.get("v") == version else {}


ASSET_ROUTES = (
    Route("/static/modules.js", partial(_get_script, 0)),
    Route("/static/later-modules.js", partial(_get_script, 1)),
    Route("/static/styles.css", _get_styles),
)


@lru_cache(maxsize=1)
def encoded_scripts(version: str) -> list[bytes]:
    """`version` is only the cache's key."""
    return [script.encode() for script in scripts()]
